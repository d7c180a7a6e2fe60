/* The side of a queue (queue.h) that recording threads fill. It has two halves: threads append
 * to one while the reader has the other. */
#ifndef TIMELINE_RUNTIME_RECORDER_QUEUES_FILLING_H
#define TIMELINE_RUNTIME_RECORDER_QUEUES_FILLING_H

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/queues/crash_copy.h"
#include "runtime/recorder/queues/open_events.h"
#include "runtime/recorder/writer/writer.h"

enum {
    QUEUE_ISOLATES = 1 << 14, /* in one half; more count as a full queue */
    QUEUE_INDEX_SIZE = 2 * QUEUE_ISOLATES
};

/* Mapped, so only what is used takes memory. */
typedef struct QueueHalf {
    size_t used, isolate_count, thread_count;
    uint16_t index[QUEUE_INDEX_SIZE]; /* by isolate id: a place in `isolates`, plus one */
    TimelineIsolateInfo isolates[QUEUE_ISOLATES];
    Interval dropped[QUEUE_ISOLATES]; /* for want of room, by each of those; empty if none were */
    Slot *slots;
    uint32_t threads[]; /* of its events: one for each change of thread, so at most one a slot */
} QueueHalf;

struct Queue {
    size_t capacity; /* of each half, in slots */
    QueueHalf *taken;
    QueuePolicy policy;
    uint32_t selector; /* the isolates that it was opened for; 0 after the final take */
    Bell for_reader, for_writers;
    HistoryCursor history;
    OpenEvents open;
    bool in_use; /* under registry_mutex */
    bool inherited;
    bool must_retake; /* the last take failed after the halves were swapped */

    /* The lock guards the rest, and `taken->thread_count`. */
    bool worth_taking, woken, awaited;
    Lock lock;
    uint32_t isolate; /* or ANY_ISOLATE; 0 while it is detached */
    QueueHalf *filling;
    CrashCopy crash_copy;
};

/* They are never freed, so a thread may lock one that was closed a moment ago. */
extern Queue all_queues[MAX_QUEUES];

static inline uint64_t queue_bit(const Queue *queue) {
    return (uint64_t)1 << (queue - all_queues);
}

/* Changes which isolates a queue gets, under registry_mutex; 0 stops it. */
void queue_attach(Queue *queue, uint32_t isolate);

bool queues_are_attached(void);

/* Gives every queue the writer's published events, waiting for those that ask it. Returns how many
 * slots those are, with the writer's lock held. */
size_t queues_fill_and_lock(Writer *writer);

/* Gives queues the block of this thread's writer. If it returns true, so that none was too full,
 * handing the block over will not wait. */
bool queues_fill_without_waiting(Writer *writer);

/* As queues_fill_and_lock for every thread, and with the recorder's own drops. */
void queues_flush(void);

/* Gives one queue what it has room for, from every thread. Returns the time up to which it has had
 * every event. */
uint64_t queue_add_staged(Queue *queue);

void queues_note_drops(void);

/* Marks each thread whose name a queue may still need. Returns how many slots it looked at. */
size_t queues_mark_threads(uint8_t *marks);

void queues_after_fork(void);

#endif
