#include "runtime/trace/periods.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"

void kept_from_start(KeptFrom *kept, const StoredIsolate *isolate) {
    for (size_t i = 0; i < TIMELINE_MAX_STREAMS; i++)
        kept->stamps[i] = isolate->cleared_until;
}

void kept_from_add_ring(KeptFrom *kept, const StoredIsolate *isolate, uint32_t stream,
                        uint64_t overwritten_until) {
    for (uint32_t i = 0; i < TIMELINE_MAX_STREAMS && overwritten_until != 0; i++) {
        uint64_t until = stream == i || stream == EVERY_STREAM ? overwritten_until : 0;
        if (stream == EVERY_STREAM && (isolate->own_rings >> i & 1))
            until = LESSER(until, isolate->shared_until);
        kept->stamps[i] = GREATER(kept->stamps[i], until);
    }
}

static bool periods_add_lost(TimelineTrace *trace, uint32_t isolate, uint32_t stream,
                             Interval time) {
    if (stream > SLOT_MAX_STREAM)
        stream = EVERY_STREAM; /* a damaged crash file can name any number */
    return time.from >= time.to ||
           ARRAY_PUSH(trace->periods, (StreamPeriod){time, 0, isolate, stream, STREAM_LOST});
}

bool periods_add_each(TimelineTrace *trace, StreamPeriod like, const Intervals *times) {
    bool ok = true;
    for (size_t i = 0; ok && i < times->count; i++) {
        like.time = times->items[i];
        ok = ARRAY_PUSH(trace->periods, like);
    }
    return ok;
}

bool periods_add_stored(TimelineTrace *trace, const StoredPeriod *stored, const KeptFrom *kept) {
    Interval time = {stored->from, LESSER(stored->to, trace->moment)};
    uint64_t streams = time.from < time.to ? stored->streams : 0;
    bool added = true;
    for (uint64_t set = streams; set != 0 && added; set &= set - 1)
        added =
            ARRAY_PUSH(trace->periods, (StreamPeriod){time, stored->threshold_ns, stored->isolate,
                                                      (uint32_t)__builtin_ctzll(set), STREAM_ON});
    /* A file holds a row of periods that differ only in their streams as one. */
    for (uint64_t set = streams; set != 0 && added; set &= set - 1) {
        uint32_t stream = (uint32_t)__builtin_ctzll(set);
        uint64_t kept_from = stored->is_summary ? time.to : kept ? kept->stamps[stream] : 0;
        added = periods_add_lost(trace, stored->isolate, stream,
                                 (Interval){time.from, LESSER(kept_from, time.to)});
    }
    return added;
}

bool periods_add_end(TimelineTrace *trace, uint32_t isolate, uint64_t time) {
    return periods_add_lost(trace, isolate, EVERY_STREAM, (Interval){time + 1, UINT64_MAX});
}

static bool periods_add_forgotten_drops(TimelineTrace *trace, const StoredDrops *drops,
                                        uint32_t isolate, uint64_t since) {
    /* Relaxed: drops_forget only ever widens them. */
    Interval time = {LOAD_RELAXED(drops->forgotten_from), LOAD_RELAXED(drops->forgotten_to)};
    time.from = GREATER(time.from, since);
    for (uint64_t set = LOAD_RELAXED(drops->forgotten_streams); set != 0; set &= set - 1) {
        if (!periods_add_lost(trace, isolate, (uint32_t)__builtin_ctzll(set), time))
            return false;
    }
    return true;
}

bool periods_add_drops(TimelineTrace *trace, const StoredDrops *drops, uint64_t since) {
    bool any = false;
    for (size_t i = 0; i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        any |= isolate->dropped != 0;
        if (isolate->dropped != 0 && !periods_add_forgotten_drops(trace, drops, isolate->id, since))
            return false;
    }
    for (size_t i = 0; i < DROPS_KEPT && any; i++) {
        const StoredDrop *drop = &drops->latest[i];
        /* These pair with drops_note. Read in this order, an entry that is being replaced gives an
         * empty time. */
        uint64_t source = LOAD_ACQUIRE(drop->source), to = LOAD_ACQUIRE(drop->to);
        Interval time = {LOAD_RELAXED(drop->from), to};
        const TimelineIsolateInfo *isolate = trace_find_isolate(trace, (uint32_t)source);
        if (isolate && isolate->dropped != 0 && to > since &&
            !periods_add_lost(trace, isolate->id, (uint32_t)(source >> 32), time))
            return false;
    }
    return true;
}

bool periods_lose_outside(TimelineTrace *trace, Interval kept) {
    for (size_t i = 0, count = trace->periods.count; i < count; i++) {
        StreamPeriod on = trace->periods.items[i];
        Interval before = {on.time.from, LESSER(on.time.to, kept.from)};
        Interval after = {GREATER(on.time.from, kept.to), on.time.to};
        if (on.state == STREAM_ON && !(periods_add_lost(trace, on.isolate, on.stream, before) &&
                                       periods_add_lost(trace, on.isolate, on.stream, after)))
            return false;
    }
    return true;
}

bool periods_apply_window(TimelineTrace *trace) {
    TimelineWindow window = trace->window;
    return window.rule == TIMELINE_WINDOW_NONE ||
           periods_lose_outside(trace,
                                (Interval){window.from, window.to + (window.to != UINT64_MAX)});
}

void periods_stand_alone(TimelineTrace *trace) {
    size_t count = 0;
    for (size_t i = 0; i < trace->periods.count; i++) {
        if (trace_find_isolate(trace, trace->periods.items[i].isolate))
            trace->periods.items[count++] = trace->periods.items[i];
    }
    trace->periods.count = count;
    if (!periods_lose_outside(trace, trace->taken))
        trace->periods.count = 0;
    trace->taken = (Interval){0, 0};
}
