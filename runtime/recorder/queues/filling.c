#include "runtime/recorder/queues/filling.h"

#include "runtime/recorder/metrics/hooks.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/writer/handover.h"

enum {
    CACHE_LINE_SLOTS = 64 / sizeof(Slot)
};

Queue all_queues[MAX_QUEUES];

/* Relaxed: it only says which queues are worth locking. */
static Word attached_queues;

void queue_attach(Queue *queue, uint32_t isolate) {
    lock_acquire(&queue->lock);
    queue->isolate = isolate;
    lock_release(&queue->lock);
    STORE_RELAXED(attached_queues, isolate != 0 ? attached_queues | queue_bit(queue)
                                                : attached_queues & ~queue_bit(queue));
    bell_ring(&queue->for_writers);
}

bool queues_are_attached(void) {
    return LOAD_RELAXED(attached_queues) != 0;
}

/* Takes the lowest queue out of a set. */
static Queue *queues_pop(uint64_t *set) {
    Queue *queue = &all_queues[__builtin_ctzll(*set)];
    *set &= *set - 1;
    return queue;
}

/* NULL if the table is full, or the isolate is gone. */
static TimelineIsolateInfo *queue_counts_for(QueueHalf *half, uint32_t id) {
    size_t at = id % QUEUE_INDEX_SIZE;
    for (; half->index[at] != 0; at = (at + 1) % QUEUE_INDEX_SIZE) {
        if (half->isolates[half->index[at] - 1].id == id)
            return &half->isolates[half->index[at] - 1];
    }
    TimelineIsolate *isolate =
        half->isolate_count < QUEUE_ISOLATES ? isolate_find_and_lock(id) : NULL;
    if (!isolate)
        return NULL;
    half->dropped[half->isolate_count] = (Interval){0, 0};
    TimelineIsolateInfo *info = &half->isolates[half->isolate_count++];
    *info = isolate_info(isolate);
    lock_release(&isolate->lock);
    half->index[at] = (uint16_t)half->isolate_count;
    return info;
}

/* `time` is empty for the recorder's own drops, whose times the process keeps. */
static void queue_count_drops(Queue *queue, uint32_t isolate, uint64_t events, Interval time) {
    TimelineIsolateInfo *counts = queue_counts_for(queue->filling, isolate);
    /* With no room to name the isolate, the sum at least stays right. */
    if (!counts && queue->filling->isolate_count == QUEUE_ISOLATES)
        counts = &queue->filling->isolates[0];
    if (!counts)
        return;
    counts->dropped += events;
    Interval *all = &queue->filling->dropped[counts - queue->filling->isolates];
    if (time.to != 0)
        *all = all->to == 0 ? time
                            : (Interval){LESSER(all->from, time.from), GREATER(all->to, time.to)};
}

/* False if there is no room. */
static bool queue_append(Queue *queue, Batch batch) {
    QueueHalf *half = queue->filling;
    TimelineIsolateInfo *counts = queue_counts_for(half, slot_isolate(batch.slots));
    if (!counts || batch.count > queue->capacity - half->used)
        return !counts && half->isolate_count < QUEUE_ISOLATES;
    memcpy(half->slots + half->used, batch.slots, batch.count * sizeof(Slot));
    half->used += batch.count;
    /* The reader had these lines last. The next copy, and the lock after it, would wait for them.
     */
    for (size_t at = half->used, end = LESSER(at + batch.count, queue->capacity); at < end;
         at += CACHE_LINE_SLOTS)
        __builtin_prefetch(half->slots + at, 1, 2);
    crash_copy_append(&queue->crash_copy, queue->isolate, batch);
    counts->kept += batch.events;
    uint32_t thread = slot_thread(batch.slots);
    if (half->thread_count == 0 || half->threads[half->thread_count - 1] != thread)
        half->threads[half->thread_count++] = thread;
    return true;
}

/* What to do with events that a queue has no room for. */
typedef enum QueueShortage {
    SHORTAGE_BY_POLICY,
    SHORTAGE_LEAVE
} QueueShortage;

/* While threads stand in for the reader, there is nobody to wait for. */
static bool queue_makes_thread_wait(const Queue *queue) {
    return queue->policy == QUEUE_WAIT_WHEN_FULL && !this_thread.blocks_queues &&
           !LOAD_RELAXED(stand_in);
}

