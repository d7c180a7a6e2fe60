#include "runtime/recorder/isolates/isolate.h"

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/drops.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/profile/live_profile.h"
#include "runtime/recorder/storage/arena.h"
#include "runtime/recorder/writer/suspension.h"

#include <string.h>

enum {
    ISOLATE_TABLE_SIZE = 1 << 17
};

Mutex registry_mutex;

/* These numbers of items fill their regions, whose sizes are rounded up. */
static Slab isolate_slab = SLAB_OF(TimelineIsolate, REGION_PRIVATE, 75);
static Slab isolate_record_slab = SLAB_OF(IsolateRecord, REGION_ISOLATES, 78);

/* Indexed by the low bits of the id. */
static TimelineIsolate *isolate_table[ISOLATE_TABLE_SIZE];
static TimelineIsolate *oldest_isolate, *newest_isolate;
static size_t isolates_alive;
static uint32_t latest_isolate_id;
static bool drops_are_new;

TimelineIsolate *isolates_oldest(void) {
    return oldest_isolate;
}

TimelineIsolate *isolates_next_ever_made(TimelineIsolate *isolate) {
    return slab_next(&isolate_slab, isolate);
}

uint32_t isolate_selector(const TimelineIsolate *isolate) {
    if (!isolate)
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the isolate is NULL");
    return isolate == TIMELINE_ALL_ISOLATES ? ANY_ISOLATE : timeline_isolate_id(isolate);
}

static uint32_t next_isolate_id(void) {
    do
        latest_isolate_id++;
    while (latest_isolate_id == 0 || latest_isolate_id == ANY_ISOLATE ||
           isolate_table[latest_isolate_id % ISOLATE_TABLE_SIZE]);
    return latest_isolate_id;
}

/* Field by field: a thread with a stale pointer may be using the lock and the atomic words. */
static void isolate_reset(TimelineIsolate *isolate, uint32_t id, size_t capacity) {
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS; i++)
        isolate->streams[i] = (TimelineStream){.index_ = (uint8_t)i, .isolate_ = id};
    ring_reset(&isolate->rings[0], capacity);
    isolate->ring_count = 1;
    isolate->created = timeline_now();
    STORE_RELAXED(isolate->closed_at, STILL_RUNNING);
    STORE_RELAXED(isolate->unqueued_drops, 0);
    STORE_RELAXED(isolate->suspended, 0);
    STORE_RELAXED(isolate->queues_know_open, false);
    STORE_RELAXED(isolate->has_orphaned_blocks, false);
    STORE_RELAXED(isolate->references, 1);
    STORE_RELAXED(isolate->borrows, 1);
    isolate->listed = isolate->running = true;
    isolate->ever_enabled = isolate->wants_new_streams = isolate->shut_down = false;
    isolate->directory = isolate->file = NULL;
}

TimelineIsolate *isolate_add(const char *name, size_t capacity) {
    if (isolates_alive == MAX_ISOLATES) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "there are already %d isolates", MAX_ISOLATES);
        return NULL;
    }
    TimelineIsolate *isolate = slab_take(&isolate_slab);
    if (isolate && !isolate->record)
        isolate->record = slab_take(&isolate_record_slab);
    if (!isolate || !isolate->record) {
        if (isolate)
            slab_give(&isolate_slab, isolate);
        error_out_of_memory();
        return NULL;
    }
    uint32_t id = next_isolate_id();
    isolate_reset(isolate, id, capacity);
    StoredIsolate *stored = &isolate->record->stored;
    lock_acquire(&storage_lock);
    memset(stored->name, 0, sizeof stored->name);
    text_copy_marked(stored->name, sizeof stored->name, name);
    STORE_RELAXED(stored->dropped, 0);
    stored->left_out = 0;
    stored->cleared_until = stored->own_rings = stored->shared_until = 0;
    STORE_RELAXED(stored->unheld, 0);
    FENCE_COMPILER();
    stored->id = id;
    arenas_show_beacon();
    lock_release(&storage_lock);

    isolate->older = newest_isolate;
    isolate->newer = NULL;
    *(newest_isolate ? &newest_isolate->newer : &oldest_isolate) = isolate;
    newest_isolate = isolate;
    isolates_alive++;
    /* Both pair with isolate_find. */
    STORE_RELEASE(isolate->id, id);
    STORE_RELEASE(isolate_table[id % ISOLATE_TABLE_SIZE], isolate);
    return isolate;
}

void isolate_unlist(TimelineIsolate *isolate) {
    *(isolate->older ? &isolate->older->newer : &oldest_isolate) = isolate->newer;
    *(isolate->newer ? &isolate->newer->older : &newest_isolate) = isolate->older;
    isolate->listed = false;
}

static void isolate_free(TimelineIsolate *isolate) {
    mutex_acquire(&registry_mutex);
    isolates_alive--;
    lock_acquire(&isolate->lock); /* so that whoever holds it can still find the isolate */
    STORE_RELAXED(isolate_table[isolate->id % ISOLATE_TABLE_SIZE], NULL);
    STORE_RELAXED(isolate->id, 0); /* isolate_find_and_lock looks again under the lock */
    lock_acquire(&storage_lock);
    isolate->record->stored.id = 0;
    lock_release(&storage_lock);
    lock_release(&isolate->lock);
    history_free(isolate);
    mutex_release(&registry_mutex);

    for (size_t i = 0; i < isolate->ring_count; i++)
        ring_free(&isolate->rings[i]);
    suspensions_sweep();
    begins_release(isolate);
    live_profile_free(isolate);
    METRICS_HOOK(free_isolate(isolate));
    objects_free(isolate);
    heap_free(isolate->directory);
    heap_free(isolate->file);
    slab_give(&isolate_slab, isolate);
}

