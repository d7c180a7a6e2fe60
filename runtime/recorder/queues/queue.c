#include "runtime/recorder/queues/queue.h"

#include "runtime/base/error.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/sampling/sampler.h"
#include "runtime/recorder/snapshots/checkpoint.h"

enum {
    MAX_QUEUE_BYTES = 1 << 30
};

static size_t queue_half_size(size_t capacity) {
    return sizeof(QueueHalf) + capacity * sizeof(uint32_t);
}

/* Huge pages would make an idle queue take megabytes, so only os_pages_commit asks for them. The
 * slots have a mapping of their own, which recent kernels start on one. */
static QueueHalf *queue_half_map(size_t capacity) {
    QueueHalf *half = os_pages_map(queue_half_size(capacity));
    Slot *slots = half ? os_pages_map(capacity * sizeof(Slot)) : NULL;
    if (!slots) {
        if (half)
            os_pages_unmap(half, queue_half_size(capacity));
        return NULL;
    }
    os_pages_will_be_sparse(half, queue_half_size(capacity));
    os_pages_will_be_sparse(slots, capacity * sizeof(Slot));
    half->slots = slots;
    return half;
}

static void queue_half_unmap(QueueHalf *half, size_t capacity) {
    if (!half)
        return;
    os_pages_unmap(half->slots, capacity * sizeof(Slot));
    os_pages_unmap(half, queue_half_size(capacity));
}

static void queue_set_halves(Queue *queue, QueueHalf *filling, QueueHalf *taken, size_t capacity) {
    lock_acquire(&queue->lock);
    QueueHalf *old[] = {queue->filling, queue->taken};
    size_t old_capacity = queue->capacity;
    queue->filling = filling;
    queue->taken = taken;
    queue->capacity = capacity;
    crash_copy_reset(&queue->crash_copy, queue->policy == QUEUE_WAIT_WHEN_FULL ? capacity : 0);
    queue->worth_taking = queue->woken = queue->awaited = queue->must_retake = queue->inherited =
        false;
    lock_release(&queue->lock);
    for (size_t i = 0; i < COUNT_OF(old); i++)
        queue_half_unmap(old[i], old_capacity);
}

/* What threads have staged by now is from before the queue. */
static void queue_skip_staged(Queue *queue) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        writer->queued[queue - all_queues] =
            (uint16_t)(writer->active ? block_published(writer->block) : 0);
        writer->finished_queues &= ~queue_bit(queue);
        lock_release(&writer->lock);
    }
}

Queue *queue_open(TimelineIsolate *isolate, size_t queue_bytes, QueuePolicy policy) {
    uint32_t selector = isolate_selector(isolate);
    if (selector == 0)
        return NULL;
    if (queue_bytes > MAX_QUEUE_BYTES) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "a queue of %zu bytes is past the limit of 1 GiB",
                      queue_bytes);
        return NULL;
    }
    size_t capacity = GREATER(queue_bytes / sizeof(Slot), BLOCK_SLOTS);
    mutex_acquire(&registry_mutex);
    Queue *queue = all_queues;
    while (queue != all_queues + MAX_QUEUES && queue->in_use)
        queue++;
    if (queue == all_queues + MAX_QUEUES) {
        mutex_release(&registry_mutex);
        timeline_fail(TIMELINE_ERROR_LIMIT, "there are already %d recordings, sinks and feeds",
                      MAX_QUEUES);
        return NULL;
    }
    queue->policy = policy;
    queue_set_halves(queue, queue_half_map(capacity), queue_half_map(capacity), capacity);
    queue->in_use = queue->filling && queue->taken;
    if (queue->in_use && policy == QUEUE_WAIT_WHEN_FULL && !thread_role.signal_safe) {
        /* Recording threads then take no faults. A forked child may never need the pages. */
        os_pages_commit(queue->filling->slots, capacity * sizeof(Slot));
        os_pages_commit(queue->taken->slots, capacity * sizeof(Slot));
    }
    if (queue->in_use) {
        queue->selector = selector;
        queues_note_drops();
        queue->history = history_follow();
        queue_skip_staged(queue);
        queue_attach(queue, selector);
        open_events_start(queue);
    } else {
        queue_set_halves(queue, NULL, NULL, 0);
        queue = NULL;
        error_out_of_memory();
    }
    mutex_release(&registry_mutex);
    return queue;
}

void queue_detach(Queue *queue) {
    mutex_acquire(&registry_mutex);
    queue_attach(queue, 0);
    mutex_release(&registry_mutex);
}

void queue_close(Queue *queue) {
    if (!queue)
        return;
    queue_detach(queue); /* freeing calls the host, which must not wait for it */
    open_events_stop(queue);
    mutex_acquire(&registry_mutex);
    queue_set_halves(queue, NULL, NULL, 0);
    queue->in_use = false;
    mutex_release(&registry_mutex);
}

bool queue_is_inherited(const Queue *queue) {
    return queue->inherited;
}

void queue_wait(Queue *queue, uint64_t timeout_ns) {
    this_thread.blocks_queues |= queue->policy == QUEUE_WAIT_WHEN_FULL;
    uint32_t heard = bell_listen(&queue->for_reader);
    lock_acquire(&queue->lock);
    bool ready = queue->worth_taking || queue->woken;
    queue->woken = false;
    lock_release(&queue->lock);
    if (!ready)
        bell_wait(&queue->for_reader, heard, timeout_ns);
}

void queue_wake(Queue *queue) {
    lock_acquire(&queue->lock);
    queue->woken = true;
    lock_release(&queue->lock);
    bell_ring(&queue->for_reader);
}

