#include "tools/timeline/commands/report.h"

#include "tools/timeline/analysis/trim.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/tool.h"

enum {
    DEFAULT_FRAME_BUDGET_NS = 16666667
};

static ExitStatus run_report(const Arguments *arguments) {
    bool as_json = option_value(arguments, "json") != NULL;
    Analysis analysis = {.wants_tree = option_value(arguments, "tree") != NULL,
                         .frame_budget_ns = DEFAULT_FRAME_BUDGET_NS,
                         .sort_by = MEASURE_SELF};
    analysis.wants_percentiles = as_json || !analysis.wants_tree;
    if (analysis.wants_tree && !as_json && option_value(arguments, "sort"))
        return fail("--sort orders the table; the tree is always in order of total time");
    uint64_t rows = 0;
    bool ok =
        filter_read(&analysis.filter, arguments) &&
        option_duration(arguments, "frame-budget", &analysis.frame_budget_ns) &&
        option_rows(arguments, &rows) && option_measure(arguments, "sort", &analysis.sort_by) &&
        output_spares_inputs("-", arguments) && analysis_run(&analysis, arguments->operands[0]);
    if (ok && analysis.rows.count == 0 && filter_is_set(&analysis.filter))
        note("no span in %s passes the filters", analysis.input.name);
    if (ok) {
        bool is_too_long = analysis.profile->nodes.count - 1 > rows;
        TimelineProfile *part = is_too_long ? tree_costliest(analysis.profile, rows) : NULL;
        (as_json ? report_print_json : report_print_text)(&analysis, part ? part : analysis.profile,
                                                          rows);
        timeline_profile_free(part);
    }
    analysis_free(&analysis);
    return ok ? EXIT_OK : EXIT_TROUBLE;
}

const Command report_command = {
    .name = "report",
    .summary = "say where the time went",
    .operands = "FILE",
    .description =
        "Shows the collector's share and its worst pauses, the costliest compiles, slow\n"
        "frames, spans still open and lost events; then the count and the total, self,\n"
        "median, p99 and longest time of each span. Self time is a span's own, without\n"
        "that of the spans inside it.\n",
    .examples = "timeline report run.timeline\n"
                "timeline report run.json.gz --tree --name Scavenge\n"
                "timeline report run.timeline --stream GC --from 2s --to 3.5s\n"
                "timeline report run.timeline --json | jq '.spans[0]'\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"tree", 0, NULL, "show the call tree in place of the table"},
                {"sort", 0, "MEASURE", MEASURE_NAMES ";\nthe default is self"},
                {"frame-budget", 0, "TIME", "a longer frame is slow; the default is 16.7ms"},
                TABLE_OPTIONS,
                FILTER_OPTIONS},
    .run = run_report,
};
