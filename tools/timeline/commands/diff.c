#include "runtime/base/decimal.h"
#include "runtime/query/print.h"
#include "tools/timeline/analysis/analysis.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_NOISE_NS = 1000000, /* and at most a hundredth of the old trace's time in spans */
    PERCENT_DIGITS = 4       /* a limit is kept in millionths */
};

typedef enum Verdict {
    VERDICT_WITHIN,
    VERDICT_NOISE, /* over the limit, but by too little time to tell */
    VERDICT_OVER
} Verdict;

typedef struct Change {
    const Row *old, *new; /* one may be `absent` */
    const Row *named;     /* one that is not */
    uint64_t before, after, size;
    Verdict verdict;
} Change;

typedef struct Diff {
    Analysis old, new;
    Measure measure;
    const char *limit_text; /* NULL if there is no limit */
    uint64_t limit_millionths, noise_ns;
    ARRAY_OF(Change) changes;
    size_t unchanged, shared, verdicts[VERDICT_OVER + 1];
} Diff;

static const Row absent;

/* ---- Comparing ---- */

static Verdict judge(const Diff *diff, const Change *change) {
    /* Only the sums have a meaning for a span that was not there before. */
    if (!diff->limit_text || change->after <= change->before ||
        (change->old->count == 0 && diff->measure >= MEASURE_MEAN))
        return VERDICT_WITHIN;
    /* The fraction is rounded down, so exactly the limit passes. */
    uint64_t whole;
    uint64_t part;
    if (__builtin_mul_overflow(change->before / 1000000, diff->limit_millionths, &whole) ||
        __builtin_mul_overflow(change->before % 1000000, diff->limit_millionths, &part) ||
        change->size <= whole || change->size - whole <= part / 1000000)
        return VERDICT_WITHIN;
    /* A small rise in a typical span adds up over its calls. */
    bool is_typical = diff->measure == MEASURE_MEAN || diff->measure == MEASURE_MEDIAN;
    uint64_t calls = is_typical ? change->new->count : 1;
    bool is_noise = diff->measure != MEASURE_COUNT && diff->noise_ns != 0 &&
                    change->size <= (diff->noise_ns - 1) / calls;
    return is_noise ? VERDICT_NOISE : VERDICT_OVER;
}

static void add_change(Diff *diff, const Row *old, const Row *new) {
    Change change = {.old = old,
                     .new = new,
                     .named = new != &absent ? new : old,
                     .before = row_measure(old, diff->measure),
                     .after = row_measure(new, diff->measure)};
    change.size = GREATER(change.before, change.after) - LESSER(change.before, change.after);
    change.verdict = judge(diff, &change);
    diff->verdicts[change.verdict]++;
    diff->shared += old->count != 0 && new->count != 0;
    if (change.size != 0 || old->count != new->count)
        PUSH(diff->changes, change);
    else
        diff->unchanged += old->count != 0;
}

static int compare_by_name(const void *a, const void *b) {
    return row_compare_names(a, b);
}

static int compare_changes(const void *left, const void *right) {
    const Change *a = left;
    const Change *b = right;
    return a->size != b->size ? COMPARE(b->size, a->size) : row_compare_names(a->named, b->named);
}

static void compare_traces(Diff *diff) {
    SORT(diff->old.rows, compare_by_name);
    SORT(diff->new.rows, compare_by_name);
    for (size_t i = 0, j = 0; i < diff->old.rows.count || j < diff->new.rows.count;) {
        const Row *old = i < diff->old.rows.count ? &diff->old.rows.items[i] : &absent;
        const Row *new = j < diff->new.rows.count ? &diff->new.rows.items[j] : &absent;
        int order = old == &absent ? 1 : new == &absent ? -1 : row_compare_names(old, new);
        add_change(diff, order <= 0 ? old : &absent, order >= 0 ? new : &absent);
        i += order <= 0;
        j += order >= 0;
    }
    SORT(diff->changes, compare_changes);
}

