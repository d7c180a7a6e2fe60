/* A thread's readings of the kernel's counters, and the usage of a span that follows from them.
 *
 * Every span starts just after a reading (recorder/writer/metering.h). Its figures are the
 * difference from a later one, less the time that the two take in beyond its ends. Another process
 * may copy a Meter and take that later reading, so the layout is the same for every word size. */
#ifndef TIMELINE_RUNTIME_TRACE_METER_H
#define TIMELINE_RUNTIME_TRACE_METER_H

#include "runtime/platform/thread_counters.h"
#include "runtime/trace/intervals.h"
#include "runtime/trace/usage.h"

enum {
    METER_BASELINES = 64
};

typedef struct MeterReading {
    Word time;                     /* 0 for none */
    Word stamp;                    /* the thread's latest before it */
    Word preempted_ns, blocked_ns; /* so far */
    ThreadCounters counters;
} MeterReading;

typedef struct Meter {
    MeterReading latest;
    uint32_t thread, os_id;
    uint32_t is_changing; /* for a reader that cannot take the writer's lock */

    /* The earlier readings that open spans started after, oldest first. */
    uint32_t baseline_count;
    MeterReading baselines[METER_BASELINES];
} Meter;

/* The copy of a meter from another process, with a reading that was taken just afterwards. */
typedef struct LiveMeter {
    uint32_t id; /* of its thread */
    Meter meter;
    MeterReading now;
} LiveMeter;

typedef ARRAY_OF(LiveMeter) LiveMeters; /* by id */

/* For a new thread, and for a forked child, whose counters start again. */
static inline void meter_reset(Meter *meter) {
    meter->latest = (MeterReading){0};
    meter->baseline_count = 0;
}

/* The reading that follows `before`. Its time is 0 if the system refuses. */
MeterReading meter_take_reading(const MeterReading *before, OsThread thread);

/* The reading just before a span's start, or NULL. */
const MeterReading *meter_baseline(const Meter *meter, uint64_t start);

/* The usage of a span that has just ended, by the latest reading. */
Usage meter_ended_span(const Meter *meter, Interval time);

/* Adds to the copy of an open span its figures until a time, by `now` or, if that is none, by the
 * latest reading. The copy has room for the largest event. */
void meter_describe_open_span(const Meter *meter, const MeterReading *now, uint64_t until,
                              Slot *copy);

/* Appends the figures to an event, in the slots after it, unless it would grow too large. */
void usage_add_to_event(const Usage *usage, Slot *event);

#endif
