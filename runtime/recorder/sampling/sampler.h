/* Sampling by CPU time: which threads have timers, and what their signal does. */
#ifndef TIMELINE_RUNTIME_RECORDER_SAMPLING_SAMPLER_H
#define TIMELINE_RUNTIME_RECORDER_SAMPLING_SAMPLER_H

#include <timeline/isolate.h>

/* This thread may run an isolate, so it has a timer whenever Samples is on in any. Both are safe in
 * a signal handler. */
void sampling_enrol_thread(void);
void sampling_thread_exits(void);

/* Starts or stops the timers, if the change calls for that. Call it under no lock. */
void sampling_follow(TimelineChange change, TimelineIsolate *isolate);

/* Before events are read: records this thread's backlog, and counts what threads have missed. */
void sampling_catch_up(void);

/* Claims a signal anew, if the host has taken or reset the one in use. */
void sampling_keep_signal(void);

/* Call the first before taking any Lock for the fork, and the second last. */
void sampling_before_fork(void);
void sampling_after_fork(bool child);

#endif