static uint64_t time_in_spans(const Analysis *analysis) {
    uint64_t sum = 0;
    for (size_t i = 0; i < analysis->rows.count; i++)
        sum += analysis->rows.items[i].kind != ROW_SPAN ? 0 : analysis->rows.items[i].self_ns;
    return sum;
}

/* ---- Printing ---- */

static DurationText measure_text(const Diff *diff, uint64_t value) {
    DurationText text = duration_text(value);
    if (diff->measure == MEASURE_COUNT)
        (void)snprintf(text.text, sizeof text.text, "%" PRIu64, value);
    return text;
}

static double percent_change(uint64_t before, uint64_t after) {
    return 100 * ((double)after - (double)before) / (double)before;
}

static void print_change(const Diff *diff, const Change *change) {
    bool grew = change->after > change->before;
    char size[32];
    char percent[32];
    (void)snprintf(size, sizeof size, "%s%s",
                   change->size == 0 ? ""
                   : grew            ? "+"
                                     : "-",
                   measure_text(diff, change->size).text);
    if (change->before != 0 && change->new->count != 0)
        (void)snprintf(percent, sizeof percent, "%+.1f%%",
                       percent_change(change->before, change->after));
    else
        (void)snprintf(percent, sizeof percent, "%s",
                       change->old->count == 0   ? "new"
                       : change->new->count == 0 ? "gone"
                                                 : "");
    Style colour = change->size == 0 ? STYLE_PLAIN : grew ? STYLE_BAD : STYLE_GOOD;
    printf("%c%s%10s %9s%s %9s %9s %9" PRIu64 " %9" PRIu64 "  ",
           change->verdict == VERDICT_OVER ? '!' : ' ', style(colour), size, percent,
           style(STYLE_PLAIN), measure_text(diff, change->before).text,
           measure_text(diff, change->after).text, change->old->count, change->new->count);
    print_name_and_stream(change->named->name, change->named->stream);
    if (change->named->kind != ROW_SPAN)
        printf(" (%s)", row_kind_name(change->named->kind));
    printf("\n");
}

static void print_as_text(const Diff *diff, uint64_t rows) {
    uint64_t before = time_in_spans(&diff->old);
    uint64_t after = time_in_spans(&diff->new);
    printf("Time in spans: %s, then %s", duration_text(before).text, duration_text(after).text);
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
}

static json_t *json_of_side(const Row *row, uint64_t value) {
    return json_pack("{sI sI sI sI}", "value", json_count(value), "count", json_count(row->count),
                     "total_ns", json_count(row->total_ns), "self_ns", json_count(row->self_ns));
}

static void print_as_json(const Diff *diff, uint64_t rows) {
    JsonOutput output = {0};
    json_output_member(&output, "measure", json_string(measure_name(diff->measure)));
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
        json_output_item(&output, json_pack("{so so ss sI so sb so so}", "name",
                                            json_of_text(change->named->name), "stream",
                                            json_of_text(change->named->stream), "kind",
                                            row_kind_name(change->named->kind), "change",
                                            json_count(change->after) - json_count(change->before),
                                            "percent", percent, "over_limit",
                                            change->verdict == VERDICT_OVER, "old",
                                            json_of_side(change->old, change->before), "new",
                                            json_of_side(change->new, change->after)));
    }
    json_output_end(&output);
}

/* ---- The verdict ---- */

static uint64_t lost_events(const Analysis *analysis) {
    return analysis->overwritten + analysis->dropped +
           analysis->input.trace->losses.unreadable_events;
}

/* A span that hung, or that a crash cut off, has no length to compare. */
static const Row *find_newly_unfinished(const Diff *diff) {
    for (size_t i = 0; i < diff->changes.count; i++) {
        const Change *change = &diff->changes.items[i];
        if (change->new->unfinished > change->old->unfinished &&
            change->new->count < change->old->count)
            return change->new;
    }
    return NULL;
}

