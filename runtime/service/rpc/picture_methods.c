/* getSpans: a picture of a range, as JSON. */
#include "runtime/base/text.h"
#include "runtime/model/index/picture.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

#include <inttypes.h>
#include <math.h>

enum {
    DEFAULT_SPANS = 1500,
    MAX_SPANS = 20000,
    MAX_ARGS = 12,
    MAX_TEXT = 256
};

/* ---- Spans ---- */

static json_t *describe_text(const char *bytes, size_t length, bool cut) {
    size_t shown = length <= MAX_TEXT ? length : text_cut_length(bytes, MAX_TEXT);
    json_t *text = value_text(bytes, shown);
    if (!text || (shown == length && !cut))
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

static json_t *describe_name(TimelineText text) {
    return describe_text(text.bytes, text.length, text.cut);
}

static json_t *append_args(json_t *args, const TimelineRecord *record) {
    for (size_t i = 0; i < record->arg_count && json_array_size(args) < MAX_ARGS; i++) {
        json_t *value = describe_value(record->args[i].value);
        if (value)
            args = value_append(args, json_pack("[oo]", describe_name(record->args[i].key), value));
    }
    return args;
}

static json_t *describe_bar(const Request *request, const TimelineTrace *trace, const Bar *bar) {
    DecodedEvent decoded;
    const TimelineRecord *record = &decoded.record;
    if (!decode_event(trace, bar->event, &decoded))
        return NULL;
    json_t *name = describe_name(record->name);
    json_t *stream = describe_name(record->stream);
    json_t *args = append_args(json_array(), record);
    if (bar->async_end && decode_event(trace, bar->async_end, &decoded))
        args = append_args(args, record);
    return json_pack("{so so so so so so sb so}", "lane", value_count(bar->track), "depth",
                     bar->depth == NO_DEPTH ? json_null() : value_count(bar->depth), "name", name,
                     "stream", stream, "start", view_time(request, bar->time.from), "duration",
                     value_count(interval_length(bar->time)), "unfinished", bar->is_open, "args",
                     args);
}

/* ---- Rows ---- */

static json_t *describe_row(const TimelineTrace *trace, uint32_t isolate, json_t *name) {
    const TimelineIsolateInfo *info = trace_find_isolate(trace, isolate);
    return json_pack("{so so so}", "isolateId", value_isolate_id(isolate), "isolate",
                     value_string(info ? info->name : ""), "name", name);
}

static json_t *describe_track(const ShownTrack *shown, bool has_unlisted) {
    static const char *const kinds[] = {
        [TRACK_LANE] = "spans", [TRACK_ASYNC] = "async", [TRACK_FRAMES] = "frames"};
    const Track *track = shown->track;
    Lane lane = track->lane;
    const char *name = lane.name ? timeline_trace_source(track->trace, lane.name).name
                                 : timeline_trace_thread_name(track->trace, lane.thread);
    json_t *counts = json_array();
    for (size_t column = 0; has_unlisted && column < PICTURE_COLUMNS; column++)
        counts = value_append(counts, value_count(shown->unlisted[column]));
    return value_merge(describe_row(track->trace, lane.isolate, describe_name(text_of(name))),
                       json_pack("{ss so so so}", "kind", kinds[track->kind], "thread",
                                 value_count(lane.thread), "row", value_count(lane.row), "unlisted",
                                 counts));
}

static json_t *describe_counter(const ShownCounter *shown) {
    const Counter *counter = shown->counter;
    json_t *values = json_array();
    for (size_t column = 0; column < PICTURE_COLUMNS; column++) {
        double value = shown->highest[column];
        values = value_append(values, isnan(value) ? json_null() : json_real(value));
    }
    return value_merge(describe_row(counter->trace, counter->isolate, describe_name(counter->name)),
                       json_pack("{so}", "values", values));
}

/* ---- The whole ---- */

static json_t *describe_picture(const Request *request, const Picture *picture) {
    json_t *lanes = json_array(), *counters = json_array(), *spans = json_array();
    for (size_t i = 0; i < picture->tracks.count; i++)
        lanes =
            value_append(lanes, describe_track(&picture->tracks.items[i], picture->unlisted != 0));
    for (size_t i = 0; i < picture->counters.count; i++)
        counters = value_append(counters, describe_counter(&picture->counters.items[i]));
    for (size_t i = 0; spans && i < picture->bars.count; i++) {
        const Bar *bar = &picture->bars.items[i];
        spans = value_append(
            spans, describe_bar(request, picture->tracks.items[bar->track].track->trace, bar));
    }
    return json_pack("{so so so so so}", "unlisted", value_count(picture->unlisted), "offLanes",
                     value_count(picture->not_shown), "lanes", lanes, "counters", counters, "spans",
                     spans);
}

static json_t *answer_with_picture(Request *request, View *view, TimeRange range) {
    int64_t limit = DEFAULT_SPANS;
    bool held = false;
    NameFilter only = {.name = NULL};
    TimeIndex some;
    /* A client that asks for a second picture of what it holds is about to pan and zoom. */
    if (!param_integer(request, "limit", 1, MAX_SPANS, &limit) ||
        !param_bool(request, "held", &held) || !param_string(request, "name", &only.name) ||
        !param_string(request, "stream", &only.stream) || !view_prepare(view, held))
        return NULL;
    bool is_filtered = only.name || only.stream;
    if (is_filtered && !view_index_some(view, &only, &some))
        return NULL;
    Picture picture = {0};
    json_t *result = NULL;
    if (picture_draw(&picture, is_filtered ? &some : &view->index, range, (size_t)limit))
        result = value_merge(json_pack("{ss so so so so}", "type", "Spans", "firstNanos",
                                       view_time(request, view->extent.from), "lastNanos",
                                       view_time(request, view->extent.to), "fromNanos",
                                       view_time(request, range.from), "toNanos",
                                       view_time(request, range.to)),
                             describe_picture(request, &picture));
    picture_free(&picture);
    if (is_filtered)
        time_index_free(&some);
    return result;
}

json_t *method_get_spans(Request *request) {
    return view_ask(request, answer_with_picture);
}
