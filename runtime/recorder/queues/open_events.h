/* Gives a queue's reader the open operations, which no thread hands over: the begins from before
 * the queue, and the spans that an isolate has open as it shuts down. */
#ifndef TIMELINE_RUNTIME_RECORDER_QUEUES_OPEN_EVENTS_H
#define TIMELINE_RUNTIME_RECORDER_QUEUES_OPEN_EVENTS_H

#include "runtime/recorder/queues/queue.h"
#include "runtime/recorder/snapshots/checkpoint.h"

/* Part of a queue. */
typedef struct OpenEvents {
    /* Under the lock in open_events.c. */
    struct Shutdown *shutdowns; /* since the reader last gathered them */
    size_t shutdown_slots;
    uint64_t refused;
    uint32_t selector; /* 0 while it takes none */

    /* The reader's own, from one successful take to the next. */
    struct Shutdown *gathered;
    uint64_t lost;
    BeginSet begins;
    bool has_first_begins;
    bool has_dropped; /* since a series of files last made up for it */
} OpenEvents;

/* Call the first just after attaching the queue, which may be a forked parent's. */
void open_events_start(Queue *queue);
void open_events_stop(Queue *queue);

/* Flushes the queues for an isolate that has shut down, and tells them what it had open. */
void queues_note_shutdown(TimelineIsolate *isolate);

/* For the sweep of names: marks the threads of the shutdowns that wait for the reader. */
void open_events_mark_threads(Queue *queue, uint8_t *marks);

/* A take makes these calls in order. It gathers before it gets its events, and sifts those, which
 * shortens them in place. Only the final take has a checkpoint of the threads: any other passes an
 * empty one. Those that return false are out of memory, and can be called again. */
bool open_events_gather(Queue *queue, Checkpoint *checkpoint);
size_t open_events_sift(Queue *queue, Slot *slots, size_t count);
bool open_events_give(Queue *queue, Checkpoint *checkpoint, TimelineTrace *trace,
                      ThreadIds *threads);
void open_events_taken(Queue *queue);

void open_events_after_fork(void);

#endif
