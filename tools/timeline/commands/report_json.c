#include "tools/timeline/commands/report.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/tool.h"

/* What JSON has no form for appears as its text. */
static json_t *json_of_argument(TimelineValue value) {
    ArgumentText room;
    TimelineText text = argument_text(value, &room);
    json_t *parsed = value.type != TIMELINE_TYPE_STRING
                         ? json_loadb(text.bytes, text.length, JSON_DECODE_ANY, NULL)
                         : NULL;
    return parsed ? parsed : json_of_text(text);
}

static json_t *json_of_arguments(const TimelineRecord *record) {
    json_t *arguments = json_object();
    for (size_t i = 0; i < record->arg_count; i++) {
        json_t *key = json_of_text(record->args[i].key);
        need(json_object_set_new(arguments, json_string_value(key),
                                 json_of_argument(record->args[i].value)) == 0);
        json_decref(key);
    }
    return arguments;
}

static json_t *json_of_time(int64_t since_1970_ns) {
    return since_1970_ns > 0 ? json_string(clock_text(since_1970_ns).text) : json_null();
}

/* An isolate's id may recur in another process. */
static json_t *json_with_process(json_t *object, const TimelineTrace *trace, uint32_t isolate) {
    const Origin *origin = trace_find_origin(trace, isolate);
    need(json_object_update_new(
             object, json_pack("{so sI}", "host", json_of_text(text_of(origin ? origin->host : "")),
                               "pid", json_count(origin ? origin->pid : trace->process.pid))) == 0);
    return object;
}

json_t *json_of_highlight(const Report *report, const Highlight *highlight) {
    const TimelineRecord *record = highlight_record(highlight);
    TimelineSource source = timeline_trace_source(highlight->trace, record->label);
    json_t *object = json_pack(
        "{so so so sI so so sb sb sb sI sI sI so sI}", "name", json_of_text(record->name), "stream",
        json_of_text(record->stream), "file", json_of_text(text_of(source.file)), "line",
        json_count(source.line), "detail", json_of_text(record_detail(record)), "args",
        json_of_arguments(record), "async", record->kind == TIMELINE_KIND_ASYNC_BEGIN, "open",
        highlight->is_open, "asleep", highlight->is_asleep, "isolate", json_count(record->isolate),
        "thread", json_count(record->thread), "start_ns",
        (json_int_t)report_offset(report, highlight->start), "time",
        json_of_time(trace_wall_time(highlight->trace, record->isolate, highlight->start)),
        "duration_ns", json_count(highlight->duration_ns));
    return json_with_process(object, highlight->trace, record->isolate);
}

static json_t *json_of_highlights(const Report *report, const Highlights *highlights) {
    json_t *list = json_array();
    for (size_t i = 0; i < highlights->count; i++)
        need(json_array_append_new(list, json_of_highlight(report, &highlights->items[i])) == 0);
    return list;
}

static json_t *json_of_activity(const Report *report, const Activity *activity) {
    return json_pack("{sI sI so}", "count", json_count(activity->count), "total_ns",
                     json_count(activity->total_ns), "worst",
                     json_of_highlights(report, &activity->worst));
}

static json_t *json_of_role(const Report *report, const Activity *activity, Role role) {
    json_t *object = json_of_activity(report, activity);
    uint64_t threshold_ns = role_threshold_ns(&report->inquiry->answer->basis, role);
    need(json_object_set_new(object, "threshold_ns", json_integer(json_count(threshold_ns))) == 0);
    return object;
}

static json_t *json_of_frames(const Report *report, const FrameSet *set) {
    return json_pack("{so sI sI sI sI sb sI so}", "name", json_of_text(set->name), "isolate",
                     json_count(set->isolate), "count", json_count(set->count), "median_ns",
                     json_count(set->percentiles.median), "p99_ns",
                     json_count(set->percentiles.p99), "approximate",
                     set->percentiles.is_approximate, "budget_ns",
                     json_count(report->inquiry->query.frame_budget_ns), "slow",
                     json_of_activity(report, &set->slow));
}

