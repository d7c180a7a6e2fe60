#include "runtime/service/rpc/range.h"

#include "runtime/service/rpc/rpc.h"

json_t *range_time(const Request *request, uint64_t time) {
    return json_integer((json_int_t)(time - request->rpc->origin));
}

static uint64_t absolute_time(const Request *request, int64_t offset) {
    uint64_t time = 0;
    if (__builtin_add_overflow(request->rpc->origin, offset, &time))
        return offset < 0 ? 0 : UINT64_MAX;
    return time;
}

static bool has_wrapped(const Capture *capture) {
    for (size_t i = 0; capture->running && timeline_trace_isolate(capture->running, i); i++) {
        if (timeline_trace_isolate(capture->running, i)->overwritten != 0)
            return true;
    }
    return false;
}

static bool hold_new_capture(Request *request) {
    TimelineClient *client = request->client;
    capture_free(client->held);
    Capture *held = client->held = capture_take(request->rpc, request->isolate_id, NULL);
    if (!held)
        return false;
    Extent extent = extent_of_traces(held->traces, held->count);
    /* A span that is open in a running isolate has lasted until now. */
    uint64_t now = request->rpc->file ? request->rpc->file_end : timeline_now();
    if (!extent.has_events)
        extent.first = extent.first_finish = extent.last = now;
    else if (extent.has_unfinished && held->running && extent.last < now)
        extent.last = now;
    if (!has_wrapped(held))
        extent.first_finish = extent.first;
    held->extent = extent;
    return true;
}

bool range_read(Request *request, Range *range) {
    const int64_t absent = INT64_MIN;
    int64_t from = absent;
    int64_t to = absent;
    int64_t last = INT64_MAX;
    bool held = false;
    if (!param_integer(request, "fromNanos", absent + 1, INT64_MAX, &from) ||
        !param_integer(request, "toNanos", absent + 1, INT64_MAX, &to) ||
        !param_integer(request, "lastNanos", 1, INT64_MAX, &last) ||
        !param_bool(request, "held", &held))
        return false;
    const Capture *whole = request->client->held;
    if ((!held || !whole || whole->isolate != request->isolate_id) && !hold_new_capture(request))
        return false;
    whole = request->client->held;
    range->whole = whole->extent;
    range->to = to == absent ? range->whole.last : absolute_time(request, to);
    range->from = from == absent ? range->whole.first_finish : absolute_time(request, from);
    if (range->from > range->to)
        range->from = range->to;
    if (range->to - range->from > (uint64_t)last)
        range->from = range->to - (uint64_t)last;
    range->capture = capture_narrow(whole, range->from, range->to);
    return range->capture != NULL;
}
