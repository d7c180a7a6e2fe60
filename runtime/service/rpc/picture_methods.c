/* getSpans and findSpans: a picture of a range, and the bars in it that hold a text, as JSON. */
#include "runtime/base/text.h"
#include "runtime/model/index/picture.h"
#include "runtime/service/rpc/bar_values.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/search.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

#include <math.h>

enum {
    DEFAULT_SPANS = 1500,
    MAX_SPANS = 20000,
    MAX_PAGE = 1 << 20
};

typedef struct Scene {
    const Request *request;
    const View *view;
    const TimeIndex *index;
    TimeRange range;
} Scene;

/* ---- Rows ---- */

/* The request's origin on the wall clock of the process that had this isolate, or null. */
static json_t *describe_epoch(const Request *request, const TimelineTrace *trace,
                              uint32_t isolate) {
    int64_t epoch = trace_wall_time(trace, isolate, request->rpc->origin);
    return epoch != 0 ? value_count((uint64_t)epoch / NANOS_PER_MICRO) : json_null();
}

/* The times at which an isolate lost events, or is known to have had no stream on. */
static bool find_gaps(const Model *model, uint32_t isolate, TimeRange range, Intervals *gaps) {
    Intervals covered = {0};
    bool ok = true, is_known = false;
    for (size_t i = 0; i < model->coverage.streams.count; i++) {
        const StreamCoverage *stream = &model->coverage.streams.items[i];
        if (stream->isolate != isolate || stream->is_inferred)
            continue;
        is_known = true;
        for (size_t j = 0; ok && j < stream->covered.count; j++)
            ok = ARRAY_PUSH(covered, stream->covered.items[j]);
    }
    intervals_join(&covered);
    Intervals whole = {.items = &range, .count = 1};
    ok = ok && (!is_known || intervals_subtract(&whole, &covered, gaps));
    heap_free(covered.items);
    const IsolateCoverage *own = coverage_of_isolate(&model->coverage, isolate);
    for (size_t i = 0; ok && own && i < own->lost.count; i++)
        ok = ARRAY_PUSH(*gaps, interval_within(own->lost.items[i], range));
    intervals_join(gaps);
    return ok;
}

/* Gaps that are less than a column apart become one, which bounds their number. */
static json_t *describe_gaps(const Scene *scene, const TimelineTrace *trace, uint32_t isolate) {
    Intervals gaps = {0};
    json_t *list = find_gaps(view_model_of(scene->view, trace), isolate, scene->range, &gaps)
                       ? json_array()
                       : NULL;
    uint64_t column = interval_length(scene->range) / PICTURE_COLUMNS;
    for (size_t i = 0; list && i < gaps.count; i++) {
        uint64_t from = gaps.items[i].from;
        while (i + 1 < gaps.count && gaps.items[i + 1].from - gaps.items[i].to < column)
            i++;
        list = value_append(list, json_pack("[oo]", view_time(scene->request, from),
                                            view_time(scene->request, gaps.items[i].to)));
    }
    heap_free(gaps.items);
    return list;
}

static json_t *describe_row(const Scene *scene, const TimelineTrace *trace, uint32_t isolate,
                            json_t *name) {
    const TimelineIsolateInfo *info = trace_find_isolate(trace, isolate);
    return json_pack("{so so so so so}", "isolateId", value_isolate_id(isolate), "isolate",
                     value_string(info ? info->name : ""), "name", name, "epochMicros",
                     describe_epoch(scene->request, trace, isolate), "gaps",
                     describe_gaps(scene, trace, isolate));
}

/* `unlisted` has a count for each column, or is NULL. */
static json_t *describe_track(const Scene *scene, const Track *track, const uint64_t *unlisted) {
    static const char *const kinds[] = {
        [TRACK_LANE] = "spans", [TRACK_ASYNC] = "async", [TRACK_FRAMES] = "frames"};
    Lane lane = track->lane;
    const char *name = lane.name ? timeline_trace_source(track->trace, lane.name).name
                                 : timeline_trace_thread_name(track->trace, lane.thread);
    json_t *counts = json_array();
    for (size_t column = 0; unlisted && column < PICTURE_COLUMNS; column++)
        counts = value_append(counts, value_count(unlisted[column]));
    return value_merge(
        describe_row(scene, track->trace, lane.isolate, describe_name(text_of(name))),
        json_pack("{so ss so so so}", "track",
                  value_count((uint64_t)(track - scene->index->tracks.items)), "kind",
                  kinds[track->kind], "thread", value_count(lane.thread), "row",
                  value_count(lane.row), "unlisted", counts));
}

static json_t *describe_counter(const Scene *scene, const ShownCounter *shown) {
    const Counter *counter = shown->counter;
    json_t *values = json_array();
    for (size_t column = 0; column < PICTURE_COLUMNS; column++) {
        double value = shown->highest[column];
        values = value_append(values, isnan(value) ? json_null() : json_real(value));
    }
    return value_merge(
        describe_row(scene, counter->trace, counter->isolate, describe_name(counter->name)),
        json_pack("{so sb}", "values", values, "isPool", counter->is_pool));
}

