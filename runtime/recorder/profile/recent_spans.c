#include "runtime/recorder/profile/recent_spans.h"

#include <string.h>

/* In a slice's `trace`, beside the index of an open span on the stack. */
#define SLICE_IS_OPEN 0x80000000u
#define NO_OUTER UINT16_MAX

/* A new span, and all those on its lane whose place it may change. */
typedef struct Tangle {
    const Writer *writer;
    uint32_t root;
    RecentSpans *recent;
    LiveProfile *profile;
    const CountedSpan *newest;
    Interval time;
    uint64_t oldest; /* the position of its oldest span among the recent ones */
    size_t count;    /* of its slices */

    /* For each row: the innermost span that is around it all, if any. */
    struct {
        uint32_t node;
        Interval time;
    } around[ROWS_THAT_NEST];
} Tangle;

static CountedSpan *recent_span_at(const Tangle *tangle, uint64_t position) {
    CountedSpan *span = &tangle->recent->spans[position % RECENT_SPANS];
    return span->isolate == tangle->newest->isolate && span->epoch == tangle->newest->epoch ? span
                                                                                            : NULL;
}

static void tangle_add(Tangle *tangle, Interval time, uint32_t source, bool is_timed) {
    /* Of two with the same times, the one that came first is outside, but never a recorded one. */
    tangle->recent->slices[tangle->count] = (PlacedSlice){
        .start = time.from,
        .end = time.to,
        .trace = source,
        .order = (uint32_t)((is_timed ? RECENT_SLICES : 2 * RECENT_SLICES) - tangle->count),
        .is_fixed = !is_timed};
    tangle->count++;
}

/* Of two that start together the shorter is inside, and of two alike, the one that is met first. */
static void tangle_note_around(Tangle *tangle, uint32_t row, uint32_t node, Interval time) {
    if (row >= ROWS_THAT_NEST)
        return;
    Interval inner = tangle->around[row].time;
    if (inner.to == 0 || (time.from != inner.from ? time.from > inner.from : time.to < inner.to)) {
        tangle->around[row].node = node;
        tangle->around[row].time = time;
    }
}

/* Gathers the finished spans, newest first. False if they reach further than `time` did. */
static bool tangle_gather_finished(Tangle *tangle) {
    Interval time = tangle->time;
    tangle->count = 0;
    for (size_t row = 0; row < ROWS_THAT_NEST; row++) {
        tangle->around[row].node = tangle->root;
        tangle->around[row].time = (Interval){0, 0};
    }
    uint64_t end = tangle->recent->count;
    for (uint64_t at = end; at != 0 && end - at < RECENT_SPANS;) {
        if (tangle->recent->spans[--at % RECENT_SPANS].latest_end < time.from)
            break;
        const CountedSpan *span = recent_span_at(tangle, at);
        if (!span || span->lane != tangle->newest->lane)
            continue;
        Interval its = span->time;
        bool is_around = its.from <= time.from && time.from < its.to && time.to <= its.to;
        if (span != tangle->newest && is_around) {
            tangle_note_around(tangle, span->row, span->node, its);
        } else if (span == tangle->newest ||
                   (its.from < time.to && (its.to > time.from || its.from >= time.from))) {
            tangle_add(tangle, its, (uint32_t)(at % RECENT_SPANS), span->is_timed);
            tangle->time =
                (Interval){LESSER(tangle->time.from, its.from), GREATER(tangle->time.to, its.to)};
            tangle->oldest = at;
        }
    }
    return tangle->time.from == time.from && tangle->time.to == time.to;
}

static void tangle_gather_open(Tangle *tangle) {
    const Writer *writer = tangle->writer;
    for (size_t i = writer->depth; i-- != 0 && tangle->count != RECENT_SLICES;) {
        const Span *span = writer->stack[i];
        if (!span || span_isolate(span) != tangle->newest->isolate || !span_is_open(span))
            continue;
        Interval time = {span->stored.slot.start, NO_END};
        if (time.from <= tangle->time.from) {
            tangle_note_around(tangle, 0, node_of_span(writer, span), time);
            return;
        }
        if (time.from < tangle->time.to)
            tangle_add(tangle, time, SLICE_IS_OPEN | (uint32_t)i, false);
    }
}

