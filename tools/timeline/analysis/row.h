/* The figures for all the spans, async operations or frames of one stream and name. */
#ifndef TIMELINE_TOOL_ROW_H
#define TIMELINE_TOOL_ROW_H

#include "runtime/base/heap.h"
#include "tools/timeline/analysis/percentiles.h"
#include "tools/timeline/command.h"

typedef enum RowKind {
    ROW_SPAN,
    ROW_ASYNC,
    ROW_FRAME,
    ROW_SUMMARY, /* a span that only adds up others */
    ROW_KINDS
} RowKind;

typedef struct Row {
    TimelineText name, stream;
    RowKind kind;
    uint64_t count, total_ns, self_ns, max_ns; /* of the finished ones */
    uint64_t unfinished, unwound, suspended;
    Percentiles percentiles;
    uint64_t rank; /* the measure that rows are sorted by */
    ARRAY_OF(uint64_t) durations;
} Row;

typedef enum Measure {
    MEASURE_TOTAL,
    MEASURE_SELF,
    MEASURE_COUNT,
    MEASURE_MEAN, /* from here on, they describe one span, not all together */
    MEASURE_MEDIAN,
    MEASURE_P99,
    MEASURE_MAX
} Measure;

#define MEASURE_NAMES "total, self, count, mean, median, p99 or max"

const char *row_kind_name(RowKind kind);
const char *measure_name(Measure measure);
uint64_t row_measure(const Row *row, Measure measure);

/* As option_count. */
bool option_measure(const Arguments *arguments, const char *name, Measure *measure);

/* Orders rows by name, stream and kind, which together identify one. */
int row_compare_names(const Row *a, const Row *b);

#endif