/* Under the writer's lock. False if some events are left in the block for want of room. */
static bool queue_fill(Queue *queue, Writer *writer, size_t end, QueueShortage shortage) {
    uint16_t *fed = &writer->queued[queue - all_queues];
    if (*fed >= end || (writer->finished_queues & queue_bit(queue)))
        return true;
    lock_acquire(&queue->lock);
    bool full = false;
    while (*fed < end) {
        Batch batch = block_batch(writer, *fed, end);
        uint32_t isolate = slot_isolate(batch.slots);
        Batch wanted = {NULL, 0, 0};
        if (selector_matches(queue->isolate, isolate))
            wanted = batch_until(batch, isolate_closed_at(isolate));
        if (wanted.count != 0 && !queue_append(queue, wanted)) {
            full = true;
            if (shortage == SHORTAGE_LEAVE || queue_makes_thread_wait(queue))
                break;
            queue_count_drops(queue, isolate, wanted.events, batch_stamps(wanted));
            crash_copy_skip(&queue->crash_copy, wanted);
            METRICS_HOOK(count_loss(isolate, LOSS_OF_QUEUED_EVENTS, wanted.events));
        }
        *fed = (uint16_t)(*fed + batch.count);
    }
    /* Waking the reader is dear, but a queue that drops must be emptied in good time. */
    size_t enough = queue->capacity / (queue->policy == QUEUE_WAIT_WHEN_FULL ? 2 : 4);
    bool tell_reader =
        queue->isolate != 0 && !queue->worth_taking && (full || queue->filling->used >= enough);
    queue->worth_taking |= tell_reader;
    queue->awaited |= *fed < end;
    lock_release(&queue->lock);
    if (tell_reader)
        bell_ring(&queue->for_reader);
    return *fed >= end;
}

size_t queues_fill_and_lock(Writer *writer) {
    for (;;) {
        lock_acquire(&writer->lock);
        size_t end = writer->active ? block_published(writer->block) : 0;
        Queue *full = NULL;
        uint32_t heard = 0;
        for (uint64_t set = LOAD_RELAXED(attached_queues); set != 0 && !full;) {
            Queue *queue = queues_pop(&set);
            heard = bell_listen(&queue->for_writers);
            full = queue_fill(queue, writer, end, SHORTAGE_BY_POLICY) ? NULL : queue;
        }
        if (!full) {
            METRICS_HOOK(count_staged(writer, end));
            return end;
        }
        lock_release(&writer->lock);
        bell_wait(&full->for_writers, heard, BELL_FOREVER);
    }
}

bool queues_fill_without_waiting(Writer *writer) {
    bool filled = true;
    lock_acquire(&writer->lock);
    for (uint64_t set = LOAD_RELAXED(attached_queues); set != 0 && filled;)
        filled =
            queue_fill(queues_pop(&set), writer, block_used(writer->block), SHORTAGE_BY_POLICY);
    lock_release(&writer->lock);
    return filled;
}

void queues_flush(void) {
    if (!queues_are_attached())
        return;
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        queues_fill_and_lock(writer);
        lock_release(&writer->lock);
    }
    queues_note_drops();
}

uint64_t queue_add_staged(Queue *queue) {
    uint64_t until = timeline_now();
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        if (writer->active &&
            !queue_fill(queue, writer, block_published(writer->block), SHORTAGE_LEAVE)) {
            uint64_t left = slot_stamp(&writer->block->slots[writer->queued[queue - all_queues]]);
            until = LESSER(until, left);
        }
        lock_release(&writer->lock);
    }
    return until;
}

void queues_note_drops(void) {
    if (!isolates_have_new_drops())
        return;
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));) {
        /* A count that isolate_count_drop raises; the flag above has ordered it. */
        uint64_t drops = EXCHANGE_ACQ_REL(isolate->unqueued_drops, 0);
        uint32_t id = LOAD_RELAXED(isolate->id);
        for (uint64_t set = drops != 0 ? LOAD_RELAXED(attached_queues) : 0; set != 0;) {
            Queue *queue = queues_pop(&set);
            lock_acquire(&queue->lock);
            if (selector_matches(queue->isolate, id))
                queue_count_drops(queue, id, drops, (Interval){0, 0});
            lock_release(&queue->lock);
        }
    }
}

/* The list of threads lacks those of the begins that ends carry. Once a queue is detached, its
 * reader changes these slots. Returns how many it looked at. */
static size_t queue_mark_waiting_slots(Queue *queue, uint8_t *marks) {
    for (size_t at = 0;; at += SWEEP_PIECE_SLOTS) {
        lock_acquire(&queue->lock);
        size_t used = queue->isolate != 0 ? queue->filling->used : 0;
        if (at < used)
            thread_names_mark_slots(marks, queue->filling->slots + at,
                                    LESSER(used - at, SWEEP_PIECE_SLOTS));
        lock_release(&queue->lock);
        if (at >= used)
            return at;
    }
}

size_t queues_mark_threads(uint8_t *marks) {
    size_t looked = 0;
    for (Queue *queue = all_queues; queue != all_queues + MAX_QUEUES; queue++) {
        looked += queue_mark_waiting_slots(queue, marks);
        open_events_mark_threads(queue, marks);
        lock_acquire(&queue->lock);
        for (int which = 0; which < 2 && queue->filling && !queue->inherited; which++) {
            QueueHalf *half = which != 0 ? queue->taken : queue->filling;
            for (size_t i = 0; half && i < half->thread_count; i++)
                thread_name_mark(marks, half->threads[i]);
        }
        lock_release(&queue->lock);
    }
    return looked;
}

void queues_after_fork(void) {
    attached_queues = 0;
    open_events_after_fork();
    for (Queue *queue = all_queues; queue != all_queues + MAX_QUEUES; queue++) {
        queue->lock = (Lock){{0}};
        queue->isolate = 0;
        queue->inherited = queue->in_use;
        ring_reset(&queue->crash_copy.ring, 0);
    }
}
