/* The latest value of each isolate's counters. */
#ifndef TIMELINE_RUNTIME_RECORDER_METRICS_COUNTERS_H
#define TIMELINE_RUNTIME_RECORDER_METRICS_COUNTERS_H

#include "runtime/recorder/metrics/table.h"

/* Keeps the values of the counters among these whole events. */
void counters_keep_latest(const Slot *slots, const Slot *end);

/* Adds those of one isolate, or of ANY_ISOLATE, under the table's series. */
void counters_read(uint32_t isolate, MetricsTable *table, MetricsReading *reading);

/* For an isolate that nothing else can reach. */
void counters_free(TimelineIsolate *isolate);

#endif
