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

Capture *capture_share(Capture *capture) {
    atomic_fetch_add(&capture->other_holders, 1); /* pairs with capture_free */
    return capture;
}

void capture_free(Capture *capture) {
    /* It pairs with itself, so that the last holder frees after all reads. */
    if (!capture || atomic_fetch_sub(&capture->other_holders, 1) != 0)
        return;
    timeline_trace_free(capture->tenants_part);
    for (size_t i = 0; capture->ended && i < capture->ended_count; i++)
        ended_release(capture->ended[i]);
    timeline_trace_free(capture->running);
    free(capture->ended);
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

Capture *capture_of_file(const TimelineTrace *file, uint32_t isolate, bool counts_only) {
    TimelineTrace source = *file;
    if (counts_only)
        source.runs.count = 0;
    TimelineTrace *part = timeline_trace_part(&source, isolate, (TimelineWindow){0});
    return part ? combine(part, NULL, isolate) : NULL;
}

static Capture *take_of_process(TimelineRpc *rpc, uint32_t isolate,
                                const TimelineSnapshotOptions *options) {
    TimelineIsolate *source = isolate ? timeline_isolate_borrow(isolate) : TIMELINE_ALL_ISOLATES;
    if (!source)
        return combine(NULL, &rpc->ended, isolate);
    TimelineTrace *running = timeline_snapshot(source, options);
    if (isolate)
        timeline_isolate_give_back(source);
    return running ? combine(running, &rpc->ended, isolate) : NULL;
}

/* A tenant has one isolate, and so at most one trace. An ended one is shared with the owner. */
static Capture *hide_origin(Capture *capture) {
    if (capture->running) {
        trace_hide_origins(capture->running);
    } else if (capture->count != 0) {
        capture->tenants_part = timeline_trace_part(capture->traces[0], 0, (TimelineWindow){0});
        if (!capture->tenants_part)
            return give_up(capture);
        trace_hide_origins(capture->tenants_part);
        capture->traces[0] = capture->tenants_part;
    }
    return capture;
}

Capture *capture_take(const Request *request, const TimelineSnapshotOptions *options) {
    TimelineRpc *rpc = request->rpc;
    Capture *capture =
        rpc->file ? capture_of_file(rpc->file, request->isolate_id, options && options->counts_only)
                  : take_of_process(rpc, request->isolate_id, options);
    return capture && request->client->options.tenant ? hide_origin(capture) : capture;
}