TimelineIsolate *isolate_find(uint32_t id) {
    /* Both pair with isolate_add. */
    TimelineIsolate *isolate = LOAD_ACQUIRE(isolate_table[id % ISOLATE_TABLE_SIZE]);
    return isolate && id != 0 && LOAD_ACQUIRE(isolate->id) == id ? isolate : NULL;
}

TimelineIsolate *isolate_find_and_lock(uint32_t id) {
    TimelineIsolate *isolate = isolate_find(id);
    if (!isolate)
        return NULL;
    lock_acquire(&isolate->lock);
    if (LOAD_RELAXED(isolate->id) == id)
        return isolate;
    lock_release(&isolate->lock);
    return NULL;
}

/* Relaxed: a prefetch of a stale address is harmless. */
void isolate_prefetch(uint32_t id, bool ring) {
    const TimelineIsolate *isolate = LOAD_RELAXED(isolate_table[id % ISOLATE_TABLE_SIZE]);
    if (isolate && ring) {
        const StoredRing *stored = LOAD_RELAXED(isolate->rings[0].stored);
        __builtin_prefetch(stored);
        __builtin_prefetch(stored ? &stored->appended_until : NULL);
        __builtin_prefetch(LOAD_RELAXED(isolate->rings[0].next));
    } else if (isolate) {
        __builtin_prefetch(&isolate->lock);
    }
}

uint64_t isolate_closed_at(uint32_t id) {
    TimelineIsolate *isolate = isolate_find(id);
    return isolate ? LOAD_RELAXED(isolate->closed_at) : 0; /* stored by recorder_stop */
}

TimelineIsolateInfo isolate_info(const TimelineIsolate *isolate) {
    TimelineIsolateInfo info = {.id = timeline_isolate_id(isolate)};
    memcpy(info.name, isolate->record->stored.name, sizeof info.name);
    return info;
}

void isolate_count_drop(uint32_t id, uint32_t stream) {
    isolate_count_drops(id, stream, 1);
}

void isolate_count_drops(uint32_t id, uint32_t stream, uint64_t events) {
    TimelineIsolate *isolate = isolate_find(id);
    if (!isolate || LOAD_RELAXED(isolate->closed_at) != STILL_RUNNING)
        return;
    uint64_t now = os_monotonic_ns();
    drops_note(id, stream, (Interval){now, now + 1});
    /* Relaxed: counts. */
    ADD_RELAXED(isolate->record->stored.dropped, events);
    ADD_RELAXED(isolate->unqueued_drops, events);
    METRICS_HOOK(count_loss(id, LOSS_OF_EVENTS, events));
    STORE_RELEASE(drops_are_new, true); /* pairs with isolates_have_new_drops */
}

bool isolates_have_new_drops(void) {
    return EXCHANGE_ACQ_REL(drops_are_new, false); /* pairs with isolate_count_drop */
}

/* Borrows are taken under registry_mutex while the isolate is listed, or by one who holds another.
 * Relaxed: only the last subtraction, in timeline_isolate_give_back, orders anything. */
TimelineIsolate *timeline_isolate_borrow(uint32_t id) {
    mutex_acquire(&registry_mutex);
    TimelineIsolate *isolate = isolate_find(id);
    if (isolate && isolate->listed)
        ADD_RELAXED(isolate->borrows, 1);
    else
        isolate = NULL;
    mutex_release(&registry_mutex);
    return isolate;
}

void timeline_isolate_give_back(TimelineIsolate *isolate) {
    if (isolate_is_one(isolate) && SUBTRACT_ACQ_REL(isolate->borrows, 1) == 1)
        isolate_free(isolate);
}

TimelineStatus isolates_borrow(TimelineIsolate *which, BorrowedIsolates *borrowed) {
    if (isolate_selector(which) == 0)
        return TIMELINE_ERROR_ARGUMENT;
    for (size_t needed = 1;;) {
        if (!ARRAY_RESERVE(*borrowed, needed))
            return TIMELINE_ERROR_MEMORY;
        if (isolate_is_one(which)) {
            ADD_RELAXED(which->borrows, 1);
            borrowed->items[borrowed->count++] = which;
            return TIMELINE_OK;
        }
        mutex_acquire(&registry_mutex);
        needed = isolates_alive;
        bool fits = needed <= borrowed->room;
        for (TimelineIsolate *at = oldest_isolate; at && fits; at = at->newer) {
            ADD_RELAXED(at->borrows, 1);
            borrowed->items[borrowed->count++] = at;
        }
        mutex_release(&registry_mutex);
        if (fits)
            return TIMELINE_OK;
    }
}

void isolates_give_back(BorrowedIsolates *borrowed) {
    for (size_t i = 0; i < borrowed->count; i++)
        timeline_isolate_give_back(borrowed->items[i]);
    heap_free(borrowed->items);
}

size_t timeline_isolate_ids(uint32_t *ids, size_t room) {
    size_t count = 0;
    mutex_acquire(&registry_mutex);
    for (TimelineIsolate *at = oldest_isolate; at; at = at->newer, count++) {
        if (count < room)
            ids[count] = at->id;
    }
    mutex_release(&registry_mutex);
    return count;
}

uint32_t timeline_isolate_id(const TimelineIsolate *isolate) {
    return isolate_is_one(isolate) ? isolate->streams[0].isolate_ : 0;
}

const char *timeline_isolate_name(const TimelineIsolate *isolate) {
    return isolate_is_one(isolate) ? isolate->record->stored.name : "";
}

uint64_t timeline_isolate_created(const TimelineIsolate *isolate) {
    return isolate_is_one(isolate) ? isolate->created : 0;
}
