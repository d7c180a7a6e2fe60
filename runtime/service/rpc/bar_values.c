#include "runtime/service/rpc/bar_values.h"

#include "runtime/query/slowest/parts.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"
#include "runtime/trace/usage.h"

#include <inttypes.h>
#include <math.h>

static json_t *describe_text(const char *bytes, size_t length, bool cut) {
    json_t *text = value_text(bytes, length);
    if (!text || !cut)
        return text;
    json_t *marked = json_sprintf("%s\xe2\x80\xa6", json_string_value(text));
    json_decref(text);
    return marked;
}

/* As text, which keeps 64-bit numbers exact for JavaScript. NULL for what is not shown. */
static json_t *describe_value(TimelineValue value) {
    switch (value.type) {
    case TIMELINE_TYPE_INT:
        return json_sprintf("%" PRId64, value.as.integer);
    case TIMELINE_TYPE_UINT:
        return json_sprintf("%" PRIu64, value.as.bits);
    case TIMELINE_TYPE_POINTER:
        return json_sprintf("0x%" PRIx64, value.as.bits);
    case TIMELINE_TYPE_BOOL:
        return json_boolean(value.as.bits != 0);
    case TIMELINE_TYPE_DOUBLE:
        return isfinite(value.as.real) ? json_real(value.as.real)
                                       : json_sprintf("%f", value.as.real);
    case TIMELINE_TYPE_STRING:
    case TIMELINE_TYPE_JSON:
        return describe_text(value.as.text, value.length, (value.flags & TIMELINE_VALUE_CUT) != 0);
    case TIMELINE_TYPE_NULL:
        return json_null();
    default:
        return NULL;
    }
}

json_t *describe_name(TimelineText text) {
    return describe_text(text.bytes, text.length, text.cut);
}

static json_t *append_args(json_t *args, const TimelineRecord *record) {
    for (size_t i = 0; i < record->arg_count; i++) {
        json_t *value = describe_value(record->args[i].value);
        if (value)
            args = value_append(args, json_pack("[oo]", describe_name(record->args[i].key), value));
    }
    return args;
}

/* No members if the stream Threads noted no wait in the span. */
static json_t *describe_waits(const Slot *event) {
    Usage usage = slot_usage(event);
    uint64_t preempted_ns = usage.figures[USAGE_PREEMPTED_NS];
    uint64_t blocked_ns = usage.figures[USAGE_BLOCKED_NS];
    if (preempted_ns == 0 && blocked_ns == 0)
        return json_object();
    return json_pack("{s{so so}}", "waits", "preempted", value_count(preempted_ns), "blocked",
                     value_count(blocked_ns));
}

json_t *describe_loose_bar(const Request *request, const TimelineTrace *trace, const Bar *bar) {
    DecodedEvent decoded;
    const TimelineRecord *record = &decoded.record;
    if (!decode_event(trace, bar->event, &decoded))
        return NULL;
    json_t *name = describe_name(record->name);
    json_t *stream = describe_name(record->stream);
    TimelineSource source = timeline_trace_source(trace, record->label);
    json_t *args = append_args(json_array(), record);
    if (bar->async_end && decode_event(trace, bar->async_end, &decoded))
        args = append_args(args, record);
    return value_merge(json_pack("{so so so so sb so so so}", "name", name, "stream", stream,
                                 "start", view_time(request, bar->time.from), "duration",
                                 value_count(interval_length(bar->time)), "unfinished",
                                 bar->is_open, "args", args, "file", value_string(source.file),
                                 "line", value_count(source.line)),
                       describe_waits(bar->event));
}

json_t *describe_bar(const Request *request, const TimelineTrace *trace, const Bar *bar) {
    return value_merge(json_pack("{so so}", "lane", value_count(bar->track), "depth",
                                 bar->depth == NO_DEPTH ? json_null() : value_count(bar->depth)),
                       describe_loose_bar(request, trace, bar));
}

static json_t *describe_highlight(const Request *request, const Highlight *operation) {
    Bar bar = {.time = {operation->start, operation->start + operation->duration_ns},
               .event = operation->event,
               .async_end = operation->async_end,
               .is_open = operation->is_open};
    return bar.event ? describe_loose_bar(request, operation->trace, &bar) : json_null();
}

json_t *describe_slow(const Request *request, const SlowOperation *slow) {
    json_t *parts = json_object();
    for (TimePart part = 0; part < TIME_PARTS; part++)
        parts = value_merge(parts, json_pack("{so}", time_part_name(part),
                                             slow_part_is_known(slow, part)
                                                 ? value_count(slow->parts_ns[part])
                                                 : json_null()));
    json_t *described = describe_highlight(request, &slow->operation);
    json_object_del(described, "waits"); /* those are only of its last piece */
    return value_merge(
        described, json_pack("{so sb so sb so}", "parts", parts, "runningHasCollections",
                             slow_running_has_collections(slow), "faults",
                             slow->has_faults ? value_count(slow->minor_faults + slow->major_faults)
                                              : json_null(),
                             "abandoned", slow->is_abandoned, "longestInside",
                             describe_highlight(request, &slow->longest_inside)));
}
