#include "tools/timeline/commands/report.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/tool.h"

static json_t *json_of_highlight(const Analysis *analysis, Highlight highlight) {
    const TimelineRecord *record = analysis_decode(analysis, highlight.slot);
    return json_pack("{so so so sb sI sI sI sI}", "name", json_of_text(record->name), "stream",
                     json_of_text(record->stream), "detail", json_of_text(record_detail(record)),
                     "async", record->kind == TIMELINE_KIND_ASYNC_BEGIN, "isolate",
                     json_count(record->isolate), "thread", json_count(record->thread), "start_ns",
                     json_count(highlight.start - analysis->origin), "duration_ns",
                     json_count(highlight.duration));
}

static json_t *json_of_activity(const Analysis *analysis, const Activity *activity) {
    json_t *worst = json_array();
    for (size_t i = 0; i < activity_worst_count(activity); i++)
        need(json_array_append_new(worst, json_of_highlight(analysis, activity->worst[i])) == 0);
    return json_pack("{sI sI so}", "count", json_count(activity->count), "total_ns",
                     json_count(activity->total_ns), "worst", worst);
}

static json_t *json_of_frames(const Analysis *analysis, const FrameSet *set) {
    json_t *slow = json_of_activity(analysis, &set->slow);
    const TimelineRecord *mark = analysis_decode(analysis, set->first_mark);
    return json_pack("{so sI sI sI sI sI so}", "name", json_of_text(mark->name), "isolate",
                     json_count(mark->isolate), "count", json_count(set->count), "median_ns",
                     json_count(set->percentiles.median), "p99_ns",
                     json_count(set->percentiles.p99), "budget_ns",
                     json_count(analysis->frame_budget_ns), "slow", slow);
}

static json_t *json_of_losses(const Analysis *analysis) {
    return json_pack("{sI sI sI sb}", "overwritten", json_count(analysis->overwritten), "dropped",
                     json_count(analysis->dropped), "unreadable",
                     json_count(analysis->input.trace->losses.unreadable_events), "cut",
                     analysis->input.trace->was_cut);
}

static json_t *json_of_isolate(const TimelineIsolateInfo *isolate) {
    return json_pack("{sI so sI sI sI}", "id", json_count(isolate->id), "name",
                     json_of_text(text_of(isolate->name)), "kept", json_count(isolate->kept),
                     "overwritten", json_count(isolate->overwritten), "dropped",
                     json_count(isolate->dropped));
}

static json_t *json_of_row(const Row *row) {
    return json_pack("{so so ss sI sI sI sI sI sI sI sI sI}", "name", json_of_text(row->name),
                     "stream", json_of_text(row->stream), "kind", row_kind_name(row->kind), "count",
                     json_count(row->count), "total_ns", json_count(row->total_ns), "self_ns",
                     json_count(row->self_ns), "median_ns", json_count(row->percentiles.median),
                     "p99_ns", json_count(row->percentiles.p99), "max_ns", json_count(row->max_ns),
                     "unfinished", json_count(row->unfinished), "unwound", json_count(row->unwound),
                     "suspended", json_count(row->suspended));
}

/* Flat, with depths: few JSON readers could follow spans as deep as they nest. */
static void print_tree(JsonOutput *output, TimelineProfile *profile) {
    json_output_list(output, "tree");
    size_t depth = 0;
    for (const TimelineProfileNode *node = timeline_profile_root(profile)->first_child; node;
         node = tree_next(node, &depth)) {
        json_output_item(
            output, json_pack("{sI so so sI sI sI sI}", "depth", json_count(depth), "name",
                              json_of_text(tree_name_of(profile, node)), "stream",
                              json_of_text(text_of(node->stream)), "count", json_count(node->count),
                              "total_ns", json_count(node->total_ns), "self_ns",
                              json_count(node->self_ns), "max_ns", json_count(node->max_ns)));
    }
}

static void print_spans(JsonOutput *output, const Analysis *analysis, uint64_t limit) {
    json_output_list(output, "spans");
    uint64_t printed[ROW_KINDS] = {0};
    for (size_t i = 0; i < analysis->rows.count; i++) {
        const Row *row = &analysis->rows.items[i];
        if (row->count != 0 && printed[row->kind]++ < limit)
            json_output_item(output, json_of_row(row));
    }
}

void report_print_json(const Analysis *analysis, TimelineProfile *tree, uint64_t limit) {
    const TimelineTrace *trace = analysis->input.trace;
    JsonOutput output = {0};
    json_output_member(&output, "events", json_integer(json_count(analysis->events)));
    json_output_member(&output, "duration_ns",
                       json_integer(json_count(analysis->end - analysis->origin)));
    json_t *collector = json_of_activity(analysis, &analysis->collections);
    need(json_object_set_new(collector, "share", json_real(analysis->collector_share)) == 0);
    json_output_member(&output, "collector", collector);
    json_output_member(&output, "compiler", json_of_activity(analysis, &analysis->compiles));
    json_output_list(&output, "frames");
    for (size_t i = 0; i < analysis->frame_sets.count; i++)
        json_output_item(&output, json_of_frames(analysis, &analysis->frame_sets.items[i]));
    json_output_list(&output, "open");
    for (size_t i = 0; i < analysis->open.count; i++)
        json_output_item(&output, json_of_highlight(analysis, analysis->open.items[i]));
    json_output_member(&output, "losses", json_of_losses(analysis));
    json_output_list(&output, "isolates");
    for (size_t i = 0; i < trace->isolates.count; i++) {
        if (filter_takes_isolate(&analysis->filter, trace, trace->isolates.items[i].id))
            json_output_item(&output, json_of_isolate(&trace->isolates.items[i]));
    }
    print_spans(&output, analysis, limit);
    if (analysis->wants_tree)
        print_tree(&output, tree);
    json_output_end(&output);
}
