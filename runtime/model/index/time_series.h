/* A time series is a list of points: times, each with a value or none, in about three bytes apiece.
 * It gives exact figures for the columns of a picture, at a cost that does not grow with its
 * length.
 *
 * Points are packed in blocks as they come, and a tree sums the blocks up. A question unpacks only
 * the blocks that straddle the edge of a column, so points should come roughly in order, rising or
 * falling. */
#ifndef TIMELINE_RUNTIME_MODEL_INDEX_TIME_SERIES_H
#define TIMELINE_RUNTIME_MODEL_INDEX_TIME_SERIES_H

#include "runtime/trace/trace.h"

/* Some points together. Zeroed, it has none. */
typedef struct PointSum {
    uint64_t count;
    uint64_t first, last; /* times */
    double highest, latest;
} PointSum;

typedef struct SeriesNode {
    PointSum sum;
    size_t start; /* of a block's bytes, or of a branch's children among the nodes */
} SeriesNode;

/* Zeroed but for `has_values`, it is empty. */
typedef struct TimeSeries {
    bool has_values;
    ARRAY_OF(uint8_t) bytes;
    ARRAY_OF(SeriesNode) nodes; /* the blocks, then each level of branches, and last the root */
    size_t block_count;
    uint64_t previous_time, previous_bits;
} TimeSeries;

/* These two return false if out of memory. Add nothing after finishing. */
bool time_series_add(TimeSeries *series, uint64_t time, double value);
bool time_series_finish(TimeSeries *series);

void time_series_free(TimeSeries *series);

/* Equal parts of the times from `from` to `to`, both included. */
typedef struct Columns {
    uint64_t from, to;
    size_t count;
    double per_nanosecond;
} Columns;

static inline Columns columns_of(Interval times, size_t count) {
    return (Columns){times.from, times.to, count,
                     (double)count / ((double)(times.to - times.from) + 1)};
}

/* For a time within them. */
static inline size_t column_at(const Columns *columns, uint64_t time) {
    /* Signed numbers convert in one instruction, and no time is past their range. */
    size_t column =
        (size_t)(int64_t)((double)(int64_t)(time - columns->from) * columns->per_nanosecond);
    return column < columns->count ? column : columns->count - 1;
}

/* Sets sums[0] to the points before the columns, and sums[1 + N] to those in column N. Without
 * values, only their counts mean anything. */
void time_series_sum(const TimeSeries *series, const Columns *columns, PointSum *sums);

#endif
