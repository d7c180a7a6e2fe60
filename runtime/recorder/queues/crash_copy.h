/* A copy, in the crash file, of what a lossless queue's reader may not have written yet. That can
 * be far more than the isolates' rings hold. The queue's lock guards it. */
#ifndef TIMELINE_RUNTIME_RECORDER_QUEUES_CRASH_COPY_H
#define TIMELINE_RUNTIME_RECORDER_QUEUES_CRASH_COPY_H

#include "runtime/recorder/isolates/ring.h"

typedef struct CrashCopy {
    Ring ring;              /* its capacity is 0 if the queue keeps no copy */
    uint64_t whole_from;    /* it has had every event with this stamp, or a later one */
    RingTotals before_half; /* as the half that is now being filled began */
    uint64_t half_from;     /* and a stamp after those of all the earlier events */
} CrashCopy;

/* Frees the copy. Unless `half_slots` is 0, it starts anew for a queue with halves of that size. */
void crash_copy_reset(CrashCopy *copy, size_t half_slots);

/* `selector` is the queue's. */
void crash_copy_append(CrashCopy *copy, uint32_t selector, Batch batch);

/* For events that the queue dropped. */
void crash_copy_skip(CrashCopy *copy, Batch batch);

/* The reader has written the half that it had, and takes the other. */
void crash_copy_swap(CrashCopy *copy);

#endif