static json_t *json_of_cause(const Report *report, const Cause *cause) {
    const TriggerCause *trigger = cause->trigger;
    return json_pack(
        "{so sI sI sI sI sb so}", "name", json_of_text(text_of(trigger->name)), "isolate",
        json_count(trigger->isolate), "start_ns", (json_int_t)report_offset(report, trigger->start),
        "elapsed_ns", json_count(trigger->elapsed_ns), "limit_ns", json_count(trigger->limit_ns),
        "open", trigger->is_open, "operation",
        cause->operation.event ? json_of_highlight(report, &cause->operation) : json_null());
}

static json_t *json_of_origin(const Report *report, const TimelineTrace *trace,
                              const Origin *origin) {
    int64_t first = trace_wall_time(trace, origin->first_isolate, report->inquiry->first_time);
    return json_pack("{so sI so so so so}", "host", json_of_text(text_of(origin->host)), "pid",
                     json_count(origin->pid), "command", json_of_text(text_of(origin->command)),
                     "tags", json_of_text(text_of(origin->tags)), "process_start",
                     json_of_time(origin->process_start_ns), "time", json_of_time(first));
}

static json_t *json_of_logs(const Report *report, const Summaries *summaries) {
    const uint64_t *logs = summaries->logs;
    return json_pack("{sI sI sI sI so}", "debug", json_count(logs[TIMELINE_LEVEL_DEBUG]), "info",
                     json_count(logs[TIMELINE_LEVEL_INFO]), "warning",
                     json_count(logs[TIMELINE_LEVEL_WARNING]), "error",
                     json_count(logs[TIMELINE_LEVEL_ERROR]), "errors",
                     json_of_highlights(report, &summaries->errors));
}

static json_t *json_of_losses(const Basis *basis) {
    const OtherLosses *losses = &basis->losses;
    return json_pack("{sI sI sI sI sI sI sb}", "overwritten", json_count(basis->overwritten),
                     "dropped", json_count(basis->dropped), "unreadable",
                     json_count(losses->unreadable_events), "open_operations",
                     json_count(losses->open_operations), "names", json_count(losses->names),
                     "trigger_causes", json_count(losses->trigger_causes), "cut", basis->was_cut);
}

static json_t *json_of_samples(const Basis *basis) {
    return json_pack("{sI sI sI sI}", "count", json_count(basis->samples),
                     quantity_is_bytes(basis->of) ? "total_bytes" : "total_ns",
                     json_count(basis->sampled_weight), "in_trace", json_count(basis->all_samples),
                     "near_loss", json_count(basis->samples_near_loss));
}

static json_t *json_of_coverage(const Report *report, const Outline *outline,
                                const StreamCoverage *stream, const char *name) {
    Interval range =
        range_of_isolate(&outline->coverage, stream->isolate,
                         range_before_shift(report->inquiry->query.range, outline->shift));
    json_t *intervals = json_array();
    for (size_t i = 0; i < stream->covered.count; i++) {
        Interval part = interval_within(stream->covered.items[i], range);
        if (interval_length(part) != 0)
            need(
                json_array_append_new(
                    intervals,
                    json_pack("[II]", (json_int_t)report_offset(report, part.from + outline->shift),
                              (json_int_t)report_offset(report, part.to + outline->shift))) == 0);
    }
    return json_pack("{sI so sI sI sI sb so}", "isolate", json_count(stream->isolate), "stream",
                     json_of_text(text_of(name)), "covered_ns",
                     json_count(intervals_length(&stream->covered, range)), "lost_ns",
                     json_count(intervals_length(&stream->lost, range)), "threshold_ns",
                     json_count(stream->threshold_ns), "inferred", stream->is_inferred, "intervals",
                     intervals);
}

