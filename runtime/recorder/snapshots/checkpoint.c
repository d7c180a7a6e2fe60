#include "runtime/recorder/snapshots/checkpoint.h"

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/handover.h"

enum {
    NO_QUEUE = MAX_QUEUES
};

Mutex checkpoint_mutex;

static uint64_t latest_checkpoint;

/* The moment of a thread's checkpoint, for one isolate. */
static uint64_t checkpoint_moment(uint64_t now, const Slot *event) {
    uint64_t closed_at = isolate_closed_at(slot_isolate(event));
    return LESSER(now, closed_at);
}

/* The spans that ended after the thread's moment are kept as they were then: unfinished. */
static void checkpoint_staged(Checkpoint *checkpoint, const Writer *writer, size_t from,
                              uint32_t isolate, uint64_t now) {
    const Slot *slots = writer->block->slots;
    for (size_t end = block_published(writer->block); from < end; from += slot_size(&slots[from])) {
        const Slot *event = &slots[from];
        if (!selector_matches(isolate, slot_isolate(event)))
            continue;
        uint64_t moment = checkpoint_moment(now, event);
        bool finished = slot_stamp(event) <= moment;
        if (!finished && !event_was_open_at(event, moment))
            continue;
        Slot *copy = memcpy(checkpoint->events.items + checkpoint->events.count, event,
                            slot_size(event) * sizeof(Slot));
        checkpoint->events.count += slot_size(event);
        if (!finished)
            event_mark_unfinished(copy);
    }
}

/* Under the writer's lock, so with no allocation. False if its open spans need more room. */
static bool checkpoint_locked_writer(Checkpoint *checkpoint, Writer *writer, uint32_t isolate,
                                     size_t queue) {
    if (!writer->active)
        return true;
    uint64_t now = clock_last(&writer->clock);
    if (!checkpoint->counts_only && !open_copy_stack(&checkpoint->open, writer, isolate, now))
        return false;
    checkpoint_staged(checkpoint, writer, queue != NO_QUEUE ? writer->queued[queue] : 0, isolate,
                      now);
    checkpoint->threads.items[checkpoint->threads.count++] =
        (ThreadCheckpoint){writer_thread(writer), writer->handed_stamp};
    if (queue != NO_QUEUE)
        writer->finished_queues |= (uint64_t)1 << queue;
    else
        writer->checkpoint = checkpoint->serial;
    return true;
}

/* Of the first `count` copies, disowns the spans that stayed on their threads. Each such thread's
 * own checkpoint has the span, or its end, or neither because a threshold left it out. Of the rest,
 * it notes those that have ended. False if out of memory. */
static bool settle_early_copies(Checkpoint *checkpoint, size_t count) {
    const OpenCopies *copies = &checkpoint->open;
    Slot *event = copies->events.items;
    for (size_t i = 0; i < count; i++, event += slot_size(event)) {
        if (slot_kind(event) == TIMELINE_KIND_SPAN && !slot_is_asleep(event) &&
            !span_has_left(copies->records.items[i]))
            event->owner = 0;
        else if (!event_is_valid(copies->records.items[i]) &&
                 !ARRAY_PUSH(checkpoint->ended, (size_t)(event - copies->events.items)))
            return false;
    }
    return true;
}

void checkpoint_allow_for_overwrites(Checkpoint *checkpoint, uint32_t isolate,
                                     uint64_t overwritten_until) {
    if (overwritten_until + CLOCKS_DIFFER_BY_NS <= checkpoint->open.taken_at)
        return;
    for (size_t i = 0; i < checkpoint->ended.count; i++) {
        Slot *copy = &checkpoint->open.events.items[checkpoint->ended.items[i]];
        if (slot_isolate(copy) == isolate)
            copy->owner = 0;
    }
}

bool checkpoint_take_for_queue(Checkpoint *checkpoint, uint32_t isolate, size_t queue) {
    /* These copies catch a span that passes to a thread whose moment is over. */
    if (!checkpoint->counts_only && !open_copy_all(&checkpoint->open, isolate))
        return false;
    size_t early_copies = checkpoint->open.records.count;
    checkpoint->open.measures_usage = true;
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        if (!ARRAY_RESERVE(checkpoint->events, BLOCK_SLOTS) ||
            !ARRAY_RESERVE(checkpoint->threads, 1))
            return false;
        for (bool done = false; !done;) {
            lock_acquire(&writer->lock);
            done = checkpoint_locked_writer(checkpoint, writer, isolate, queue);
            lock_release(&writer->lock);
            if (!done && !open_copies_grow(&checkpoint->open))
                return false;
        }
    }
    SORT_BY_ID(checkpoint->threads);
    return settle_early_copies(checkpoint, early_copies);
}

bool checkpoint_take(Checkpoint *checkpoint, uint32_t isolate) {
    checkpoint->serial = ++latest_checkpoint;
    return checkpoint_take_for_queue(checkpoint, isolate, NO_QUEUE);
}

bool thread_ids_add(ThreadIds *threads, uint32_t thread) {
    enum {
        LATELY = 16
    };
    for (size_t i = threads->count; i-- > 0 && threads->count - i <= LATELY;) {
        if (threads->items[i] == thread)
            return true;
    }
    return ARRAY_PUSH(*threads, thread);
}

bool thread_ids_add_runs(ThreadIds *threads, const TimelineTrace *trace, size_t first_run) {
    for (size_t i = first_run; i < trace->runs.count; i++) {
        const SlotRun *run = &trace->runs.items[i];
        for (size_t at = 0; at < run->count; at += slot_size(&run->slots[at])) {
            if (!thread_ids_add(threads, slot_thread(&run->slots[at])))
                return false;
        }
    }
    return true;
}

bool checkpoint_give_events(Checkpoint *checkpoint, TimelineTrace *trace, ThreadIds *threads) {
    const SlotArray *staged = &checkpoint->events;
    SlotArray finished = {0};
    bool given = true;
    for (size_t at = 0; at < staged->count && given; at += slot_size(&staged->items[at])) {
        const Slot *event = &staged->items[at];
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, slot_isolate(event));
        bool is_open = (slot_flags(event) & TIMELINE_RECORD_UNFINISHED) != 0;
        if (info && !is_open) {
            info->kept++;
            info->used = LESSER(info->used + slot_size(event), info->capacity);
        }
        if (info && threads)
            given = slot_array_add(is_open ? &checkpoint->open.events : &finished, event);
    }
    size_t first_run = trace->runs.count;
    given = slot_array_give(&finished, trace) && given;
    return given && (!threads || (restore_spans(trace, &checkpoint->open.events, NO_END) &&
                                  thread_ids_add_runs(threads, trace, first_run)));
}

void checkpoint_free(Checkpoint *checkpoint) {
    heap_free(checkpoint->threads.items);
    heap_free(checkpoint->events.items);
    heap_free(checkpoint->ended.items);
    open_copies_free(&checkpoint->open);
    *checkpoint = (Checkpoint){0};
}
