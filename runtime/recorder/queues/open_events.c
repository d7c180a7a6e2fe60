#include "runtime/recorder/queues/open_events.h"

#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/queues/filling.h"

enum {
    MAX_SHUTDOWN_SLOTS = 1 << 20 /* that wait for a reader before it gets no more */
};

/* What an isolate had open as it shut down. The queues that wanted it share it. */
typedef struct Shutdown {
    TimelineIsolateInfo isolate;
    OpenCopies open;
    uint32_t readers; /* the last to subtract itself frees it */
    struct Shutdown *next[MAX_QUEUES];
} Shutdown;

/* It also guards each isolate's `queues_know_open`. No other lock is taken under it. */
static Lock shutdowns_lock;

void open_events_after_fork(void) {
    shutdowns_lock = (Lock){{0}};
    for (Queue *queue = all_queues; queue != all_queues + MAX_QUEUES; queue++) {
        if (queue->in_use)
            queue->open = (OpenEvents){0}; /* its reader may have left it torn */
    }
}

static void shutdown_release(Shutdown *shutdown) {
    if (shutdown && SUBTRACT_ACQ_REL(shutdown->readers, 1) == 1) {
        open_copies_free(&shutdown->open);
        heap_free(shutdown);
    }
}

static void shutdowns_release(Shutdown *first, const Queue *queue) {
    for (Shutdown *next; first; first = next) {
        next = first->next[queue - all_queues];
        shutdown_release(first);
    }
}

void open_events_start(Queue *queue) {
    lock_acquire(&shutdowns_lock);
    queue->open.selector = queue->selector;
    lock_release(&shutdowns_lock);
    queue->open.begins.complete = (Interval){os_monotonic_ns() + CLOCKS_DIFFER_BY_NS, UINT64_MAX};
}

void open_events_stop(Queue *queue) {
    lock_acquire(&shutdowns_lock);
    OpenEvents open = queue->open;
    queue->open = (OpenEvents){0};
    lock_release(&shutdowns_lock);
    shutdowns_release(open.shutdowns, queue);
    shutdowns_release(open.gathered, queue);
    begin_set_free(&open.begins);
}

/* ---- Shutdowns ---- */

/* A NULL shutdown stands for one that there was no memory for. */
static void shutdown_offer(Shutdown *shutdown, Queue *queue) {
    OpenEvents *open = &queue->open;
    if (!shutdown || open->shutdown_slots > MAX_SHUTDOWN_SLOTS) {
        open->refused += shutdown ? shutdown->open.records.count : 1;
    } else if (shutdown->open.records.count != 0) {
        ADD_RELAXED(shutdown->readers, 1); /* the caller is one already */
        shutdown->next[queue - all_queues] = open->shutdowns;
        open->shutdowns = shutdown;
        open->shutdown_slots += shutdown->open.events.room;
    }
}

/* Its records leave the crash file with the isolate, perhaps before the reader has written them. */
static void shutdown_copy_for_crash(const Shutdown *shutdown, Queue *queue) {
    const SlotArray *events = &shutdown->open.events;
    for (size_t at = 0; at < events->count; at += slot_size(&events->items[at])) {
        const Slot *event = &events->items[at];
        lock_acquire(&queue->lock);
        if (slot_kind(event) == TIMELINE_KIND_SPAN &&
            selector_matches(queue->isolate, shutdown->isolate.id))
            crash_copy_append(&queue->crash_copy, queue->isolate,
                              (Batch){event, slot_size(event), 0});
        lock_release(&queue->lock);
    }
}

