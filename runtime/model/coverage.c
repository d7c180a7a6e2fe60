#include "runtime/model/coverage.h"

#include "runtime/base/sort.h"
#include "runtime/model/events.h"

#include <string.h>
#include <timeline/isolate.h>

typedef ARRAY_OF(StreamPeriod) Periods;

static int compare_stream_coverage(const void *left, const void *right) {
    const StreamCoverage *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->stream, b->stream);
    return 0;
}

const StreamCoverage *coverage_of_stream(const Coverage *coverage, uint32_t isolate,
                                         uint32_t stream) {
    StreamCoverage key = {.isolate = isolate, .stream = stream};
    size_t at = LOWER_BOUND(coverage->streams, &key, compare_stream_coverage);
    return at != coverage->streams.count &&
                   compare_stream_coverage(&coverage->streams.items[at], &key) == 0
               ? &coverage->streams.items[at]
               : NULL;
}

const IsolateCoverage *coverage_of_isolate(const Coverage *coverage, uint32_t isolate) {
    return FIND_BY_ID(coverage->isolates, isolate);
}

static int compare_periods(const void *left, const void *right) {
    const StreamPeriod *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->stream, b->stream);
    return 0;
}

static int compare_stream_events(const void *left, const void *right) {
    const StreamEvents *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    return 0;
}

static bool add_period(Periods *periods, const StreamEvents *of, StreamState state, uint64_t from,
                       uint64_t to) {
    return ARRAY_PUSH(*periods, (StreamPeriod){{from, to}, 0, of->isolate, of->stream, state});
}

/* The Lua binding gives these rings of their own, which version 1 does not state. */
static bool has_own_ring(const TimelineTrace *trace, const StreamEvents *of) {
    const char *name = label_source(trace_find_stream(trace, of->stream)).name;
    return strcmp(name, "Calls") == 0 || strcmp(name, "Allocations") == 0;
}

enum {
    FULL_RING_LEAST_EVENTS = 64 /* at the default capacity, if each is as large as can be */
};

/* When the ring that the other streams of an isolate share begins, given that some ring has
 * wrapped. The busiest stream is the best guide, since a host may have given a quiet one a ring of
 * its own. */
static uint64_t infer_shared_start(const TimelineTrace *trace, const StreamEvents *at,
                                   const StreamEvents *end) {
    const StreamEvents *busiest = NULL;
    uint64_t oldest = NO_END, events = 0;
    bool is_lua = false;
    for (; at != end; at++) {
        if (has_own_ring(trace, at)) {
            is_lua = true;
        } else if (at->oldest_stamp != NO_END) {
            busiest = !busiest || at->count > busiest->count ? at : busiest;
            oldest = LESSER(oldest, at->oldest_stamp);
            events += at->count;
        }
    }
    if (is_lua)
        return events >= FULL_RING_LEAST_EVENTS ? oldest : 0;
    return busiest ? busiest->oldest_stamp : 0;
}

/* For an isolate of an older or a foreign file. Each stream that has events is taken to be on for
 * as long as the isolate has any. A ring that has wrapped starts with its oldest event. */
static bool infer_periods(Periods *periods, const TimelineTrace *trace, uint64_t moment,
                          const StreamEvents *streams, size_t count) {
    const StreamEvents *end = streams + count;
    uint64_t first = UINT64_MAX, last = 0;
    for (const StreamEvents *at = streams; at != end; at++) {
        first = LESSER(first, at->first);
        last = GREATER(last, at->last == NO_END ? moment : at->last);
    }
    const TimelineIsolateInfo *isolate = trace_find_isolate(trace, streams->isolate);
    bool wrapped = isolate && isolate->overwritten != 0;
    uint64_t shared_start = wrapped ? infer_shared_start(trace, streams, end) : 0;
    const TimelineWindow *window = &trace->window;
    bool ok = true;
    for (const StreamEvents *at = streams; ok && at != end; at++) {
        uint64_t whole_from = wrapped && at->oldest_stamp != NO_END && has_own_ring(trace, at)
                                  ? at->oldest_stamp
                                  : LESSER(at->oldest_stamp, shared_start);
        if (window->rule != TIMELINE_WINDOW_NONE) {
            whole_from = GREATER(whole_from, window->from);
            ok = window->to >= last || add_period(periods, at, STREAM_LOST, window->to + 1, NO_END);
        }
        ok = ok && add_period(periods, at, STREAM_ON, first, last) &&
             add_period(periods, at, STREAM_LOST, first, whole_from);
    }
    return ok;
}