static json_t *json_of_isolate(const TimelineIsolateInfo *isolate) {
    return json_pack("{sI so sI sI sI}", "id", json_count(isolate->id), "name",
                     json_of_text(text_of(isolate->name)), "kept", json_count(isolate->kept),
                     "overwritten", json_count(isolate->overwritten), "dropped",
                     json_count(isolate->dropped));
}

static json_t *json_of_row(const Row *row, Quantity of) {
    if (of != QUANTITY_TIME)
        return json_with_site(json_of_sampled(of, row->count, row->total_ns, row->self_ns),
                              &row->site);
    json_t *figures =
        json_pack("{ss sI sI sI sI sI sI sb sI sI sI sI sI sI}", "kind", row_kind_name(row->kind),
                  "count", json_count(row->count), "total_ns", json_count(row->total_ns), "self_ns",
                  json_count(row->self_ns), "elapsed_ns", json_count(row->elapsed_ns), "median_ns",
                  json_count(row->percentiles.median), "p99_ns", json_count(row->percentiles.p99),
                  "approximate", row->percentiles.is_approximate, "max_ns", json_count(row->max_ns),
                  "unfinished", json_count(row->unfinished), "open_ns", json_count(row->open_ns),
                  "unwound", json_count(row->unwound), "suspended", json_count(row->suspended),
                  "threshold_ns", json_count(row->threshold_ns));
    return json_with_site(figures, &row->site);
}

static json_t *json_of_node(const TimelineProfileNode *node, Quantity of) {
    if (of != QUANTITY_TIME)
        return json_of_sampled(of, node->count, node->total_ns, node->self_ns);
    return json_pack("{sI sI sI sI sI sI}", "count", json_count(node->count), "total_ns",
                     json_count(node->total_ns), "self_ns", json_count(node->self_ns), "max_ns",
                     json_count(node->max_ns), "unfinished",
                     json_count(tree_node_of(node)->open_count), "open_ns",
                     json_count(tree_node_of(node)->open_ns));
}

/* Flat, with depths: few JSON readers could follow spans as deep as they nest. */
static void print_tree(JsonOutput *output, TimelineProfile *tree, Quantity of) {
    json_output_list(output, "tree");
    size_t depth = 0;
    for (const TimelineProfileNode *node = timeline_profile_root(tree)->first_child; node;
         node = tree_next(node, &depth)) {
        json_t *figures = json_pack("{sI}", "depth", json_count(depth));
        need(json_object_update_new(figures, json_of_node(node, of)) == 0);
        json_output_item(output, json_with_site(figures, tree_site_of(tree, node)));
    }
}

static void print_summaries(JsonOutput *output, const Report *report, const Summaries *summaries) {
    json_t *collector = json_of_role(report, &summaries->collections, ROLE_COLLECTION);
    json_t *share = summaries->collector_covered_ns != 0
                        ? json_real(summaries_collector_share(summaries))
                        : json_null();
    need(json_object_set_new(collector, "share", share) == 0);
    json_output_member(output, "collector", collector);
    json_output_member(output, "compiler",
                       json_of_role(report, &summaries->compiles, ROLE_COMPILE));
    json_output_list(output, "frames");
    for (size_t i = 0; i < summaries->frame_sets.count; i++)
        json_output_item(output, json_of_frames(report, &summaries->frame_sets.items[i]));
    json_output_list(output, "open");
    for (size_t i = 0; i < summaries->open.count; i++)
        json_output_item(output, json_of_highlight(report, &summaries->open.items[i]));
    json_output_member(output, "open_unlisted", json_integer(json_count(summaries->open_unlisted)));
    json_output_member(output, "logs", json_of_logs(report, summaries));
}

typedef struct NamedCoverage {
    const StreamCoverage *stream;
    const char *name;
} NamedCoverage;

