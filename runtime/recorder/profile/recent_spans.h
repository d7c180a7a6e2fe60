/* The spans that a thread, or an isolate's named lanes, have counted lately. A span whose times are
 * given can come after those that lie inside it, and then they are taken off their paths and
 * counted again under it. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROFILE_RECENT_SPANS_H
#define TIMELINE_RUNTIME_RECORDER_PROFILE_RECENT_SPANS_H

#include "runtime/recorder/profile/nodes.h"
#include "runtime/trace/rows.h"

enum {
    RECENT_SPANS = 1024,
    RECENT_OPEN_SPANS = 256, /* the most that are looked at beside those */
    RECENT_SLICES = RECENT_SPANS + RECENT_OPEN_SPANS
};

/* In place of a thread's id: this bit, and the label of a lane. */
#define RECENT_NAMED_LANE 0x80000000u

/* In place of an elapsed time, for a piece that is not the last of its span. */
#define NOT_COUNTED UINT64_MAX

/* A span or a piece, as it was counted. */
typedef struct CountedSpan {
    Interval time;
    uint64_t elapsed_ns;
    uint64_t latest_end;     /* of it and all before it, which tells a search where to stop */
    uint64_t longest_before; /* its node's */
    uint32_t isolate, lane;
    uint32_t name, node, parent;
    uint16_t epoch;
    uint8_t row;
    bool is_timed;
} CountedSpan;

typedef struct RecentSpans {
    uint64_t count, latest_end; /* of all that were ever added */
    CountedSpan spans[RECENT_SPANS] __attribute__((aligned(64)));

    /* The rest is touched only by a thread that gives times. */
    PlacedSlice slices[RECENT_SLICES];
    PlacedSlice *heaps[2][RECENT_SLICES];
    uint16_t outer[RECENT_SLICES];
    uint32_t nodes[RECENT_SLICES];
} RecentSpans;

/* Room for the next one, with these two fields set. */
ALWAYS_INLINE CountedSpan *recent_spans_add(RecentSpans *recent, Interval time) {
    CountedSpan *span = &recent->spans[recent->count++ % RECENT_SPANS];
    span->time = time;
    span->latest_end = recent->latest_end = GREATER(recent->latest_end, time.to);
    return span;
}

/* Counts a span whose times were given. Its time, elapsed time, isolate, lane and name are set. */
void recent_spans_count_timed(RecentSpans *recent, const Writer *writer, LiveProfile *profile,
                              CountedSpan span);

#endif