void queues_note_shutdown(TimelineIsolate *isolate) {
    if (!queues_are_attached())
        return;
    uint32_t id = timeline_isolate_id(isolate);
    Shutdown *shutdown = heap_allocate(sizeof *shutdown);
    if (shutdown)
        *shutdown =
            (Shutdown){.isolate = isolate_info(isolate), .readers = 1, .open.measures_usage = true};
    bool copied = shutdown && open_copy_all(&shutdown->open, id);
    queues_flush();
    uint64_t offered = 0;
    lock_acquire(&shutdowns_lock);
    for (Queue *queue = all_queues; queue != all_queues + MAX_QUEUES; queue++) {
        if (selector_matches(queue->open.selector, id)) {
            shutdown_offer(copied ? shutdown : NULL, queue);
            offered |= queue_bit(queue);
        }
    }
    STORE_RELAXED(isolate->queues_know_open, true);
    lock_release(&shutdowns_lock);
    for (; copied && offered != 0; offered &= offered - 1)
        shutdown_copy_for_crash(shutdown, &all_queues[__builtin_ctzll(offered)]);
    shutdown_release(shutdown);
}

void open_events_mark_threads(Queue *queue, uint8_t *marks) {
    lock_acquire(&shutdowns_lock);
    for (const Shutdown *at = queue->open.shutdowns; at; at = at->next[queue - all_queues])
        thread_names_mark_slots(marks, at->open.events.items, at->open.events.count);
    lock_release(&shutdowns_lock);
}

/* ---- Taking ---- */

static void disown_copies_of_shutdowns(SlotArray *copies) {
    for (size_t at = 0; at < copies->count; at += slot_size(&copies->items[at])) {
        const TimelineIsolate *isolate = isolate_find(slot_isolate(&copies->items[at]));
        /* Relaxed: the lock orders it, unless the isolate is being reused. */
        if (!isolate || LOAD_RELAXED(isolate->queues_know_open))
            copies->items[at].owner = 0;
    }
}

static bool gather_first_begins(Queue *queue) {
    OpenCopies copies = {0};
    bool copied = !begins_were_held() || open_copy_all(&copies, queue->selector);
    if (copied)
        begin_set_add_copies(&queue->open.begins, &copies.events);
    open_copies_free(&copies);
    return copied;
}

bool open_events_gather(Queue *queue, Checkpoint *checkpoint) {
    OpenEvents *open = &queue->open;
    size_t index = (size_t)(queue - all_queues);
    open->has_first_begins = open->has_first_begins || gather_first_begins(queue);
    lock_acquire(&shutdowns_lock);
    Shutdown *shutdowns = open->shutdowns;
    open->lost += open->refused;
    open->shutdowns = NULL;
    open->shutdown_slots = 0;
    open->refused = 0;
    disown_copies_of_shutdowns(&checkpoint->open.events);
    lock_release(&shutdowns_lock);
    for (Shutdown *shutdown; (shutdown = shutdowns);) {
        shutdowns = shutdown->next[index];
        shutdown->next[index] = open->gathered;
        open->gathered = shutdown;
        begin_set_add_copies(&open->begins, &shutdown->open.events);
    }
    begin_set_add_copies(&open->begins, &checkpoint->open.events);
    return open->has_first_begins;
}

size_t open_events_sift(Queue *queue, Slot *slots, size_t count) {
    return begins_were_held() ? begin_set_sift(&queue->open.begins, slots, count) : count;
}

/* Keeps the trace's isolates sorted. */
static bool list_isolate(TimelineTrace *trace, TimelineIsolateInfo info) {
    if (trace_find_isolate(trace, info.id))
        return true;
    if (!ARRAY_RESERVE(trace->isolates, 1))
        return false;
    size_t at = trace->isolates.count++;
    for (; at > 0 && trace->isolates.items[at - 1].id > info.id; at--)
        trace->isolates.items[at] = trace->isolates.items[at - 1];
    trace->isolates.items[at] = info;
    return true;
}

/* Lists the isolates of these events, if they are still there. */
static bool list_isolates_of(const SlotArray *events, TimelineTrace *trace) {
    for (size_t at = 0; at < events->count; at += slot_size(&events->items[at])) {
        uint32_t id = slot_isolate(&events->items[at]);
        TimelineIsolate *isolate = trace_find_isolate(trace, id) ? NULL : isolate_find_and_lock(id);
        if (!isolate)
            continue;
        TimelineIsolateInfo info = isolate_info(isolate);
        lock_release(&isolate->lock);
        if (!list_isolate(trace, info))
            return false;
    }
    return true;
}