/* Streams' indexes differ from one format to another. */
static int compare_coverage(const void *left, const void *right) {
    const NamedCoverage *a = left;
    const NamedCoverage *b = right;
    ORDER_BY(a->stream->isolate, b->stream->isolate);
    return strcmp(a->name, b->name);
}

static void print_coverage(JsonOutput *output, const Report *report, const Outline *outline) {
    const Query *query = &report->inquiry->query;
    /* No choice of streams leaves out the one that samples rest on. */
    const Filter filter =
        query->of != QUANTITY_TIME ? filter_of_isolates(&query->filter) : query->filter;
    ARRAY_OF(NamedCoverage) taken = {0};
    for (size_t i = 0; i < outline->coverage.streams.count; i++) {
        const StreamCoverage *stream = &outline->coverage.streams.items[i];
        const char *name = taken_stream_name(&filter, outline->trace, stream);
        if (name)
            PUSH(taken, (NamedCoverage){stream, name});
    }
    SORT(taken, compare_coverage);
    for (size_t i = 0; i < taken.count; i++) {
        NamedCoverage each = taken.items[i];
        json_output_item(
            output, json_with_process(json_of_coverage(report, outline, each.stream, each.name),
                                      outline->trace, each.stream->isolate));
    }
    heap_free(taken.items);
}

static void print_origins(JsonOutput *output, const Report *report, const Outline *outline) {
    const TimelineTrace *trace = outline->trace;
    for (size_t i = 0; i < trace->origins.count; i++) {
        if (filter_takes_origin(&report->inquiry->query.filter, &trace->origins.items[i]))
            json_output_item(output, json_of_origin(report, trace, &trace->origins.items[i]));
    }
}

static void print_isolates(JsonOutput *output, const Report *report, const Outline *outline) {
    const TimelineTrace *trace = outline->trace;
    for (size_t i = 0; i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        if (filter_takes_isolate(&report->inquiry->query.filter, trace, isolate->id))
            json_output_item(output,
                             json_with_process(json_of_isolate(isolate), trace, isolate->id));
    }
}

static void print_from_outlines(JsonOutput *output, const Report *report, const char *key,
                                void (*print)(JsonOutput *, const Report *, const Outline *)) {
    json_output_list(output, key);
    for (size_t i = 0; i < report->inquiry->outlines.count; i++)
        print(output, report, &report->inquiry->outlines.items[i]);
}

static void print_basis(JsonOutput *output, const Report *report) {
    print_from_outlines(output, report, "origins", print_origins);
    print_from_outlines(output, report, "coverage", print_coverage);
    json_output_member(output, "losses", json_of_losses(&report->inquiry->answer->basis));
    print_from_outlines(output, report, "isolates", print_isolates);
}

void report_print_json(const Report *report) {
    const Answer *answer = report->inquiry->answer;
    JsonOutput output = {0};
    json_output_list(&output, "causes");
    for (size_t i = 0; i < answer->summaries.causes.count; i++)
        json_output_item(&output, json_of_cause(report, &answer->summaries.causes.items[i]));
    json_output_member(&output, "events", json_integer(json_count(report->inquiry->events)));
    json_output_member(&output, "duration_ns", json_integer(json_count(report_duration(report))));
    json_output_member(&output, "of", json_string(quantity_name(answer->basis.of)));
    if (answer->basis.of == QUANTITY_TIME)
        print_summaries(&output, report, &answer->summaries);
    else
        json_output_member(&output, "samples", json_of_samples(&answer->basis));
    print_basis(&output, report);
    json_output_list(&output, "spans");
    uint64_t printed[ROW_KINDS] = {0};
    for (size_t i = 0; i < answer->rows.count; i++) {
        const Row *row = &answer->rows.items[i];
        if (row->is_listed && printed[row->kind]++ < report->limit)
            json_output_item(&output, json_of_row(row, answer->basis.of));
    }
    if (report->inquiry->query.wants_tree)
        print_tree(&output, answer->tree, answer->basis.of);
    json_output_end(&output);
}