/* The trace's own periods come first, in order. That an isolate ended says nothing of its streams.
 */
static bool isolate_has_periods(const Periods *periods, size_t stated, uint32_t isolate) {
    size_t at = lower_bound(periods->items, stated, sizeof(StreamPeriod),
                            &(StreamPeriod){.isolate = isolate}, compare_periods);
    return at != stated && periods->items[at].isolate == isolate &&
           periods->items[at].stream != EVERY_STREAM;
}

/* In order, with at least one for each stream that has events. */
static bool list_periods(Periods *periods, const TimelineTrace *trace, uint64_t moment,
                         StreamEvents *streams, size_t count) {
    size_t stated = trace->periods.count;
    bool ok = ARRAY_RESERVE(*periods, stated + count);
    for (size_t i = 0; ok && i < stated; i++)
        ok = ARRAY_PUSH(*periods, trace->periods.items[i]);
    sort_items(periods->items, periods->count, sizeof(StreamPeriod), compare_periods);
    sort_items(streams, count, sizeof *streams, compare_stream_events);
    for (size_t first = 0, end = 0; ok && first != count; first = end) {
        bool is_stated = isolate_has_periods(periods, stated, streams[first].isolate);
        for (; ok && end != count && streams[end].isolate == streams[first].isolate; end++)
            ok = add_period(periods, &streams[end], STREAM_ON, 0, 0);
        ok = ok &&
             (is_stated || infer_periods(periods, trace, moment, streams + first, end - first));
    }
    sort_items(periods->items, periods->count, sizeof(StreamPeriod), compare_periods);
    return ok;
}

/* Adds the times of those periods that have this state. */
static bool add_times(Intervals *set, const StreamPeriod *first, const StreamPeriod *end,
                      StreamState state) {
    bool ok = true;
    for (; ok && first != end; first++)
        ok = first->state != state || ARRAY_PUSH(*set, first->time);
    intervals_join(set);
    return ok;
}

/* `shared` has the losses of every stream. */
static bool add_stream(Coverage *coverage, const StreamPeriod *first, const StreamPeriod *end,
                       const Intervals *shared) {
    if (!ARRAY_PUSH(coverage->streams,
                    (StreamCoverage){.isolate = first->isolate, .stream = first->stream}))
        return false;
    StreamCoverage *stream = &coverage->streams.items[coverage->streams.count - 1];
    for (const StreamPeriod *period = first; period != end; period++)
        stream->threshold_ns = GREATER(stream->threshold_ns, period->threshold_ns);
    Intervals on = {0};
    bool ok = intervals_subtract(shared, &on, &stream->lost) &&
              add_times(&stream->lost, first, end, STREAM_LOST) &&
              add_times(&on, first, end, STREAM_ON) &&
              intervals_subtract(&on, &stream->lost, &stream->covered);
    heap_free(on.items);
    return ok;
}

/* A file could ask for each of many streams to copy each of many losses. Only the copies for more
 * streams than a recorder has count against this, so memory stays in proportion to the file. */
enum {
    COVERAGE_MAX_COPIED_LOSSES = 1 << 20
};