/* The begins go first, as they are the oldest, and so reach the first file of a series. */
static bool give_begins(const BeginSet *begins, TimelineTrace *trace, ThreadIds *threads) {
    size_t earlier = trace->runs.count;
    if (!list_isolates_of(&begins->restored, trace) || !begin_set_give(begins, trace) ||
        !thread_ids_add_runs(threads, trace, earlier))
        return false;
    if (trace->runs.count != earlier) {
        SlotRun given = trace->runs.items[earlier];
        memmove(trace->runs.items + 1, trace->runs.items, earlier * sizeof given);
        trace->runs.items[0] = given;
    }
    return true;
}

bool open_events_give(Queue *queue, Checkpoint *checkpoint, TimelineTrace *trace,
                      ThreadIds *threads) {
    OpenEvents *open = &queue->open;
    for (size_t i = 0; i < trace->isolates.count; i++)
        open->has_dropped |= trace->isolates.items[i].dropped != 0;
    for (const Shutdown *at = open->gathered; at; at = at->next[queue - all_queues]) {
        if (!list_isolate(trace, at->isolate) ||
            !slot_array_add_all(&checkpoint->open.events, at->open.events.items,
                                at->open.events.count))
            return false;
    }
    trace->losses.open_operations += open->lost + open->begins.failed;
    return list_isolates_of(&checkpoint->events, trace) &&
           list_isolates_of(&checkpoint->open.events, trace) &&
           checkpoint_give_events(checkpoint, trace, threads) &&
           give_begins(&open->begins, trace, threads);
}

void open_events_taken(Queue *queue) {
    shutdowns_release(queue->open.gathered, queue);
    queue->open.gathered = NULL;
    queue->open.lost = 0;
    begin_set_clear_output(&queue->open.begins);
}

/* ---- A series of files ---- */

void queue_start_series(Queue *queue, BeginSet *series) {
    queue->open.begins.keeps_marks = true;
    *series = (BeginSet){.file = 1};
}

static bool forget_dropped_operations(Queue *queue, BeginSet *series) {
    OpenCopies copies = {0};
    bool copied = open_copy_all(&copies, queue->open.selector);
    if (copied) {
        begin_set_keep_only(series, &copies.events);
        queue->open.has_dropped = false;
    }
    open_copies_free(&copies);
    return copied;
}

/* An isolate that is gone may still have events in the batch. */
static bool list_isolates_of_series(const BeginSet *series, const TimelineTrace *batch,
                                    TimelineTrace *trace) {
    const SlotArray *begins = &series->unended;
    for (size_t at = 0; at < begins->count; at += slot_size(&begins->items[at])) {
        const TimelineIsolateInfo *known =
            trace_find_isolate(batch, slot_isolate(&begins->items[at]));
        TimelineIsolateInfo uncounted = {.id = known ? known->id : 0};
        if (known)
            memcpy(uncounted.name, known->name, sizeof uncounted.name);
        if (known && !list_isolate(trace, uncounted))
            return false;
    }
    return list_isolates_of(begins, trace);
}

TimelineTrace *queue_repeat_begins(Queue *queue, BeginSet *series, const TimelineTrace *batch,
                                   size_t most_slots) {
    TimelineTrace *trace = trace_create();
    ThreadIds threads = {0};
    bool given = trace && (!queue->open.has_dropped || forget_dropped_operations(queue, series)) &&
                 list_isolates_of_series(series, batch, trace);
    if (given) {
        trace->losses.open_operations = begin_set_next_file(series, trace, most_slots);
        given = give_begins(series, trace, &threads);
    }
    SORT_BY_ID(threads);
    given = given && thread_names_copy(trace, &threads, NULL) && objects_describe(trace) &&
            process_describe(trace);
    begin_set_clear_output(series);
    heap_free(threads.items);
    if (given)
        trace_sort_tables(trace);
    else
        timeline_trace_free(trace);
    return given ? trace : NULL;
}
