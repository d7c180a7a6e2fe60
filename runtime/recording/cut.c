#include "runtime/recording/cut.h"

#include "runtime/recording/handover.h"
#include "runtime/recording/isolate.h"

enum {
    LARGEST_EVENT = 1 + SLOT_MAX_EXTRA,
    NO_TAP = MAX_TAPS
};

Mutex cut_mutex;

static uint64_t latest_cut;

/* The moment of a thread's cut, for one isolate. */
static uint64_t cut_moment(uint64_t now, const Slot *event) {
    uint64_t closed_at = isolate_closed_at(slot_isolate(event));
    return LESSER(now, closed_at);
}

/* Appends the spans that are open, innermost first. False if the cut needs more room. */
static bool cut_open_spans(Cut *cut, const Writer *writer, uint32_t isolate, uint64_t now) {
    uint64_t before = UINT64_MAX; /* a record that moves down is met twice */
    /* These loads pair with stack_set_depth and stack_store. */
    for (size_t i = LOAD_ACQUIRE(writer->depth); i-- > 0;) {
        const Span *span = LOAD_ACQUIRE(writer->stack[i]);
        if (cut->events.room - cut->events.count < LARGEST_EVENT + BLOCK_SLOTS)
            return false;
        Slot *event = cut->events.items + cut->events.count;
        size_t size = span ? span_read(span, event) : 0;
        if (size != 0 && slot_thread(event) == writer_thread(writer) && event->start < before &&
            selector_matches(isolate, slot_isolate(event)) &&
            event->start <= cut_moment(now, event)) {
            before = event->start;
            cut->events.count += size;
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

static void cut_staged(Cut *cut, Slot *open, const Writer *writer, size_t from, uint32_t isolate,
                       uint64_t now) {
    const Slot *open_end = cut->events.items + cut->events.count;
    const Slot *slots = writer->block->slots;
    for (size_t end = block_published(writer->block); from < end; from += slot_size(&slots[from])) {
        const Slot *event = &slots[from];
        if (!selector_matches(isolate, slot_isolate(event)))
            continue;
        uint64_t moment = cut_moment(now, event);
        bool was_open = event_was_open_at(event, moment);
        bool finished = slot_stamp(event) <= moment;
        if (!finished && !was_open)
            continue;
        if (was_open)
            disown_open_copy(open, open_end, event->start);
        Slot *copy =
            memcpy(cut->events.items + cut->events.count, event, slot_size(event) * sizeof(Slot));
        cut->events.count += slot_size(event);
        if (!finished)
            event_mark_unfinished(copy);
    }
}

/* Under the writer's lock, so with no allocation. False if the cut needs more room. */
static bool cut_locked_writer(Cut *cut, Writer *writer, uint32_t isolate, size_t tap) {
    if (!writer->active)
        return true;
    size_t first = cut->events.count;
    uint64_t now = clock_last(&writer->clock);
    if (!cut_open_spans(cut, writer, isolate, now)) {
        cut->events.count = first;
        return false;
    }
    cut_staged(cut, cut->events.items + first, writer, tap != NO_TAP ? writer->tapped[tap] : 0,
               isolate, now);
    cut->threads.items[cut->threads.count++] =
        (ThreadCut){writer_thread(writer), writer->handed_stamp};
    if (tap != NO_TAP)
        writer->finished_taps |= (uint64_t)1 << tap;
    else
        writer->cut = cut->serial;
    return true;
}

bool cut_take_for_tap(Cut *cut, uint32_t isolate, size_t tap) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        size_t room = (size_t)2 * BLOCK_SLOTS;
        for (bool done = false; !done; room = cut->events.room * 2) {
            if (!ARRAY_RESERVE(cut->events, room) || !ARRAY_RESERVE(cut->threads, 1))
                return false;
            lock_acquire(&writer->lock);
            done = cut_locked_writer(cut, writer, isolate, tap);
            lock_release(&writer->lock);
        }
    }
    SORT_BY_ID(cut->threads);
    return true;
}

bool cut_take(Cut *cut, uint32_t isolate) {
    cut->serial = ++latest_cut;
    return cut_take_for_tap(cut, isolate, NO_TAP);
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

bool cut_give_events(Cut *cut, TimelineTrace *trace, ThreadIds *threads) {
    Slot *slots = cut->events.items;
    size_t count = 0;
    for (size_t at = 0, size; at < cut->events.count; at += size) {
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
           ARRAY_PUSH(trace->runs, (SlotRun){memcpy(copy, slots, count * sizeof(Slot)), count});
}

void cut_free(Cut *cut) {
    heap_free(cut->threads.items);
    heap_free(cut->events.items);
    *cut = (Cut){0};
}
