/* A checkpoint: for each thread, its staged events and open spans at one moment of its own.
 *
 * With the rings' events that each thread had handed over by that moment, a checkpoint is exactly
 * what had been recorded. Threads go on meanwhile: their later events are told apart by stamp, and
 * the rings count them as late, so that losses can still be stated exactly. */
#ifndef TIMELINE_RUNTIME_RECORDER_SNAPSHOTS_CHECKPOINT_H
#define TIMELINE_RUNTIME_RECORDER_SNAPSHOTS_CHECKPOINT_H

#include "runtime/recorder/operations/open.h"

typedef struct ThreadCheckpoint {
    uint32_t thread;
    uint64_t handed_stamp;
} ThreadCheckpoint;

typedef struct Checkpoint {
    bool counts_only; /* set it first, and what is open is not copied */
    uint64_t serial;
    ARRAY_OF(ThreadCheckpoint)
    threads;          /* by id; a thread that is not here has all its events in rings */
    SlotArray events; /* those that were staged */
    OpenCopies open;
    ARRAY_OF(size_t) ended; /* where in `open` those are that ended while it was taken */
} Checkpoint;

/* One snapshot, clear or sweep of names at a time. Recording never waits for it. */
extern Mutex checkpoint_mutex;

/* Takes a checkpoint of one isolate, or ANY_ISOLATE, under checkpoint_mutex. Free the checkpoint
 * even on failure. */
bool checkpoint_take(Checkpoint *checkpoint, uint32_t isolate);

/* The same for the end of a queue: only what it has not had, and it gets no more from them. */
bool checkpoint_take_for_queue(Checkpoint *checkpoint, uint32_t isolate, size_t queue);

/* An operation that ended while the checkpoint was taken would seem open if its end was
 * overwritten. So its copy is disowned if one of its isolate's rings has lost events as recent as
 * that. */
void checkpoint_allow_for_overwrites(Checkpoint *checkpoint, uint32_t isolate,
                                     uint64_t overwritten_until);

/* Counts as kept the events of the trace's isolates, which are sorted. Unless `threads` is NULL, it
 * also gives them to the trace, and notes their threads. */
bool checkpoint_give_events(Checkpoint *checkpoint, TimelineTrace *trace, ThreadIds *threads);

void checkpoint_free(Checkpoint *checkpoint);

/* Notes a thread, unless it was noted lately. */
bool thread_ids_add(ThreadIds *threads, uint32_t thread);

/* Notes the threads of the trace's runs, from this one on. */
bool thread_ids_add_runs(ThreadIds *threads, const TimelineTrace *trace, size_t first_run);

#endif
