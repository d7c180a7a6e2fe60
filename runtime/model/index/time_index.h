/* The time index: what a picture of any range needs, found in one pass and kept in a few bytes for
 * each event. That is when each track's bars start, each counter's values, and each bucket's
 * longest bars. It never changes, so any number of threads may read one. */
#ifndef TIMELINE_RUNTIME_MODEL_INDEX_TIME_INDEX_H
#define TIMELINE_RUNTIME_MODEL_INDEX_TIME_INDEX_H

#include "runtime/base/numbering.h"
#include "runtime/model/index/bars.h"
#include "runtime/model/index/buckets.h"
#include "runtime/model/index/time_series.h"

typedef enum TrackKind {
    TRACK_LANE,
    TRACK_ASYNC, /* an isolate's async operations and instants, and its sleeping spans */
    TRACK_FRAMES /* an isolate's frames */
} TrackKind;

typedef struct Track {
    const TimelineTrace *trace;
    TrackKind kind;
    Lane lane; /* only its isolate, for the other kinds */
    TimeSeries starts;
} Track;

/* The counters and pools of one name in one isolate. */
typedef struct Counter {
    const TimelineTrace *trace;
    uint32_t isolate;
    TimelineText name;
    TimeSeries values; /* the finite ones */
    bool is_pool;      /* so its values are bytes */
} Counter;

typedef struct EventFilter {
    bool (*takes)(const struct EventFilter *self, const TimelineTrace *trace, const Slot *event);
} EventFilter;

typedef struct TimeIndex {
    /* Set these first, and zero the rest. What they point to must outlive the index. */
    const Models *models;
    const BucketEdges *edges;
    const EventFilter *filter;
    size_t bars_per_bucket;

    ARRAY_OF(Track) tracks; /* each model's lanes in turn, then the other kinds */
    ARRAY_OF(Counter) counters;
    Longest *buckets; /* of the bars that start in each; sorted */

    Numbering track_numbers, counter_numbers; /* the first leaves the lanes out */
    size_t lane_count;
    TextNumbering counter_names;
} TimeIndex;

enum {
    BARS_PER_BUCKET = 128
};

/* False if out of memory. Free it either way. */
bool time_index_build(TimeIndex *index);
void time_index_free(TimeIndex *index);

/* Walks the trace, and offers `longest` the bars that start in the interval. With `earlier`, which
 * has a count for each track, it also offers and counts those that last into the interval. False if
 * out of memory. */
bool time_index_scan(const TimeIndex *index, Interval starts, Longest *longest, uint64_t *earlier);

#endif
