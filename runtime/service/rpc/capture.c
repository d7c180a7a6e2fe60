#include "runtime/service/rpc/capture.h"

#include "runtime/service/rpc/rpc.h"

#include <stdlib.h>

static bool stop_at_once(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    (void)trace, (void)record, (void)context;
    return false;
}

bool holds_events(const TimelineTrace *trace) {
    return !timeline_trace_each(trace, stop_at_once, NULL);
}

void capture_free(Capture *capture) {
    if (!capture)
        return;
    for (size_t i = 0; capture->views && i < capture->count; i++)
        timeline_trace_free(capture->views[i]);
    for (size_t i = 0; capture->ended && i < capture->ended_count; i++)
        ended_release(capture->ended[i]);
    timeline_trace_free(capture->running);
    free(capture->ended);
    free(capture->views);
    free(capture->traces);
    free(capture);
}

static Capture *give_up(Capture *capture) {
    capture_free(capture);
    rpc_out_of_memory();
    return NULL;
}

/* An isolate that ends during a capture may be in both places; the snapshot then has it. */
static Capture *combine(TimelineTrace *running, EndedIsolates *ended, uint32_t isolate) {
    Capture *capture = calloc(1, sizeof *capture);
    if (!capture) {
        timeline_trace_free(running);
        return give_up(NULL);
    }
    capture->isolate = isolate;
    capture->running = running;
    if (ended) {
        capture->ended = ended_retain(ended, isolate, &capture->ended_count);
        if (!capture->ended)
            return give_up(capture);
    }
    capture->traces = calloc(capture->ended_count + 1, sizeof(TimelineTrace *));
    if (!capture->traces)
        return give_up(capture);
    if (running)
        capture->traces[capture->count++] = running;
    for (size_t i = 0; i < capture->ended_count; i++) {
        if (!running || !trace_find_isolate(running, capture->ended[i]->isolate))
            capture->traces[capture->count++] = capture->ended[i]->trace;
    }
    return capture;
}

Capture *capture_of_trace(TimelineTrace *trace) {
    return trace ? combine(trace, NULL, 0) : NULL;
}

Capture *capture_take(TimelineRpc *rpc, uint32_t isolate, const TimelineSnapshotOptions *options) {
    if (rpc->file) {
        TimelineTrace *part = timeline_trace_part(rpc->file, isolate, (TimelineWindow){0});
        return part ? combine(part, NULL, isolate) : NULL;
    }
    TimelineIsolate *source = isolate ? timeline_isolate_borrow(isolate) : TIMELINE_ALL_ISOLATES;
    if (!source)
        return combine(NULL, &rpc->ended, isolate);
    TimelineTrace *running = timeline_snapshot(source, options);
    if (isolate)
        timeline_isolate_give_back(source);
    return running ? combine(running, &rpc->ended, isolate) : NULL;
}

Capture *capture_narrow(const Capture *whole, uint64_t from, uint64_t to) {
    Capture *part = calloc(1, sizeof *part);
    if (!part)
        return give_up(NULL);
    part->traces = calloc(whole->count + 1, sizeof(TimelineTrace *));
    part->views = calloc(whole->count + 1, sizeof(TimelineTrace *));
    if (!part->traces || !part->views)
        return give_up(part);
    TimelineWindow window = {TIMELINE_WINDOW_OVERLAP, from, to};
    for (; part->count < whole->count; part->count++) {
        TimelineTrace *view =
            timeline_trace_part(whole->traces[part->count], whole->isolate, window);
        if (!view)
            return give_up(part);
        part->traces[part->count] = part->views[part->count] = view;
    }
    return part;
}

static bool widen(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    (void)trace;
    Extent *extent = context;
    bool unfinished = (record->flags & TIMELINE_RECORD_UNFINISHED) != 0;
    extent->has_events = true;
    extent->has_unfinished |= unfinished;
    if (record->start < extent->first)
        extent->first = record->start;
    if (record->end > extent->last)
        extent->last = record->end;
    if (!unfinished && record->end < extent->first_finish)
        extent->first_finish = record->end;
    return true;
}

Extent extent_of_traces(const TimelineTrace *const *traces, size_t count) {
    Extent extent = {.first = UINT64_MAX, .first_finish = UINT64_MAX};
    for (size_t i = 0; i < count; i++)
        timeline_trace_each(traces[i], widen, &extent);
    if (!extent.has_events)
        extent.first = 0;
    if (extent.first_finish == UINT64_MAX)
        extent.first_finish = extent.first;
    return extent;
}