static void queue_half_empty(QueueHalf *half) {
    /* Each entry lies in the unbroken stretch that starts where its id points. */
    for (size_t i = 0; i < half->isolate_count; i++) {
        size_t at = half->isolates[i].id % QUEUE_INDEX_SIZE;
        for (; half->index[at] != 0; at = (at + 1) % QUEUE_INDEX_SIZE)
            half->index[at] = 0;
    }
    half->used = half->isolate_count = 0;
}

static void queue_swap_halves(Queue *queue) {
    queue_half_empty(queue->taken);
    lock_acquire(&queue->lock);
    QueueHalf *emptied = queue->taken;
    emptied->thread_count = 0;
    queue->taken = queue->filling;
    queue->filling = emptied;
    crash_copy_swap(&queue->crash_copy);
    bool awaited = queue->awaited;
    queue->worth_taking = queue->awaited = false;
    lock_release(&queue->lock);
    if (awaited)
        bell_ring(&queue->for_writers);
}

/* Adds an isolate's counts to the trace, whose first `sorted` isolates are in order. */
static bool add_isolate_counts(TimelineTrace *trace, size_t sorted, TimelineIsolateInfo counts) {
    TimelineIsolateInfo *known = ids_find(trace->isolates.items, sorted, sizeof counts, counts.id);
    if (!known)
        return ARRAY_PUSH(trace->isolates, counts);
    known->kept += counts.kept;
    known->dropped += counts.dropped;
    return true;
}

static bool queue_give_half(const QueueHalf *half, TimelineTrace *trace, bool borrow,
                            ThreadIds *queued) {
    size_t sorted = trace->isolates.count;
    for (size_t i = 0; i < half->isolate_count; i++) {
        StreamPeriod dropped = {half->dropped[i], 0, half->isolates[i].id, EVERY_STREAM,
                                STREAM_LOST};
        if (!add_isolate_counts(trace, sorted, half->isolates[i]) ||
            (dropped.time.to != 0 && !ARRAY_PUSH(trace->periods, dropped)))
            return false;
    }
    SORT_BY_ID(trace->isolates);
    for (size_t i = 0; i < half->thread_count; i++) {
        if (!thread_ids_add(queued, half->threads[i]))
            return false;
    }
    if (half->used == 0)
        return true;
    const Slot *slots = half->slots;
    if (!borrow) {
        Slot *copy = trace_allocate(trace, half->used * sizeof(Slot));
        slots = copy ? memcpy(copy, slots, half->used * sizeof(Slot)) : NULL;
    }
    return slots && ARRAY_PUSH(trace->runs, (SlotRun){.slots = slots, .count = half->used});
}

static void queue_sift_half(Queue *queue, QueueHalf *half) {
    half->used = open_events_sift(queue, half->slots, half->used);
}

/* Everything that is left: both halves, and a checkpoint of the threads. */
static bool queue_take_last(Queue *queue, Checkpoint *checkpoint, TimelineTrace *trace, bool borrow,
                            ThreadIds *queued) {
    bool taken =
        checkpoint_take_for_queue(checkpoint, queue->selector, (size_t)(queue - all_queues)) &&
        open_events_gather(queue, checkpoint);
    queue_detach(queue);
    if (!taken)
        return false;
    queue_sift_half(queue, queue->filling);
    SlotArray *staged = &checkpoint->events;
    staged->count = open_events_sift(queue, staged->items, staged->count);
    return (!queue->must_retake || queue_give_half(queue->taken, trace, borrow, queued)) &&
           queue_give_half(queue->filling, trace, borrow, queued);
}

static bool queue_take_queued(Queue *queue, Checkpoint *empty, TimelineTrace *trace, bool borrow,
                              ThreadIds *queued) {
    if (!queue->must_retake) {
        if (!open_events_gather(queue, empty))
            return false;
        queue_swap_halves(queue);
        queue_sift_half(queue, queue->taken);
    }
    queue->must_retake = true;
    return queue_give_half(queue->taken, trace, borrow, queued);
}

static bool queue_take_events(Queue *queue, QueueReach reach, TimelineTrace *trace, bool borrow) {
    Checkpoint checkpoint = {0};
    ThreadIds threads = {0}, queued = {0};
    bool taken = (reach == REACH_FINAL ? queue_take_last : queue_take_queued)(
                     queue, &checkpoint, trace, borrow, &queued) &&
                 open_events_give(queue, &checkpoint, trace, &threads);
    SORT_BY_ID(threads);
    SORT_BY_ID(queued);
    taken = taken && thread_names_copy(trace, &threads, &queued);
    checkpoint_free(&checkpoint);
    heap_free(threads.items);
    heap_free(queued.items);
    return taken;
}

TimelineTrace *queue_take(Queue *queue, QueueReach reach, bool borrow) {
    bool blocked_queues = this_thread.blocks_queues;
    this_thread.blocks_queues |= queue->policy == QUEUE_WAIT_WHEN_FULL;
    TimelineTrace *trace = trace_create();
    bool taken = trace != NULL;
    bool is_live = !queue->inherited && queue->selector != 0;
    uint64_t whole_until = reach == REACH_FINAL ? timeline_now() : 0;
    if (taken && is_live) {
        sampling_keep_signal();
        queues_note_drops();
        if (reach == REACH_STAGED && !queue->must_retake)
            whole_until = queue_add_staged(queue);
        taken = queue_take_events(queue, reach, trace, borrow) && objects_describe(trace);
    }
    taken =
        taken && process_describe(trace) &&
        (!is_live || history_describe_take(trace, queue->selector, &queue->history, whole_until));
    this_thread.blocks_queues = blocked_queues;
    if (!taken) {
        timeline_trace_free(trace);
        return NULL;
    }
    queue->must_retake = false;
    open_events_taken(queue);
    if (reach == REACH_FINAL)
        queue->selector = 0;
    trace_sort_tables(trace);
    return trace;
}
