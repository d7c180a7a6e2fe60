/* What a report opens with: triggers' causes, the collector, the compiler, frames, what is still
 * open, and logs. Each call that returns false has run out of memory. */
#ifndef TIMELINE_RUNTIME_QUERY_SUMMARIES_H
#define TIMELINE_RUNTIME_QUERY_SUMMARIES_H

#include "runtime/query/durations.h"
#include "runtime/query/filter.h"

/* One operation or log that is worth showing. It owns copies of its events. */
typedef struct Highlight {
    const TimelineTrace *trace;
    Slot *event, *async_end; /* as in an Operation */
    uint64_t start, duration_ns;
    bool is_open, is_asleep;
} Highlight;

/* One with no events yet. */
Highlight highlight_of(const Model *model, const Operation *operation);

/* An async end lies after its begin, so heap_free(event) frees both. False if out of memory. */
bool highlight_copy_events(Highlight *highlight, const Operation *operation);

/* A CompareFn, also for structs that start with a Highlight. */
int highlights_longest_first(const void *left, const void *right);

typedef ARRAY_OF(Highlight) Highlights;

enum {
    WORST_COUNT = 5,
    MAX_ERROR_LOGS = 1000
};

typedef struct Activity {
    uint64_t count, total_ns;
    uint64_t unfinished; /* these add to the total, but did not end in the time that is covered */
    Highlights worst;    /* up to WORST_COUNT, the longest first */
} Activity;

/* The frames of one name in one isolate. */
typedef struct FrameSet {
    TimelineText name;
    uint32_t isolate;
    uint64_t count;
    Durations durations;
    Percentiles percentiles;
    Activity slow;
} FrameSet;

typedef struct Cause {
    const TriggerCause *trigger;
    Highlight operation; /* its event is NULL if the trace lacks it */
} Cause;

/* The collections of one lane, and the coverage of their streams. */
typedef struct LanePauses {
    uint32_t isolate, last_stream_plus_one;
    Intervals times, covered;
} LanePauses;

/* Zeroed, it is empty. */
typedef struct Summaries {
    ARRAY_OF(Cause) causes;
    Activity collections, compiles; /* outermost ones only */

    /* Of the time that the collectors' streams cover, the part in which some thread collected. Both
     * are added up over the isolates that collect. */
    uint64_t collecting_ns, collector_covered_ns;
    ARRAY_OF(FrameSet) frame_sets;
    Highlights open; /* in order of start */
    uint64_t open_unlisted;
    uint64_t logs[TIMELINE_LEVEL_ERROR + 1];
    Highlights errors; /* the latest MAX_ERROR_LOGS, in order of time */

    /* These are of the model that is being read. */
    ARRAY_OF(LanePauses) pauses; /* by lane */
    Numbering pausing_streams, frame_set_numbers;
    size_t earlier_frame_sets;
} Summaries;

/* A query gives each model's operations to these, as it meets them. */
bool summaries_add_collection(Summaries *summaries, const Model *model, TimeRange range,
                              const NestedSpan *span, const Operation *operation);
bool summaries_add_compile(Summaries *summaries, const Model *model, TimeRange range,
                           const NestedSpan *span, const Operation *operation);
bool summaries_add_frame(Summaries *summaries, const Model *model, TimelineText name,
                         const Operation *frame, uint64_t budget_ns);
bool summaries_add_open(Summaries *summaries, const Model *model, const Operation *operation);

/* Adds the model's causes and logs, and makes ready for the next model. */
bool summaries_end_model(Summaries *summaries, const Model *model, const Filter *filter,
                         TimeRange range);

/* These move in those of other processes, but for their sets of frames. */
bool activity_take_in(Activity *activity, Activity *other);
bool summaries_take_in(Summaries *summaries, Summaries *other, size_t max_open);

/* Call it after the last model. */
void summaries_finish(Summaries *summaries);
void summaries_free(Summaries *summaries);

static inline double summaries_collector_share(const Summaries *summaries) {
    uint64_t whole = summaries->collector_covered_ns;
    return whole != 0 ? (double)summaries->collecting_ns / (double)whole : 0;
}

#endif
