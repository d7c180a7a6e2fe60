#include "tools/timeline/commands/report.h"

#include "runtime/query/reshape.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

#include <time.h>

enum {
    DEFAULT_FRAME_BUDGET_NS = 16666667
};

const TimelineRecord *highlight_record(const Highlight *highlight) {
    static DecodedEvent first, last;
    static TimelineField args[2 * COUNT_OF(first.args)];
    decode_event(highlight->trace, highlight->event, &first);
    last.record.arg_count = 0;
    if (highlight->async_end)
        decode_event(highlight->trace, highlight->async_end, &last);
    size_t count = 0;
    for (size_t i = 0, own = first.record.arg_count; i < own + last.record.arg_count; i++) {
        const TimelineField *field = i < own ? &first.args[i] : &last.args[i - own];
        if (field->value.type != TIMELINE_TYPE_FLOW_OUT &&
            field->value.type != TIMELINE_TYPE_FLOW_IN)
            args[count++] = *field;
    }
    first.record.args = args;
    first.record.arg_count = count;
    return &first.record;
}

uint64_t role_threshold_ns(const Basis *basis, Role role) {
    uint64_t threshold_ns = 0;
    for (size_t i = 0; i < basis->streams.count; i++) {
        if (role_of(basis->streams.items[i].name.bytes, "") == role)
            threshold_ns = GREATER(threshold_ns, basis->streams.items[i].threshold_ns);
    }
    return threshold_ns;
}

ClockText clock_text(int64_t nanoseconds) {
    ClockText clock = {""};
    time_t seconds = (time_t)(nanoseconds / 1000000000);
    struct tm parts;
    char whole[24];
    char zone[8];
    if (nanoseconds > 0 && localtime_r(&seconds, &parts) &&
        strftime(whole, sizeof whole, "%FT%T", &parts) && strftime(zone, sizeof zone, "%z", &parts))
        (void)snprintf(clock.text, sizeof clock.text, "%s.%06d%.3s:%.2s", whole,
                       (int)(nanoseconds % 1000000000 / 1000), zone, zone + 3);
    return clock;
}

static ExitStatus ask_and_print(Inquiry *inquiry, const Arguments *arguments) {
    bool as_json = option_value(arguments, "json") != NULL;
    Query *query = &inquiry->query;
    query->is_inverted = option_value(arguments, "inverted") != NULL;
    query->wants_tree = query->is_inverted || option_value(arguments, "tree");
    query->wants_percentiles = as_json || !query->wants_tree;
    if (query->wants_tree && !as_json && option_value(arguments, "sort"))
        return fail("--sort orders the table; the tree is always in order of total time");
    Report report = {.inquiry = inquiry};
    if (!inquiry_read_options(inquiry, arguments) ||
        !option_duration(arguments, "frame-budget", &query->frame_budget_ns) ||
        !option_rows(arguments, &report.limit) ||
        !option_measure(arguments, "sort", &query->sort_by) ||
        !output_spares_inputs("-", arguments) ||
        !inquiry_run(inquiry, arguments->operands, arguments->operand_count))
        return EXIT_TROUBLE;
    if (inquiry->answer->rows.count == 0 && inquiry->is_filtered)
        note("no %s in %s passes the filters", query->of == QUANTITY_TIME ? "span" : "sample",
             inquiry->name);
    report.tree_nodes = inquiry->answer->tree->nodes.count - 1;
    if (!tree_keep_costliest(inquiry->answer->tree, report.limit))
        return fail_with_last_error();
    (as_json ? report_print_json : report_print_text)(&report);
    return EXIT_OK;
}

static ExitStatus run_report(const Arguments *arguments) {
    Inquiry inquiry = {.query = {.sort_by = MEASURE_SELF,
                                 .frame_budget_ns = DEFAULT_FRAME_BUDGET_NS,
                                 .wants_summaries = true}};
    ExitStatus status = ask_and_print(&inquiry, arguments);
    inquiry_free(&inquiry);
    return status;
}

const Command report_command = {
    .name = "report",
    .summary = "say where the time went",
    .operands = "FILE...",
    .description =
        "Shows what fired a trigger, the collector's share and its worst pauses, the\n"
        "costliest compiles, slow frames, operations still open, error logs, and what the\n"
        "trace covers and has lost; then the count and the total, self, median, p99 and\n"
        "longest time of each span. Self time is a span's own, without that of the spans\n"
        "inside it. Several files, or a folder of them, are read as one trace.\n"
        "With --of, it shows the spans and functions that samples were taken in.\n",
    .examples = "timeline report run.timeline\n"
                "timeline report run.json.gz --tree --name Scavenge\n"
                "timeline report run.timeline --inverted --name string.format\n"
                "timeline report run.timeline --of samples --name request\n"
                "timeline report traces/ --name request --split route\n"
                "timeline report traces/ --name request --group-by host --sort p99\n"
                "timeline report run.timeline --stream GC --from 2s --to 3.5s\n"
                "timeline report run.timeline --json | jq '.spans[0]'\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = {{"tree", 0, NULL, "show the call tree in place of the table"},
                {"inverted", 0, NULL, "show a tree from each span to its callers"},
                {"sort", 0, "MEASURE", MEASURE_NAMES ";\nthe default is self"},
                {"frame-budget", 0, "TIME", "a longer frame is slow; the default is 16.7ms"},
                TABLE_OPTIONS,
                QUERY_OPTIONS},
    .run = run_report,
};
