/* Reads the metrics in a file of the recorder's regions, whose process may be running. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_METRICS_READER_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_METRICS_READER_H

#include "runtime/trace/metrics.h"

typedef struct ProcessMetrics {
    MetricsReading reading; /* it is empty if another file has replaced this one */
    Origin origin;
    bool is_incomplete; /* the process has found no room for some of its records in the file */

    /* What the reading points into, beside the file. */
    SeriesTable table;
    SeriesName names[MOST_SERIES + 1];
} ProcessMetrics;

/* It counts no operation twice, but one that ends or is handed over meanwhile may be missed. Only a
 * process that `is_running` has open operations and counters' values. Whatever it returns, free the
 * reading. `bytes` is aligned to 8. */
TimelineStatus process_metrics_read(ProcessMetrics *metrics, const char *bytes, size_t length,
                                    bool is_running);

#endif
