#include "tools/timeline/analysis/row.h"

#include "tools/timeline/tool.h"

static const char *const measure_names[] = {"total",  "self", "count", "mean",
                                            "median", "p99",  "max"};

const char *row_kind_name(RowKind kind) {
    static const char *const names[] = {"span", "async", "frame", "summary"};
    return names[kind];
}

const char *measure_name(Measure measure) {
    return measure_names[measure];
}

uint64_t row_measure(const Row *row, Measure measure) {
    const uint64_t values[] = {[MEASURE_TOTAL] = row->total_ns,
                               [MEASURE_SELF] = row->self_ns,
                               [MEASURE_COUNT] = row->count,
                               [MEASURE_MEAN] = row->total_ns / GREATER(row->count, 1),
                               [MEASURE_MEDIAN] = row->percentiles.median,
                               [MEASURE_P99] = row->percentiles.p99,
                               [MEASURE_MAX] = row->max_ns};
    return values[measure];
}

bool option_measure(const Arguments *arguments, const char *name, Measure *measure) {
    const char *value = option_value(arguments, name);
    for (size_t i = 0; value && i < COUNT_OF(measure_names); i++) {
        if (strcmp(value, measure_names[i]) == 0) {
            *measure = (Measure)i;
            return true;
        }
    }
    if (value)
        fail("--%s takes " MEASURE_NAMES ", not \"%s\"", name, value);
    return !value;
}

static int compare_texts(TimelineText a, TimelineText b) {
    int order = memcmp(a.bytes, b.bytes, LESSER(a.length, b.length));
    return order != 0 ? order : COMPARE(a.length, b.length);
}

int row_compare_names(const Row *a, const Row *b) {
    int order = compare_texts(a->name, b->name);
    if (order == 0)
        order = compare_texts(a->stream, b->stream);
    return order != 0 ? order : COMPARE(a->kind, b->kind);
}
