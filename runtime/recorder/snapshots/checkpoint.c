#include "runtime/recorder/snapshots/checkpoint.h"

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/handover.h"

enum {
    LARGEST_EVENT = 1 + SLOT_MAX_EXTRA,
    NO_QUEUE = MAX_QUEUES
};

Mutex checkpoint_mutex;

static uint64_t latest_checkpoint;

/* The moment of a thread's checkpoint, for one isolate. */
static uint64_t checkpoint_moment(uint64_t now, const Slot *event) {
    uint64_t closed_at = isolate_closed_at(slot_isolate(event));
    return LESSER(now, closed_at);
}

/* Appends the spans that are open, innermost first. False if the checkpoint needs more room. */
static bool checkpoint_open_spans(Checkpoint *checkpoint, const Writer *writer, uint32_t isolate,
                                  uint64_t now) {
    uint64_t before = UINT64_MAX; /* a record that moves down is met twice */
    /* These loads pair with stack_set_depth and stack_store. */
    for (size_t i = LOAD_ACQUIRE(writer->depth); i-- > 0;) {
        const Span *span = LOAD_ACQUIRE(writer->stack[i]);
        if (checkpoint->events.room - checkpoint->events.count < LARGEST_EVENT + BLOCK_SLOTS)
            return false;
        Slot *event = checkpoint->events.items + checkpoint->events.count;
        size_t size = span ? span_read(span, event) : 0;
        if (size != 0 && slot_thread(event) == writer_thread(writer) && event->start < before &&
            selector_matches(isolate, slot_isolate(event)) &&
            event->start <= checkpoint_moment(now, event)) {
            before = event->start;
            checkpoint->events.count += size;
        }
    }
    return true;
}

/* A span that ended during the scan is both among the open ones and in the block. */
static void disown_open_copy(Slot *open, const Slot *end, uint64_t start) {
    for (; open != end && open->start >= start; open += slot_size(open)) {
        if (open->start == start)
            open->owner = 0;
    }
}

static void checkpoint_staged(Checkpoint *checkpoint, Slot *open, const Writer *writer, size_t from,
                              uint32_t isolate, uint64_t now) {
    const Slot *open_end = checkpoint->events.items + checkpoint->events.count;
    const Slot *slots = writer->block->slots;
    for (size_t end = block_published(writer->block); from < end; from += slot_size(&slots[from])) {
        const Slot *event = &slots[from];
        if (!selector_matches(isolate, slot_isolate(event)))
            continue;
        uint64_t moment = checkpoint_moment(now, event);
        bool was_open = event_was_open_at(event, moment);
        bool finished = slot_stamp(event) <= moment;
        if (!finished && !was_open)
            continue;
        if (was_open)
            disown_open_copy(open, open_end, event->start);
        Slot *copy = memcpy(checkpoint->events.items + checkpoint->events.count, event,
                            slot_size(event) * sizeof(Slot));
        checkpoint->events.count += slot_size(event);
        if (!finished)
            event_mark_unfinished(copy);
    }
}

/* Under the writer's lock, so with no allocation. False if the checkpoint needs more room. */
static bool checkpoint_locked_writer(Checkpoint *checkpoint, Writer *writer, uint32_t isolate,
                                     size_t queue) {
    if (!writer->active)
        return true;
    size_t first = checkpoint->events.count;
    uint64_t now = clock_last(&writer->clock);
    if (!checkpoint_open_spans(checkpoint, writer, isolate, now)) {
        checkpoint->events.count = first;
        return false;
    }
    checkpoint_staged(checkpoint, checkpoint->events.items + first, writer,
                      queue != NO_QUEUE ? writer->queued[queue] : 0, isolate, now);
    checkpoint->threads.items[checkpoint->threads.count++] =
        (ThreadCheckpoint){writer_thread(writer), writer->handed_stamp};
    if (queue != NO_QUEUE)
        writer->finished_queues |= (uint64_t)1 << queue;
    else
        writer->checkpoint = checkpoint->serial;
    return true;
}

bool checkpoint_take_for_queue(Checkpoint *checkpoint, uint32_t isolate, size_t queue) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        size_t room = (size_t)2 * BLOCK_SLOTS;
        for (bool done = false; !done; room = checkpoint->events.room * 2) {
            if (!ARRAY_RESERVE(checkpoint->events, room) || !ARRAY_RESERVE(checkpoint->threads, 1))
                return false;
            lock_acquire(&writer->lock);
            done = checkpoint_locked_writer(checkpoint, writer, isolate, queue);
            lock_release(&writer->lock);
        }
    }
    SORT_BY_ID(checkpoint->threads);
    return true;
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

bool checkpoint_give_events(Checkpoint *checkpoint, TimelineTrace *trace, ThreadIds *threads) {
    Slot *slots = checkpoint->events.items;
    size_t count = 0;
    for (size_t at = 0, size; at < checkpoint->events.count; at += size) {
        size = slot_size(&slots[at]);
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, slot_isolate(&slots[at]));
        if (!info)
            continue;
        if (!(slot_flags(&slots[at]) & TIMELINE_RECORD_UNFINISHED)) {
            info->kept++;
            info->used = LESSER(info->used + size, info->capacity);
        }
        if (!threads)
            continue;
        if (!thread_ids_add(threads, slot_thread(&slots[at])))
            return false;
        memmove(slots + count, slots + at, size * sizeof(Slot));
        count += size;
    }
    if (count == 0)
        return true;
    Slot *copy = trace_allocate(trace, count * sizeof(Slot));
    return copy &&
           ARRAY_PUSH(trace->runs, (SlotRun){.slots = memcpy(copy, slots, count * sizeof(Slot)),
                                             .count = count});
}

void checkpoint_free(Checkpoint *checkpoint) {
    heap_free(checkpoint->threads.items);
    heap_free(checkpoint->events.items);
    *checkpoint = (Checkpoint){0};
}
