/* What the kernel counts for a thread. These calls work in a signal handler, are never cancelled,
 * and leave errno as they found it. What the system refuses is left unknown. */
#ifndef TIMELINE_RUNTIME_PLATFORM_THREAD_COUNTERS_H
#define TIMELINE_RUNTIME_PLATFORM_THREAD_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

/* Each counts from the thread's start. */
typedef struct ThreadCounters {
    uint64_t cpu_ns;
    uint64_t queued_ns; /* in the finished waits for a CPU */
    uint64_t sleeps, preemptions;
    uint64_t minor_faults, major_faults;
    bool has_queued_ns;
    bool has_counts; /* of switches and faults */
} ThreadCounters;

/* Brings the calling thread's counters, which start zeroed, up to date. False if not even its CPU
 * time is known. */
bool thread_counters_update(ThreadCounters *counters);

/* The same for another thread of this process. Its switches are not counted: it gains one sleep if
 * it is asleep now, and the kernel also tells how long it has waited for a CPU. */
bool thread_counters_update_other(ThreadCounters *counters, uint32_t os_id);

#endif
