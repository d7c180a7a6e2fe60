/* The two forms of a report. */
#ifndef TIMELINE_TOOL_REPORT_H
#define TIMELINE_TOOL_REPORT_H

#include "tools/timeline/analysis/analysis.h"

/* `limit` caps the rows of each table. */
void report_print_text(const Analysis *analysis, TimelineProfile *tree, uint64_t limit);
void report_print_json(const Analysis *analysis, TimelineProfile *tree, uint64_t limit);

static inline size_t activity_worst_count(const Activity *activity) {
    return activity->count < WORST_COUNT ? (size_t)activity->count : WORST_COUNT;
}

#endif
