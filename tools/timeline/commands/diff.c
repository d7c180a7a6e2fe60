#include "runtime/base/decimal.h"
#include "runtime/query/print.h"
#include "tools/timeline/commands/inquiry.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

enum {
    PERCENT_DIGITS = 4 /* a limit is kept in millionths */
};

typedef struct Diff {
    Inquiry old, new;
    const char *limit_text; /* NULL if there is no limit */
    Comparison comparison;
} Diff;

/* ---- Printing ---- */

static DurationText measure_text(const Comparison *diff, uint64_t value) {
    DurationText text = amount_text(diff->new->basis.of, value);
    if (diff->measure == MEASURE_COUNT)
        (void)snprintf(text.text, sizeof text.text, "%" PRIu64, value);
    return text;
}

static double percent_change(uint64_t before, uint64_t after) {
    return 100 * ((double)after - (double)before) / (double)before;
}

static void print_change(const Comparison *diff, const Change *change) {
    bool grew = change->after > change->before;
    char size[32];
    char percent[32];
    (void)snprintf(size, sizeof size, "%s%s",
                   change->size == 0 ? ""
                   : grew            ? "+"
                                     : "-",
                   measure_text(diff, change->size).text);
    if (change->before != 0 && change->after != 0)
        (void)snprintf(percent, sizeof percent, "%+.1f%%",
                       percent_change(change->before, change->after));
    else
        (void)snprintf(percent, sizeof percent, "%s",
                       change->new->count == 0 && change->new->unfinished != 0 ? "open"
                       : !change->old->is_listed                               ? "new"
                       : !change->new->is_listed                               ? "gone"
                                                                               : "");
    Style colour = change->size == 0 ? STYLE_PLAIN : grew ? STYLE_BAD : STYLE_GOOD;
    printf("%c%s%10s %9s%s %9s %9s %9" PRIu64 " %9" PRIu64 "  ",
           change->verdict == VERDICT_OVER ? '!' : ' ', style(colour), size, percent,
           style(STYLE_PLAIN), measure_text(diff, change->before).text,
           measure_text(diff, change->after).text, change->old->count, change->new->count);
    print_row_name(change->named, true);
}

static bool is_approximate(const Comparison *diff) {
    return (diff->measure == MEASURE_MEDIAN || diff->measure == MEASURE_P99) &&
           (has_approximate_row(diff->old) || has_approximate_row(diff->new));
}

static void print_as_text(const Comparison *diff, uint64_t rows) {
    uint64_t before = diff->old_span_ns;
    uint64_t after = diff->new_span_ns;
    if (diff->new->basis.of == QUANTITY_TIME)
        printf("Time in spans: %s, then %s", duration_text(before).text, duration_text(after).text);
    else
        printf("%s, then %s", samples_text(&diff->old->basis).text,
               samples_text(&diff->new->basis).text);
    if (before != 0)
        printf(" (%+.1f%%)", percent_change(before, after));
    printf(". By %s, %zu changed and %zu did not.\n", measure_name(diff->measure),
           diff->changes.count, diff->unchanged);
    if (diff->changes.count != 0)
        printf("\n%s     change         %%       old       new old count new count  span%s\n",
               style(STYLE_HEADING), style(STYLE_PLAIN));
    size_t hidden = 0;
    for (size_t i = 0; i < diff->changes.count; i++) {
        if (i < rows || diff->changes.items[i].verdict == VERDICT_OVER)
            print_change(diff, &diff->changes.items[i]);
        else
            hidden++;
    }
    print_rest_count(hidden, 0);
    if (is_approximate(diff))
        printf("\nPercentiles of over %d operations are within 1%%.\n", MAX_EXACT_SUMMED);
}

