/* A forked child may not start a thread while it records, which it may do in a signal handler. So
 * until it reaches a safe point, the threads that record stand in for the library's own. This is
 * where the recorder calls on them; embedder_api/following.c says what they do. */
#ifndef TIMELINE_RUNTIME_RECORDER_STAND_IN_H
#define TIMELINE_RUNTIME_RECORDER_STAND_IN_H

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/trace/slot.h"

#include <stdbool.h>

typedef enum StandInCue {
    CUE_EVENT,     /* before a thread's first event since the fork, and about each millisecond */
    CUE_HAND_OVER, /* a block has gone to the queues */
    CUE_WATCH,     /* a watch has rung */
    CUE_BLOCKING_CALL
} StandInCue;

typedef void (*StandInFn)(StandInCue cue);

/* NULL unless there is such work. Relaxed, like the flag: what it calls takes a lock first. */
extern StandInFn stand_in;

/* True from a fork until the child's first event. */
extern bool child_is_silent;

/* Has the time of the process's next event stored in `time`. An event of another thread may go
 * unnoticed for a millisecond. */
void stand_in_note_next_event(Word *time);

void stand_in_cue(StandInCue cue);

void stand_in_after_fork(void);

#endif
