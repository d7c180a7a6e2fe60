/* Reading and clearing the timeline. */
#include "runtime/service/rpc/held.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/reply.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <string.h>

json_t *method_get_timeline_micros(Request *request) {
    uint64_t now = request->rpc->file ? request->rpc->file_views->extent.to : timeline_now();
    return json_pack("{ss so}", "type", "Timestamp", "timestamp",
                     value_count(now / NANOS_PER_MICRO));
}

json_t *method_clear_timeline(Request *request) {
    timeline_clear(request->isolate);
    ended_clear(&request->rpc->ended, request->isolate_id);
    return value_success();
}

/* The first nanosecond of a microsecond, held within the clock's range. */
static uint64_t nanos_at(int64_t micros) {
    uint64_t nanos = 0;
    if (micros > 0 && __builtin_mul_overflow(micros, NANOS_PER_MICRO, &nanos))
        return UINT64_MAX;
    return nanos;
}

/* The window ends with the last nanosecond of its last microsecond, so that the next one, which
 * starts a microsecond later, adjoins it. As in the Dart VM, -1 is the same as absent. */
static bool read_window(Request *request, TimelineWindowRule rule, TimelineWindow *window) {
    int64_t origin = -1;
    int64_t extent = -1;
    if (!param_integer(request, "timeOriginMicros", INT64_MIN, INT64_MAX, &origin) ||
        !param_integer(request, "timeExtentMicros", INT64_MIN, INT64_MAX, &extent))
        return false;
    int64_t last = 0;
    if (__builtin_add_overflow(origin, extent, &last) || last == INT64_MAX)
        last = INT64_MAX - 1;
    if (origin == -1 || extent == -1)
        *window = (TimelineWindow){.rule = TIMELINE_WINDOW_NONE};
    else if (extent < 0 || last < 0)
        *window = (TimelineWindow){rule, 1, 0};
    else
        *window = (TimelineWindow){rule, nanos_at(origin), nanos_at(last + 1) - 1};
    return true;
}

static Dump open_dump(Request *request, TimelineFormat format, TimelineWindowRule rule) {
    TimelineSnapshotOptions options = {0};
    int64_t copy = 0;
    if (!read_window(request, rule, &options.window) ||
        !param_integer(request, "copy", 1, INT64_MAX, &copy))
        return (Dump){0};
    View *held = copy ? held_share(request, (uint64_t)copy) : NULL;
    if (copy && !held)
        return (Dump){0};
    Capture *capture = held ? capture_share(held->capture) : capture_take(request, &options);
    view_close(held);
    return dump_open(capture, format, options.window);
}

static json_t *describe_dump(const Request *request, Dump dump, const char *type) {
    TimelineWindow extent = timeline_export_extent(dump.exporter);
    uint64_t origin = extent.from / NANOS_PER_MICRO;
    return request_envelope(request, "result",
                            json_pack("{ss so so}", "type", type, "timeOriginMicros",
                                      value_count(origin), "timeExtentMicros",
                                      value_count(extent.to / NANOS_PER_MICRO - origin)));
}

json_t *method_get_timeline(Request *request) {
    Dump dump = open_dump(request, TIMELINE_FORMAT_JSON, TIMELINE_WINDOW_OVERLAP);
    if (dump.exporter)
        request->reply =
            reply_with_events(dump, describe_dump(request, dump, "Timeline"), 2, "traceEvents");
    return NULL;
}

/* DevTools joins the dumps of adjoining windows, so no event may be in two of them. */
json_t *method_get_perfetto_timeline(Request *request) {
    Dump dump = open_dump(request, TIMELINE_FORMAT_PERFETTO, TIMELINE_WINDOW_FINISHED);
    if (dump.exporter)
        request->reply =
            reply_with_base64(dump, describe_dump(request, dump, "PerfettoTimeline"), 2);
    return NULL;
}

json_t *method_download(Request *request) {
    static const struct {
        const char *file_name;
        TimelineFormat format;
    } files[] = {{"trace.json", TIMELINE_FORMAT_JSON},
                 {"trace.json.gz", TIMELINE_FORMAT_JSON_GZIP},
                 {"trace.pftrace", TIMELINE_FORMAT_PERFETTO},
                 {"trace.timeline", TIMELINE_FORMAT_NATIVE}};
    const char *extension = "json";
    if (!param_string(request, "format", &extension))
        return NULL;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (strcmp(files[i].file_name + strlen("trace."), extension) == 0) {
            Dump dump = open_dump(request, files[i].format, TIMELINE_WINDOW_OVERLAP);
            request->reply = reply_of_file(dump, files[i].file_name);
            return NULL;
        }
    }
    return request_fail(request, RPC_INVALID_PARAMS,
                        "download: 'format' is json, json.gz, pftrace or timeline, not %s",
                        extension);
}