static json_t *json_of_side(const Row *row, uint64_t value, Quantity of) {
    bool is_bytes = quantity_is_bytes(of);
    return json_pack("{sI sI sI sI sI sI}", "value", json_count(value), "count",
                     json_count(row->count), is_bytes ? "total_bytes" : "total_ns",
                     json_count(row->total_ns), is_bytes ? "self_bytes" : "self_ns",
                     json_count(row->self_ns), "unfinished", json_count(row->unfinished), "line",
                     json_count(row->site.line));
}

static void print_as_json(const Comparison *diff, uint64_t rows) {
    JsonOutput output = {0};
    Quantity of = diff->new->basis.of;
    json_output_member(&output, "of", json_string(quantity_name(of)));
    json_output_member(&output, "measure", json_string(measure_name(diff->measure)));
    json_output_member(&output, "approximate", json_boolean(is_approximate(diff)));
    json_output_member(&output, "over_limit",
                       json_integer(json_count(diff->verdicts[VERDICT_OVER])));
    json_output_list(&output, "changes");
    for (size_t i = 0; i < diff->changes.count; i++) {
        const Change *change = &diff->changes.items[i];
        if (i >= rows && change->verdict != VERDICT_OVER)
            continue;
        json_t *percent = change->before != 0
                              ? json_real(percent_change(change->before, change->after))
                              : json_null();
        json_t *figures =
            json_pack("{ss sI so sb sb so so}", "kind", row_kind_name(change->named->kind),
                      "change", json_count(change->after) - json_count(change->before), "percent",
                      percent, "over_limit", change->verdict == VERDICT_OVER, "scaled",
                      change->caveat == CAVEAT_UNEQUAL_COVERAGE, "old",
                      json_of_side(change->old, change->before, of), "new",
                      json_of_side(change->new, change->after, of));
        json_output_item(&output, json_with_site(figures, &change->named->site));
    }
    json_output_end(&output);
}

/* ---- The verdict ---- */

/* A trace that lacks part of its run looks faster, so that must never pass. */
static ExitStatus give_verdict(const Diff *diff) {
    const Comparison *comparison = &diff->comparison;
    size_t over = comparison->verdicts[VERDICT_OVER];
    size_t noise = comparison->verdicts[VERDICT_NOISE];
    Quantity of = diff->new.query.of;
    if (noise != 0)
        note("%zu span%s grew by over %s, but by less than %s--min-change %s", noise, plural(noise),
             diff->limit_text, of != QUANTITY_TIME ? "the error of sampling or " : "",
             amount_text(of, comparison->noise_ns).text);
    if (over != 0) {
        note("the %s of %zu span%s grew by over %s", measure_name(comparison->measure), over,
             plural(over), diff->limit_text);
        return EXIT_SLOWER;
    }
    const Row *hung = comparison->hung;
    if (hung)
        return fail("no verdict: \"%s\" never finishes in %s, where it is open for %s",
                    hung->site.name.bytes, diff->new.name,
                    duration_text(hung->longest_open_ns).text);
    if (comparison->shared == 0)
        return fail("no verdict: the traces have no span in common%s",
                    diff->old.is_filtered ? " that passes the filters" : "");
    const Basis *old = &comparison->old->basis;
    const Basis *new = &comparison->new->basis;
    if (comparison->measure < MEASURE_MEAN && of == QUANTITY_TIME &&
        (basis_lost_events(new) > basis_lost_events(old) || (new->was_cut && !old->was_cut)))
        return fail("no verdict: %s lacks more of its events than %s; "
                    "record it whole, or compare --by median",
                    diff->new.name, diff->old.name);
    for (size_t i = 0; i < comparison->streams.count; i++) {
        const StreamTerms *terms = &comparison->streams.items[i];
        if (terms->caveat != CAVEAT_NONE)
            return fail("no verdict: the traces do not cover [%s] alike; record them so%s",
                        terms->new.name.bytes,
                        of != QUANTITY_TIME                        ? ""
                        : terms->caveat == CAVEAT_UNEQUAL_COVERAGE ? ", or compare --by median"
                                                                   : ", or use --exclude-stream");
    }
    return EXIT_OK;
}

