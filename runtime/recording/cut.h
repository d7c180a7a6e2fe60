/* A cut: for each thread, its staged events and open spans at one moment of its own.
 *
 * With the rings' events that each thread had handed over by that moment, a cut is exactly what
 * had been recorded. Threads go on meanwhile: their later events are told apart by stamp, and the
 * rings count them as late, so that losses can still be stated exactly. */
#ifndef TIMELINE_RUNTIME_CUT_H
#define TIMELINE_RUNTIME_CUT_H

#include "runtime/recording/writer.h"

typedef struct ThreadCut {
    uint32_t thread;
    uint64_t handed_stamp;
} ThreadCut;

typedef struct Cut {
    uint64_t serial;
    ARRAY_OF(ThreadCut) threads; /* by id; a thread that is not here has all its events in rings */
    ARRAY_OF(Slot) events;
} Cut;

/* One snapshot, clear or sweep of names at a time. Recording never waits for it. */
extern Mutex cut_mutex;

/* Cuts one isolate, or ANY_ISOLATE, under cut_mutex. Free the cut even on failure. */
bool cut_take(Cut *cut, uint32_t isolate);

/* The same for the end of a tap: only what it has not had, and it gets no more from them. */
bool cut_take_for_tap(Cut *cut, uint32_t isolate, size_t tap);

/* Counts as kept the events of the trace's isolates, which are sorted. Unless `threads` is NULL, it
 * also gives them to the trace, and notes their threads. */
bool cut_give_events(Cut *cut, TimelineTrace *trace, ThreadIds *threads);

void cut_free(Cut *cut);

/* Notes a thread, unless it was noted lately. */
bool thread_ids_add(ThreadIds *threads, uint32_t thread);

#endif
