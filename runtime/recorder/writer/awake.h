/* The writers that may have stamped an event lately. Only their clocks can be ahead of another's,
 * so the end of an isolate need not look at the threads that sleep. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_AWAKE_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_AWAKE_H

#include "runtime/recorder/storage/lock.h"

/* Part of a writer. Zeroed, it is asleep. */
typedef struct Awake {
    uint64_t until __attribute__((aligned(8))); /* by then, a stamp would have renewed its clock */
    bool is_listed;
    Writer *next; /* belongs to whoever set `is_listed`, or took the list */
} Awake;

/* For a thread that renews its clock, before it takes the stamp. It takes no lock. */
void awake_note(Writer *writer, uint64_t until);

/* The later of `now` and every thread's latest stamp. Under registry_mutex. */
uint64_t awake_latest_stamp(uint64_t now);

/* In a forked child, whose other threads may have left the list torn. */
void awake_after_fork(void);

#endif
