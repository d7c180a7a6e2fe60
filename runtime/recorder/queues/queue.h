/* A queue is bounded, and gets a copy of each event as threads hand their blocks over.
 * Lossless recordings, sinks and feeds read one. One thread at a time may take from it. */
#ifndef TIMELINE_RUNTIME_RECORDER_QUEUES_QUEUE_H
#define TIMELINE_RUNTIME_RECORDER_QUEUES_QUEUE_H

#include "runtime/trace/restore.h"

typedef struct Queue Queue;

typedef enum QueuePolicy {
    QUEUE_DROP_WHEN_FULL,
    QUEUE_WAIT_WHEN_FULL /* its reader must not record, or it could wait for itself */
} QueuePolicy;

/* Gets what one isolate, or all, finish from now on, and the begins of the async operations and
 * frames that are open. It keeps no isolate alive. */
Queue *queue_open(TimelineIsolate *isolate, size_t queue_bytes, QueuePolicy policy);

/* Returns when the queue is worth taking, queue_wake is called, or the time is up. */
void queue_wait(Queue *queue, uint64_t timeout_ns);
void queue_wake(Queue *queue);

typedef enum QueueReach {
    REACH_QUEUED, /* only the queue: cheapest, for a reader that is behind */
    REACH_STAGED, /* also what threads have not yet handed over, as far as there is room */
    REACH_FINAL   /* all of that and the open spans; the queue gets nothing more */
} QueueReach;

/* What came since the last take, with every name that it needs. Its isolates are those that had
 * events or losses meanwhile, and `kept` and `dropped` count only those. With `borrow`, its slots
 * are not copied, and it must be freed before the next take. Returns NULL on failure. */
TimelineTrace *queue_take(Queue *queue, QueueReach reach, bool borrow);

/* For a reader that writes a series of files, each of which must have the begins that it needs.
 * Call the first before any take, and then sift each file's events through the set. The second
 * starts each later file, partway through a batch: it returns, in about so many slots, the begins
 * that earlier files did not end. It returns NULL on failure. */
void queue_start_series(Queue *queue, BeginSet *series);
TimelineTrace *queue_repeat_begins(Queue *queue, BeginSet *series, const TimelineTrace *batch,
                                   size_t most_slots);

/* Stops the queue, and frees any thread that waits for it: for a reader that has failed. */
void queue_detach(Queue *queue);

void queue_close(Queue *queue);

/* Whether this is a forked child's copy, which gets nothing and has no reader thread. */
bool queue_is_inherited(const Queue *queue);

#endif