/* A trace that lacks part of its run looks faster, so that must never pass. */
static ExitStatus give_verdict(const Diff *diff) {
    size_t over = diff->verdicts[VERDICT_OVER];
    size_t noise = diff->verdicts[VERDICT_NOISE];
    if (noise != 0)
        note("%zu span%s grew by over %s, but by less than --min-change %s", noise, plural(noise),
             diff->limit_text, duration_text(diff->noise_ns).text);
    if (over != 0) {
        note("the %s of %zu span%s grew by over %s", measure_name(diff->measure), over,
             plural(over), diff->limit_text);
        return EXIT_SLOWER;
    }
    const char *name = diff->new.input.name;
    const Row *unfinished = find_newly_unfinished(diff);
    if (unfinished)
        return fail("no verdict: \"%s\" never finishes in %s", unfinished->name.bytes, name);
    if (diff->shared == 0)
        return fail("no verdict: the traces have no finished span in common%s",
                    filter_is_set(&diff->old.filter) ? " that passes the filters" : "");
    bool lacks_more = lost_events(&diff->new) > lost_events(&diff->old) ||
                      (diff->new.input.trace->was_cut && !diff->old.input.trace->was_cut);
    if (lacks_more && diff->measure < MEASURE_MEAN)
        return fail("no verdict: %s lacks more of its events than %s, so its sums are too low; "
                    "record it whole, or compare --by median",
                    name, diff->old.input.name);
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
    diff->limit_millionths = (uint64_t)millionths;
    return true;
}

static bool analyse_side(const Diff *diff, Analysis *side, const char *path) {
    side->wants_percentiles = diff->measure >= MEASURE_MEDIAN;
    if (!analysis_run(side, path))
        return false;
    analysis_note_losses(side);
    return true;
}

static ExitStatus compare_files(Diff *diff, const Arguments *arguments) {
    bool as_json = option_value(arguments, "json") != NULL;
    uint64_t rows = 0;
    if (!filter_read(&diff->old.filter, arguments) || !read_limit(diff, arguments) ||
        !option_measure(arguments, "by", &diff->measure) || !option_rows(arguments, &rows) ||
        !option_duration(arguments, "min-change", &diff->noise_ns) ||
        !inputs_are_distinct(arguments->operands, arguments->operand_count) ||
        !output_spares_inputs("-", arguments))
        return EXIT_TROUBLE;
    diff->new.filter = diff->old.filter;
    if (!analyse_side(diff, &diff->old, arguments->operands[0]) ||
        !analyse_side(diff, &diff->new, arguments->operands[1]))
        return EXIT_TROUBLE;
    if (!option_value(arguments, "min-change"))
        diff->noise_ns = LESSER(time_in_spans(&diff->old) / 100, MOST_NOISE_NS);
    compare_traces(diff);
    (as_json ? print_as_json : print_as_text)(diff, rows);
    return diff->limit_text ? give_verdict(diff) : EXIT_OK;
}

static ExitStatus run_diff(const Arguments *arguments) {
    Diff diff = {.measure = MEASURE_TOTAL};
    ExitStatus status = compare_files(&diff, arguments);
    analysis_free(&diff.old);
    analysis_free(&diff.new);
    heap_free(diff.changes.items);
    return status;
}

const Command diff_command = {
    .name = "diff",
    .summary = "say what changed between two traces",
    .operands = "OLD NEW",
    .description = "Compares the spans of each stream and name, and lists the changes, largest\n"
                   "first. With --fail-over, the exit status is 1 if any span grew by more than\n"
                   "that, and 2 if the traces cannot show that none did.\n",
    .examples = "timeline diff before.timeline after.timeline\n"
                "timeline diff main.json branch.json --fail-over 10%\n"
                "timeline diff main.json branch.json --stream GC --by p99 --fail-over 25%\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = {{"by", 0, "MEASURE", MEASURE_NAMES ";\nthe default is total"},
                {"fail-over", 0, "PERCENT", "fail if a span grew by more, as in 10%"},
                {"min-change", 0, "TIME",
                 "let a smaller growth pass; the default is 1ms, or\n"
                 "1% of OLD's time in spans if that is less"},
                TABLE_OPTIONS,
                FILTER_OPTIONS},
    .run = run_diff,
};
