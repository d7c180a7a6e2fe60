/* Measures whether a thread runs or waits, for the stream Threads.
 *
 * Asking the kernel costs too much for each span. But a thread renews its clock before any stamp
 * that is a millisecond past the last renewal, and takes a reading then. So every span starts just
 * after a reading, and every long one is open at a later one, where it is marked to leave the short
 * way of ending. Its figures are the difference of two readings, less the time that those take in
 * beyond its ends. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_METER_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_METER_H

#include "runtime/platform/thread_counters.h"
#include "runtime/recorder/storage/lock.h"
#include "runtime/trace/intervals.h"
#include "runtime/trace/usage.h"

enum {
    METER_BASELINES = 64
};

typedef struct MeterReading {
    uint64_t time;                     /* 0 for none */
    uint64_t stamp;                    /* the thread's latest before it */
    uint64_t preempted_ns, blocked_ns; /* so far */
    ThreadCounters counters;
} MeterReading;

/* Only its thread changes it, and under the writer's lock. */
typedef struct Meter {
    MeterReading latest;
    uint32_t os_id;

    /* The earlier readings that open spans started after, oldest first. */
    size_t baseline_count;
    MeterReading baselines[METER_BASELINES];
} Meter;

/* For a new thread, and for a forked child, whose counters start again. */
static inline void meter_reset(Meter *meter) {
    meter->latest = (MeterReading){0};
    meter->baseline_count = 0;
}

/* These two are for the thread that has entered the writer. The first does nothing unless Threads
 * is on in some isolate. */
void meter_read(Writer *writer);
Usage meter_finish_span(Writer *writer, Interval time);

/* For any thread, under the writer's lock: adds the figures so far to the copy of an open span,
 * which has room for the largest event. `now` starts zeroed, and serves all the writer's spans. */
void meter_describe_open_span(const Writer *writer, Slot *copy, MeterReading *now);

/* Appends the figures to an event, in the slots after it, unless it would grow too large. */
void meter_add_to_event(Slot *event, const Usage *usage);

#endif
