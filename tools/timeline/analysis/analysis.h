/* What a trace says, worked out once for report, flame and diff. */
#ifndef TIMELINE_TOOL_ANALYSIS_H
#define TIMELINE_TOOL_ANALYSIS_H

#include "runtime/query/sources.h"
#include "runtime/trace/merge/merge.h"
#include "tools/timeline/analysis/filter.h"
#include "tools/timeline/analysis/roles.h"
#include "tools/timeline/analysis/row.h"
#include "tools/timeline/command.h"

/* One span, operation or frame that is worth showing. */
typedef struct Highlight {
    const Slot *slot;
    uint64_t start, duration;
} Highlight;

typedef ARRAY_OF(Highlight) Highlights;

enum {
    WORST_COUNT = 5
};

typedef struct Activity {
    uint64_t count, total_ns;
    Highlight worst[WORST_COUNT]; /* the longest first; as many as `count` allows */
} Activity;

/* The time between marks of one name in one isolate. */
typedef struct FrameSet {
    const Slot *first_mark;
    uint64_t count;
    Percentiles percentiles;
    Activity slow;
} FrameSet;

typedef struct IsolateExtent {
    uint64_t first, last;
    SpanList collections;
} IsolateExtent;

/* What the filter and role_of say of a site. */
typedef struct SiteFacts {
    bool is_known, stream_is_taken, name_is_taken;
    Role role;
    RowKind span_kind;        /* ROW_SPAN or ROW_SUMMARY */
    uint32_t rows[ROW_KINDS]; /* each an index plus one */
} SiteFacts;

typedef struct RecentName {
    const Slot *slot;
    uint32_t site;
} RecentName;

enum {
    RECENT_NAME_BITS = 10
};

typedef struct Analysis {
    /* Set these first, and zero the rest. */
    Filter filter;
    bool wants_tree;
    bool wants_percentiles;
    Measure sort_by;
    uint64_t frame_budget_ns;

    MergeInput input;
    uint64_t events;
    uint64_t origin, end; /* of the whole trace */
    uint64_t from, to;    /* of the part that is looked at */
    uint64_t overwritten, dropped;
    TimelineProfile *profile;
    ARRAY_OF(Row) rows;             /* by kind, and then the greatest first */
    Activity collections, compiles; /* outermost ones only */
    double collector_share;         /* of the time that the collecting isolates' events cover */
    ARRAY_OF(FrameSet) frame_sets;
    Highlights open; /* in order of start; a duration runs to the trace's end */

    SiteFinder finder;
    RecentName recent_names[1 << RECENT_NAME_BITS];
    ARRAY_OF(SiteFacts) sites;
    Numbering isolate_numbers;
    ARRAY_OF(IsolateExtent) isolates;
} Analysis;

/* Reads the file and fills in the rest. On failure it prints why. Either way, free it. */
bool analysis_run(Analysis *analysis, const char *path);
void analysis_free(Analysis *analysis);

static inline bool analysis_has_losses(const Analysis *analysis) {
    return analysis->overwritten != 0 || analysis->dropped != 0 ||
           analysis->input.trace->losses.unreadable_events != 0 || analysis->input.trace->was_cut;
}

/* Whether something that lasts meets the part that is looked at only at an edge. */
static inline bool analysis_only_touches(const Analysis *analysis, uint64_t start, uint64_t end) {
    return (end == analysis->from || start == analysis->to) && start < end &&
           analysis->from < analysis->to;
}

/* For output that has no place to show them. */
void analysis_note_losses(const Analysis *analysis);

/* Decodes an event, until the next call. */
const TimelineRecord *analysis_decode(const Analysis *analysis, const Slot *slot);

/* The text that says what a span worked on, such as a function's name; or "". */
TimelineText record_detail(const TimelineRecord *record);

/* ---- Between the parts of the analysis ---- */

/* Valid until the next call. */
const SiteFacts *analysis_site(Analysis *analysis, const Slot *slot, uint32_t *site);

void analysis_count(Analysis *analysis, uint32_t site, RowKind kind, uint64_t total_ns,
                    uint64_t self_ns, uint32_t flags);
void analysis_count_open(Analysis *analysis, uint32_t site, RowKind kind, const Slot *slot);
void activity_add(Activity *activity, Highlight highlight);

#endif