static bool read_limit(Diff *diff, const Arguments *arguments) {
    const char *text = diff->limit_text = option_value(arguments, "fail-over");
    if (!text)
        return true;
    TimelineText number = {text, (uint32_t)strspn(text, "0123456789."), false};
    int64_t millionths;
    if (strcmp(text + number.length, "%") != 0 ||
        !decimal_read(number, PERCENT_DIGITS, &millionths)) {
        fail("--fail-over takes a percentage with its sign, such as 10%%, not \"%s\"", text);
        return false;
    }
    diff->comparison.has_limit = true;
    diff->comparison.limit_millionths = (uint64_t)millionths;
    return true;
}

static ExitStatus compare_files(Diff *diff, const Arguments *arguments) {
    Comparison *comparison = &diff->comparison;
    comparison->has_noise = option_value(arguments, "min-change") != NULL;
    uint64_t rows = 0;
    if (!inquiry_read_options(&diff->old, arguments) || !read_limit(diff, arguments) ||
        !option_measure(arguments, "by", &comparison->measure) || !option_rows(arguments, &rows) ||
        !(quantity_is_bytes(diff->old.query.of) ? option_count : option_duration)(
            arguments, "min-change", &comparison->noise_ns) ||
        !inputs_are_distinct(arguments->operands, arguments->operand_count) ||
        !output_spares_inputs("-", arguments))
        return EXIT_TROUBLE;
    diff->old.query.wants_percentiles = comparison->measure >= MEASURE_MEDIAN;
    diff->old.query.sort_by = comparison->measure;
    diff->new = diff->old;
    if (!inquiry_for_old_side(&diff->old, &diff->new, arguments) && arguments->operand_count == 1)
        return fail("diff takes OLD and NEW, or else one folder with --old-tag or --old-host");
    if (!inquiry_compare(comparison, &diff->old, &diff->new, arguments->operands, 1,
                         arguments->operands + arguments->operand_count - 1, 1))
        return EXIT_TROUBLE;
    (option_value(arguments, "json") ? print_as_json : print_as_text)(comparison, rows);
    return diff->limit_text ? give_verdict(diff) : EXIT_OK;
}

static ExitStatus run_diff(const Arguments *arguments) {
    Diff diff = {.comparison = {.measure = MEASURE_TOTAL}};
    ExitStatus status = compare_files(&diff, arguments);
    comparison_free(&diff.comparison);
    inquiry_free(&diff.old);
    inquiry_free(&diff.new);
    return status;
}

const Command diff_command = {
    .name = "diff",
    .summary = "say what changed between two traces",
    .operands = "OLD [NEW]",
    .description = "Compares the spans of each stream and name, and lists the changes, largest\n"
                   "first. With --fail-over, the exit status is 1 if any span grew by more than\n"
                   "that, and 2 if the traces cannot show that none did. OLD and NEW are each a\n"
                   "file or a folder. `timeline flame --base` draws the changes. With one\n"
                   "folder, --old-tag or --old-host chooses the old side from it.\n",
    .examples = "timeline diff before.timeline after.timeline\n"
                "timeline diff main.json branch.json --fail-over 10%\n"
                "timeline diff main.json branch.json --stream GC --by p99 --fail-over 25%\n"
                "timeline diff traces/ --old-tag release=1.3 --tag release=1.4 --by p99\n",
    .min_operands = 1,
    .max_operands = 2,
    .options = {{"by", 0, "MEASURE", MEASURE_NAMES ";\nthe default is total"},
                {"fail-over", 0, "PERCENT", "fail if a span grew by more, as in 10%"},
                {"min-change", 0, "TIME",
                 "let a smaller growth pass; the default is 1ms, or\n"
                 "1% of OLD's time in spans if that is less"},
                TABLE_OPTIONS,
                OLD_SIDE_OPTIONS,
                QUERY_OPTIONS},
    .run = run_diff,
};
