/* Totals by name: a row has the figures for the spans, async operations or frames of one site. */
#ifndef TIMELINE_RUNTIME_QUERY_ROWS_H
#define TIMELINE_RUNTIME_QUERY_ROWS_H

#include "runtime/query/durations.h"
#include "runtime/query/sites.h"

typedef enum RowKind {
    ROW_SPAN,
    ROW_ASYNC,
    ROW_FRAME,
    ROW_SUMMARY, /* a span that only adds up others */
    ROW_KINDS
} RowKind;

typedef struct Row {
    uint64_t total_ns, self_ns;         /* of all pieces; the total counts recursion once */
    uint64_t count, elapsed_ns, max_ns; /* of the operations that ended */
    uint64_t max_start;                 /* of the longest; the earliest of several */
    Durations durations;
    Percentiles percentiles;
    uint64_t unwound, suspended; /* pieces that ended so */
    uint64_t unfinished;         /* operations that are open, or asleep */
    uint64_t open_ns;            /* the part of the total that is of pieces still running */
    uint64_t longest_open_ns;    /* by elapsed time */
    bool is_listed;              /* it has a count or some time; else a table leaves it out */
    RowKind kind;
    uint32_t site_number; /* in the answer's tree */
    Site site;
    uint64_t threshold_ns; /* its stream left out shorter spans */
    uint64_t rank;         /* the measure that rows are sorted by */
} Row;

/* Of two that took as long, the earlier counts as the longer. */
static inline bool is_longer_run(uint64_t ns, uint64_t start, uint64_t than_ns,
                                 uint64_t than_start) {
    return ns > than_ns || (ns == than_ns && start < than_start);
}

typedef enum Measure {
    MEASURE_TOTAL,
    MEASURE_SELF,
    MEASURE_COUNT,
    MEASURE_MEAN, /* from here on, they describe one operation, not all together */
    MEASURE_MEDIAN,
    MEASURE_P99,
    MEASURE_MAX
} Measure;

static inline uint64_t row_measure(const Row *row, Measure measure) {
    const uint64_t values[] = {[MEASURE_TOTAL] = row->total_ns,
                               [MEASURE_SELF] = row->self_ns,
                               [MEASURE_COUNT] = row->count,
                               [MEASURE_MEAN] = row->elapsed_ns / GREATER(row->count, 1),
                               [MEASURE_MEDIAN] = row->percentiles.median,
                               [MEASURE_P99] = row->percentiles.p99,
                               [MEASURE_MAX] = row->max_ns};
    return values[measure];
}

#endif
