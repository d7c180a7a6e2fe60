/* getSpanDetails: what one bar of a picture is linked with, and where its operation's time went. */
#include "runtime/model/index/links.h"
#include "runtime/service/rpc/bar_values.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

static json_t *describe_linked(const Request *request, const Model *model,
                               const LinkedBars *linked) {
    json_t *bars = json_array();
    for (size_t i = 0; i < linked->longest.bars.count; i++)
        bars = value_append(
            bars, describe_loose_bar(request, model->trace, &linked->longest.bars.items[i]));
    return json_pack("{so so}", "count", value_count(linked->count), "longest", bars);
}

static json_t *describe_operation(const Request *request, const Model *model,
                                  const Operation *operation) {
    if (!operation->event)
        return json_null();
    task_begin_stage(request->task, "scanning", model_span_slots(model, operation->elapsed));
    Slowest slowest = {.finished.count = 0};
    json_t *result = slowest_explain(&slowest, model, operation)
                         ? describe_slow(request, slowest.finished.longest.items)
                         : NULL;
    slowest_free(&slowest);
    return result;
}

static json_t *describe_details(const Request *request, const Model *model, const Bar *bar) {
    Links links = {.pieces.count = 0};
    json_t *result = NULL;
    task_begin_stage(request->task, "linking", model_span_slots(model, ALL_TIME));
    if (links_find(&links, model, bar))
        result = json_pack("{ss so so so so}", "type", "SpanDetails", "operation",
                           describe_operation(request, model, &links.operation), "pieces",
                           describe_linked(request, model, &links.pieces), "sources",
                           describe_linked(request, model, &links.sources), "targets",
                           describe_linked(request, model, &links.targets));
    links_free(&links);
    return result;
}

static bool bar_is_named(const Bar *bar, const TimelineTrace *trace, const json_t *name) {
    json_t *own = describe_name(decode_name(trace, bar->event));
    bool is_named = json_equal(own, name);
    json_decref(own);
    return is_named;
}

/* The range is the bar's own time. */
static json_t *answer_with_details(Request *request, View *view, TimeRange range) {
    int64_t track = 0;
    if (!param_required(request, "name") || !param_required(request, "track") ||
        !view_prepare(request, view, false) ||
        !param_integer(request, "track", 0, (int64_t)view->index.tracks.count - 1, &track))
        return NULL;
    const TimelineTrace *trace = view->index.tracks.items[track].trace;
    Longest found = {.limit = SIZE_MAX};
    json_t *result = NULL;
    if (time_index_scan(&view->index, (Interval){range.from, range.from + 1}, &found, NULL)) {
        const Bar *bar = NULL;
        for (size_t i = 0; i < found.bars.count; i++) {
            const Bar *each = &found.bars.items[i];
            if (each->track == track && each->time.to == range.to &&
                bar_is_named(each, trace, json_object_get(request->params, "name")))
                bar = each;
        }
        result = bar ? describe_details(request, view_model_of(view, trace), bar)
                     : request_fail(request, RPC_INVALID_PARAMS, "there is no such span");
    }
    longest_free(&found);
    return result;
}

json_t *method_get_span_details(Request *request) {
    return view_ask(request, answer_with_details);
}