/* Adds the span to its node, and takes its time from its parent's own. A `sign` of -1 undoes it. */
static void count_in_place(LiveProfile *profile, const CountedSpan *span, uint64_t sign) {
    uint64_t length = sign * (span->time.to - span->time.from);
    node_count(profile, span->node,
               (NodeCounts){span->elapsed_ns != NOT_COUNTED ? sign : 0, length, length, 0});
    if (!(span->parent & LIVE_PROFILE_THREAD_ROOT))
        node_count(profile, span->parent, (NodeCounts){.self_ns = -length});
}

/* The slices have their rows, and parents come first. */
static void tangle_count_again(Tangle *tangle) {
    RecentSpans *recent = tangle->recent;
    uint16_t innermost[ROWS_THAT_NEST];
    memset(innermost, 0xff, sizeof innermost);
    for (size_t i = 0; i < tangle->count; i++) {
        const PlacedSlice *slice = &recent->slices[i];
        uint32_t parent = tangle->root;
        if (slice->row < ROWS_THAT_NEST) {
            uint16_t outer = innermost[slice->row];
            while (outer != NO_OUTER && recent->slices[outer].end <= slice->start)
                outer = recent->outer[outer];
            parent = outer != NO_OUTER ? recent->nodes[outer] : tangle->around[slice->row].node;
            recent->outer[i] = outer;
            innermost[slice->row] = (uint16_t)i;
        }
        if (slice->trace & SLICE_IS_OPEN) {
            const Writer *writer = tangle->writer;
            recent->nodes[i] = node_of_span(writer, writer->stack[slice->trace & ~SLICE_IS_OPEN]);
            continue;
        }
        CountedSpan *span = &recent->spans[slice->trace];
        if (span != tangle->newest)
            count_in_place(tangle->profile, span, UINT64_MAX);
        span->row = (uint8_t)LESSER(slice->row, ROWS_THAT_NEST);
        span->parent = parent;
        span->node = recent->nodes[i] = node_find(tangle->profile, parent, span->name);
        count_in_place(tangle->profile, span, 1);
    }
}

void recent_spans_count_timed(RecentSpans *recent, const Writer *writer, LiveProfile *profile,
                              CountedSpan span) {
    bool is_named = span.lane & RECENT_NAMED_LANE;
    CountedSpan *newest = recent_spans_add(recent, span.time);
    span.latest_end = newest->latest_end;
    span.epoch = (uint16_t)LOAD_RELAXED(profile->epoch); /* as in node_count */
    span.is_timed = true;
    *newest = span;
    Tangle tangle = {.writer = writer,
                     .root = is_named ? LIVE_PROFILE_THREAD_ROOT : node_of_span(writer, NULL),
                     .recent = recent,
                     .profile = profile,
                     .newest = newest,
                     .time = span.time};
    while (!tangle_gather_finished(&tangle)) {
    }
    if (!is_named)
        tangle_gather_open(&tangle);
    rows_assign(
        recent->slices, tangle.count, false,
        &(RowHeaps){{recent->heaps[0], 0, RECENT_SLICES}, {recent->heaps[1], 0, RECENT_SLICES}});

    /* A longest time cannot be subtracted, so all since the oldest that moves are undone. */
    for (uint64_t at = recent->count - 1; at-- > tangle.oldest;) {
        const CountedSpan *undone = recent_span_at(&tangle, at);
        if (undone && undone->node != OVERFLOW_NODE) /* relaxed, as in node_count */
            STORE_RELAXED(profile->nodes[undone->node].max_ns, undone->longest_before);
    }
    tangle_count_again(&tangle);
    for (uint64_t at = tangle.oldest; at != recent->count; at++) {
        CountedSpan *redone = recent_span_at(&tangle, at);
        if (redone)
            redone->longest_before = node_count(
                profile, redone->node,
                (NodeCounts){.longest_ns =
                                 redone->elapsed_ns != NOT_COUNTED ? redone->elapsed_ns : 0});
    }
}