/* ---- The whole ---- */

static json_t *describe_picture(const Scene *scene, const Picture *picture) {
    json_t *lanes = json_array(), *counters = json_array(), *spans = json_array();
    for (size_t i = 0; i < picture->tracks.count; i++) {
        const ShownTrack *shown = &picture->tracks.items[i];
        lanes = value_append(
            lanes, describe_track(scene, shown->track, picture->unlisted ? shown->unlisted : NULL));
    }
    for (size_t i = 0; i < picture->counters.count; i++)
        counters = value_append(counters, describe_counter(scene, &picture->counters.items[i]));
    for (size_t i = 0; spans && i < picture->bars.count; i++) {
        const Bar *bar = &picture->bars.items[i];
        spans =
            value_append(spans, describe_bar(scene->request,
                                             picture->tracks.items[bar->track].track->trace, bar));
    }
    return json_pack("{so so so so so so so}", "page", value_count(picture->page), "pageCount",
                     value_count(picture->page_count), "unlisted", value_count(picture->unlisted),
                     "offLanes", value_count(picture->not_shown), "lanes", lanes, "counters",
                     counters, "spans", spans);
}

static json_t *describe_view(const Request *request, const View *view) {
    const TimelineTrace *first = view->models.count ? view->models.items[0]->trace : NULL;
    json_t *epoch = first && first->origins.count
                        ? describe_epoch(request, first, first->origins.items[0].first_isolate)
                        : json_null();
    return json_pack("{ss sb so so so so sb}", "type", "Spans", "isPartial", view->is_partial,
                     "firstNanos", view_time(request, view->extent.from), "lastNanos",
                     view_time(request, view->extent.to), "copy", value_count(view->copy),
                     "epochMicros", epoch, "wasCut", first && first->was_cut);
}

static json_t *answer_with_picture(Request *request, View *view, TimeRange range) {
    int64_t limit = DEFAULT_SPANS, page = 0;
    bool held = false;
    NameFilter only = {.name = NULL};
    TimeIndex some;
    /* A client that asks for a second picture of what it holds is about to pan and zoom. */
    if (!param_integer(request, "limit", 1, MAX_SPANS, &limit) ||
        !param_integer(request, "page", 0, MAX_PAGE, &page) ||
        !param_bool(request, "held", &held) || !param_string(request, "name", &only.name) ||
        !param_string(request, "stream", &only.stream) || !view_prepare(request, view, held))
        return NULL;
    bool is_filtered = only.name || only.stream;
    if (is_filtered)
        task_begin_stage(request->task, "indexing", view_slots(view, ALL_TIME));
    if (is_filtered && !view_index_some(view, &only, &some))
        return NULL;
    const TimeIndex *index = is_filtered ? &some : &view->index;
    Picture picture = {.page = (size_t)page};
    json_t *result = NULL;
    if (picture_draw(&picture, index, range, (size_t)limit))
        result = value_merge(
            value_merge(describe_view(request, view),
                        json_pack("{so so}", "fromNanos", view_time(request, range.from), "toNanos",
                                  view_time(request, range.to))),
            describe_picture(&(Scene){request, view, index, range}, &picture));
    picture_free(&picture);
    if (is_filtered)
        time_index_free(&some);
    return result;
}

json_t *method_get_spans(Request *request) {
    return view_ask(request, answer_with_picture);
}

/* ---- Search ---- */

static json_t *describe_match(const Request *request, const View *view, const Bar *bar) {
    const Track *track = &view->index.tracks.items[bar->track];
    return value_merge(
        describe_bar(request, track->trace, bar),
        json_pack("{so}", "lane",
                  describe_track(&(Scene){request, view, &view->index, bar->time}, track, NULL)));
}

static json_t *answer_with_matches(Request *request, View *view, TimeRange range) {
    const char *text = NULL;
    int64_t index = 0;
    if (!param_required(request, "text") || !param_string(request, "text", &text) ||
        !param_integer(request, "index", 0, INT64_MAX, &index) ||
        !view_prepare(request, view, false))
        return NULL;
    uint64_t end = view_slice_end(view, range);
    Interval starts = {range.from, end + (end == range.to && end != UINT64_MAX)};
    Longest found = {0};
    json_t *result = NULL;
    if (search_bars(&view->index, text, starts, &found))
        result = value_merge(json_pack("{ss so so}", "type", "FoundSpans", "count",
                                       value_count(found.bars.count), "match",
                                       (uint64_t)index < found.bars.count
                                           ? describe_match(request, view, &found.bars.items[index])
                                           : json_null()),
                             view_next_slice(request, range, end));
    longest_free(&found);
    return result;
}

json_t *method_find_spans(Request *request) {
    return view_ask(request, answer_with_matches);
}