static bool add_isolate(Coverage *coverage, const StreamPeriod *first, const StreamPeriod *end,
                        uint64_t moment, size_t *copied_losses) {
    if (!ARRAY_PUSH(coverage->isolates, (IsolateCoverage){.id = first->isolate}))
        return false;
    IsolateCoverage *isolate = &coverage->isolates.items[coverage->isolates.count - 1];
    const StreamPeriod *every = end;
    while (every != first && every[-1].stream == EVERY_STREAM)
        every--;
    Intervals shared = {0};
    bool ok = add_times(&isolate->lost, first, end, STREAM_LOST) &&
              add_times(&shared, every, end, STREAM_LOST);
    bool has_ended = ok && shared.count != 0 && shared.items[shared.count - 1].to == UINT64_MAX;
    isolate->moment = has_ended ? LESSER(moment, shared.items[shared.count - 1].from) : moment;
    size_t streams = 0;
    for (const StreamPeriod *next = first; ok && first != every; first = next) {
        while (next != every && next->stream == first->stream)
            next++;
        *copied_losses += ++streams > TIMELINE_MAX_STREAMS ? shared.count : 0;
        ok = *copied_losses <= COVERAGE_MAX_COPIED_LOSSES
                 ? add_stream(coverage, first, next, &shared)
                 : timeline_fail(TIMELINE_ERROR_LIMIT, "the trace's streams have over %d gaps",
                                 COVERAGE_MAX_COPIED_LOSSES) == TIMELINE_OK;
    }
    heap_free(shared.items);
    return ok;
}

bool coverage_find(Coverage *coverage, const TimelineTrace *trace, uint64_t moment,
                   StreamEvents *streams, size_t count) {
    Periods periods = {0};
    bool ok = list_periods(&periods, trace, moment, streams, count);
    size_t copied_losses = 0;
    for (size_t first = 0, end = 0; ok && first != periods.count; first = end) {
        while (end != periods.count && periods.items[end].isolate == periods.items[first].isolate)
            end++;
        ok = add_isolate(coverage, periods.items + first, periods.items + end, moment,
                         &copied_losses);
    }
    heap_free(periods.items);
    for (size_t i = 0; ok && i < count; i++) {
        const StreamCoverage *found =
            coverage_of_stream(coverage, streams[i].isolate, streams[i].stream);
        if (found) {
            StreamCoverage *stream = &coverage->streams.items[found - coverage->streams.items];
            stream->has_events = true;
            stream->has_spans = streams[i].has_spans;
        }
    }
    for (size_t i = 0; i < coverage->streams.count; i++)
        coverage->streams.items[i].is_inferred = true;
    for (size_t i = 0; ok && i < trace->periods.count; i++) {
        const StreamPeriod *period = &trace->periods.items[i];
        const StreamCoverage *stated =
            coverage_of_stream(coverage, period->isolate, period->stream);
        if (stated)
            coverage->streams.items[stated - coverage->streams.items].is_inferred = false;
    }
    /* A merge spells out the periods of older files, and gives them an origin with no recorder. */
    for (size_t i = 0; i < trace->origins.count; i++) {
        const Origin *origin = &trace->origins.items[i];
        size_t at =
            LOWER_BOUND(coverage->streams, &(StreamCoverage){.isolate = origin->first_isolate},
                        compare_stream_coverage);
        for (; origin->recorder == 0 && at != coverage->streams.count &&
               !coverage->streams.items[at].is_inferred &&
               coverage->streams.items[at].isolate <= origin->last_isolate;
             at++)
            coverage->streams.items[at].is_inferred = true;
    }
    return ok;
}

COLD void coverage_free(Coverage *coverage) {
    for (size_t i = 0; i < coverage->streams.count; i++) {
        heap_free(coverage->streams.items[i].covered.items);
        heap_free(coverage->streams.items[i].lost.items);
    }
    for (size_t i = 0; i < coverage->isolates.count; i++)
        heap_free(coverage->isolates.items[i].lost.items);
    heap_free(coverage->streams.items);
    heap_free(coverage->isolates.items);
}
