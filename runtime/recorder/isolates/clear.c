/* Forgetting what isolates have recorded. */
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/snapshots/checkpoint.h"

/* Only its thread may empty a block, so the events stay there, with no isolate. */
static void disown_staged(Writer *writer, uint32_t isolate) {
    size_t end = queues_fill_and_lock(writer);
    for (size_t at = 0; at < end; at += slot_size(&writer->block->slots[at])) {
        Slot *event = &writer->block->slots[at];
        if (!selector_matches(isolate, slot_isolate(event)))
            continue;
        STORE_RELAXED(event->owner, writer->thread);              /* read by span_has_contents */
        STORE_RELAXED(writer->isolate_changed_at, (uint32_t)end); /* read by block_batch */
    }
    lock_release(&writer->lock);
}

static void clear_rings(TimelineIsolate *isolate) {
    uint64_t now = timeline_now();
    lock_acquire(&isolate->lock);
    for (size_t i = 0; i < isolate->ring_count; i++)
        ring_clear(&isolate->rings[i]);
    lock_acquire(&storage_lock);
    isolate->record->stored.cleared_until = now + 1;
    isolate->record->stored.left_out = 0;
    STORE_RELAXED(isolate->record->stored.dropped, 0); /* a count */
    lock_release(&storage_lock);
    lock_release(&isolate->lock);
}

void timeline_clear(TimelineIsolate *isolate) {
    if (!isolate)
        return;
    queues_flush(); /* so that any waiting for a disk is mostly done before snapshots are held up */
    mutex_acquire(&checkpoint_mutex);
    for (Writer *writer = NULL; (writer = writers_next(writer));)
        disown_staged(writer, isolate_selector(isolate));
    if (isolate_is_one(isolate)) {
        clear_rings(isolate);
    } else {
        mutex_acquire(&registry_mutex);
        for (isolate = isolates_oldest(); isolate; isolate = isolate->newer)
            clear_rings(isolate);
        mutex_release(&registry_mutex);
    }
    mutex_release(&checkpoint_mutex);
}
