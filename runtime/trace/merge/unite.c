#include "runtime/trace/merge/unite.h"

#include "runtime/base/sort.h"
#include "runtime/trace/periods.h"

static int compare_united_periods(const void *left, const void *right) {
    const StreamPeriod *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->stream, b->stream);
    ORDER_BY(a->state, b->state);
    ORDER_BY(a->time.to, b->time.to);
    return 0;
}

/* Raises `covered_until` to the end of the stream's coverage. */
static bool unite_stream(TimelineTrace *united, const StreamPeriod *first, const StreamPeriod *end,
                         uint64_t *covered_until) {
    StreamPeriod on = {.isolate = first->isolate, .stream = first->stream}, lost = on;
    lost.state = STREAM_LOST;
    Intervals times[] = {[STREAM_ON] = {0}, [STREAM_LOST] = {0}}, still_lost = {0};
    bool ok = true;
    for (const StreamPeriod *period = first; ok && period != end; period++) {
        bool is_on = period->state == STREAM_ON;
        on.threshold_ns = GREATER(on.threshold_ns, period->threshold_ns);
        *covered_until = GREATER(*covered_until, is_on ? period->time.to : 0);
        /* An isolate has not ended if another file covers a later time. */
        if (period->stream != EVERY_STREAM || period->time.from >= *covered_until)
            ok = ARRAY_PUSH(times[!is_on], period->time);
    }
    intervals_join(&times[STREAM_ON]);
    intervals_join(&times[STREAM_LOST]);
    ok = ok && intervals_subtract(&times[STREAM_LOST], &times[STREAM_ON], &still_lost);
    /* A stream is also on while its events are lost, which is how a report tells that from off. */
    for (size_t i = 0; ok && first->stream != EVERY_STREAM && i < still_lost.count; i++)
        ok = still_lost.items[i].to == UINT64_MAX ||
             ARRAY_PUSH(times[STREAM_ON], still_lost.items[i]);
    intervals_join(&times[STREAM_ON]);
    ok = ok && periods_add_each(united, on, &times[STREAM_ON]) &&
         periods_add_each(united, lost, &still_lost);
    heap_free(times[STREAM_ON].items);
    heap_free(times[STREAM_LOST].items);
    heap_free(still_lost.items);
    return ok;
}

bool periods_unite(TimelineTrace *trace, size_t first) {
    if (first == trace->periods.count)
        return true;
    StreamPeriod *at = trace->periods.items + first,
                 *end = trace->periods.items + trace->periods.count;
    sort_items(at, (size_t)(end - at), sizeof *at, compare_united_periods);
    TimelineTrace united = {0};
    uint64_t covered_until = 0;
    bool ok = true;
    for (StreamPeriod *next = at; ok && at != end; at = next) {
        while (next != end && next->isolate == at->isolate && next->stream == at->stream)
            next++;
        ok = unite_stream(&united, at, next, &covered_until);
        covered_until = next != end && next->isolate == at->isolate ? covered_until : 0;
    }
    trace->periods.count = first;
    for (size_t i = 0; ok && i < united.periods.count; i++)
        ok = ARRAY_PUSH(trace->periods, united.periods.items[i]);
    heap_free(united.periods.items);
    return ok;
}

bool periods_are_lost_at(const TimelineTrace *trace, size_t first, uint32_t isolate,
                         uint32_t stream, uint64_t time) {
    if (first == trace->periods.count)
        return false;
    StreamPeriod key = {{time, time + 1}, 0, isolate, stream, STREAM_LOST};
    size_t at = first + lower_bound(trace->periods.items + first, trace->periods.count - first,
                                    sizeof key, &key, compare_united_periods);
    const StreamPeriod *found = &trace->periods.items[at];
    return at != trace->periods.count && found->isolate == isolate && found->stream == stream &&
           found->state == STREAM_LOST && found->time.from <= time;
}
