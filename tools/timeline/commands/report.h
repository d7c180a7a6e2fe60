/* The two forms of a report. */
#ifndef TIMELINE_TOOL_REPORT_H
#define TIMELINE_TOOL_REPORT_H

#include "tools/timeline/analysis/analysis.h"

/* `limit` caps the rows of each table. */
void report_print_text(const Analysis *analysis, uint64_t limit);
void report_print_json(const Analysis *analysis, uint64_t limit);

static inline size_t activity_worst_count(const Activity *activity) {
    return activity->count < WORST_COUNT ? (size_t)activity->count : WORST_COUNT;
}

/* From 0 to 1; more only if several threads of an isolate collect at once. */
static inline double collector_share(const Analysis *analysis) {
    uint64_t whole = analysis->collecting_isolates_ns;
    return whole != 0 ? (double)analysis->collections.total_ns / (double)whole : 0;
}

#endif
