/* The two forms of a report. */
#ifndef TIMELINE_TOOL_REPORT_H
#define TIMELINE_TOOL_REPORT_H

#include "runtime/query/roles.h"
#include "tools/timeline/commands/inquiry.h"

#include <jansson.h>

typedef struct Report {
    const Inquiry *inquiry;
    uint64_t limit;      /* on the rows of each table */
    uint64_t tree_nodes; /* before the tree was cut to the limit */
} Report;

void report_print_text(const Report *report);
void report_print_json(const Report *report);

/* One operation in each form: its length, its time, its name and its arguments. */
void report_print_operation(const Report *report, const Highlight *operation);
json_t *json_of_highlight(const Report *report, const Highlight *highlight);

/* An event with the arguments of both its ends. It lasts until the next call. */
const TimelineRecord *highlight_record(const Highlight *highlight);

/* The greatest threshold of the streams that have this role. */
uint64_t role_threshold_ns(const Basis *basis, Role role);

typedef struct ClockText {
    char text[48];
} ClockText;

/* A time since 1970 in the local zone, as in "2027-01-02T06:24:39.123456+00:00"; "" for 0. */
ClockText clock_text(int64_t nanoseconds);

/* As --from takes it. It is negative for what began before the first event that is kept. */
static inline int64_t report_offset(const Report *report, uint64_t time) {
    return (int64_t)(time - report->inquiry->first_time);
}

static inline uint64_t report_duration(const Report *report) {
    return interval_length((Interval){report->inquiry->first_time, report->inquiry->last_time});
}

#endif
