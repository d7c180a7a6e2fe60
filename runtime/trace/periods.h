/* Fills in a trace's periods, from what the recorder stores and from the limits of a view. Set the
 * trace's moment first. Each call that returns false has run out of memory. */
#ifndef TIMELINE_RUNTIME_TRACE_PERIODS_H
#define TIMELINE_RUNTIME_TRACE_PERIODS_H

#include "runtime/trace/crash_layout.h"
#include "runtime/trace/intervals.h"

/* For each stream of one isolate, the stamp from which its rings have every event. */
typedef struct KeptFrom {
    uint64_t stamps[TIMELINE_MAX_STREAMS];
} KeptFrom;

/* Starts from the isolate's latest clear. */
void kept_from_start(KeptFrom *kept, const StoredIsolate *isolate);

/* Allows for one of its rings, given that ring's `stream` and `overwritten_until`. */
void kept_from_add_ring(KeptFrom *kept, const StoredIsolate *isolate, uint32_t stream,
                        uint64_t overwritten_until);

/* Adds the time in which the streams were on and, unless `kept` is NULL, the part of it that is
 * lost. */
bool periods_add_stored(TimelineTrace *trace, const StoredPeriod *stored, const KeptFrom *kept);

/* States that an isolate ended at this time, so that what it had open ends there. */
bool periods_add_end(TimelineTrace *trace, uint32_t isolate, uint64_t time);

/* Adds the drops after `since` of the trace's isolates, which are sorted, that count any. */
bool periods_add_drops(TimelineTrace *trace, const StoredDrops *drops, uint64_t since);

/* Marks as lost the time outside `kept` in which a stream was on. */
bool periods_lose_outside(TimelineTrace *trace, Interval kept);

/* The same for the time outside the trace's window. */
bool periods_apply_window(TimelineTrace *trace);

/* Makes a trace of what was taken from a queue, whose tables are sorted. Its periods are then those
 * of the isolates that it lists, and state the time outside it as lost. Without the memory for
 * that, it has none, and they are inferred. */
void periods_stand_alone(TimelineTrace *trace);

/* Adds a period like this one for each of the times. */
bool periods_add_each(TimelineTrace *trace, StreamPeriod like, const Intervals *times);

#endif
