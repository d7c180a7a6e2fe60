/* What the kernel counts for a thread. These calls work in a signal handler, are never cancelled,
 * and leave errno as they found it. What the system refuses is left unknown. */
#ifndef TIMELINE_RUNTIME_PLATFORM_THREAD_COUNTERS_H
#define TIMELINE_RUNTIME_PLATFORM_THREAD_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

/* Each counts from the thread's start. Another process may read it, so it has no padding. */
typedef struct ThreadCounters {
    uint64_t cpu_ns;
    uint64_t queued_ns; /* in the finished waits for a CPU */
    uint64_t sleeps, preemptions;
    uint64_t minor_faults, major_faults;
    uint32_t has_queued_ns;
    uint32_t has_counts; /* of switches and faults */
} ThreadCounters;

/* Each is 0 for the caller's own. */
typedef struct OsThread {
    uint32_t process, id;
} OsThread;

/* Brings a thread's counters, which start zeroed, up to date. False if not even its CPU time is
 * known. Another thread's switches are not counted: it gains one sleep if it is asleep now. */
bool thread_counters_update(ThreadCounters *counters, OsThread thread);

#endif
