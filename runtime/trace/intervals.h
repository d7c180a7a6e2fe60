/* Sets of times, as intervals. Each call that returns false has run out of memory. */
#ifndef TIMELINE_RUNTIME_TRACE_INTERVALS_H
#define TIMELINE_RUNTIME_TRACE_INTERVALS_H

#include "runtime/base/hints.h"
#include "runtime/trace/trace.h"

#define ALL_TIME ((Interval){0, UINT64_MAX})

/* In order, with a gap after each, once intervals_join has been called. Zeroed, it is empty. */
typedef ARRAY_OF(Interval) Intervals;

/* What two intervals share; an empty one if nothing. */
static inline Interval interval_within(Interval a, Interval b) {
    uint64_t from = GREATER(a.from, b.from), to = LESSER(a.to, b.to);
    return (Interval){from, GREATER(from, to)};
}

static inline uint64_t interval_length(Interval interval) {
    return interval.to - interval.from;
}

/* Sorts intervals that were pushed in any order, joins those that meet, and drops empty ones. */
void intervals_join(Intervals *set);

/* Appends to `rest` the times of `set` that are not in `taken`. */
bool intervals_subtract(const Intervals *set, const Intervals *taken, Intervals *rest);

bool intervals_hold(const Intervals *set, uint64_t time);

/* The stretch between two intervals of the set that holds `time`; an empty one if the set does. */
Interval intervals_gap_at(const Intervals *set, uint64_t time);

/* How much of `within` is in the set. */
uint64_t intervals_length(const Intervals *set, Interval within);

#endif
