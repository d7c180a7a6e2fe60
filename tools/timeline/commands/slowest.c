#include "runtime/query/slowest/slowest.h"
#include "runtime/model/samples.h"
#include "runtime/query/print.h"
#include "runtime/query/slowest/parts.h"
#include "runtime/trace/usage.h"
#include "tools/timeline/commands/report.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/files/output.h"
#include "tools/timeline/json_output.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

enum {
    DEFAULT_OPERATIONS = 10,
    CALLS_IN_TEXT = 6
};

#define INDENT "             "

typedef struct Listing {
    Report report;
    Slowest slowest;
    SampleTable samples;
} Listing;

static HotPath hottest_path(const Listing *listing, const SlowOperation *slow) {
    return sample_table_hottest(&listing->samples, slow->stretches.items, slow->stretches.count);
}

/* ---- Text ---- */

/* The greatest first, and none that is under a hundredth. */
static void print_parts(const SlowOperation *slow) {
    uint64_t parts_ns[TIME_PARTS], elapsed_ns = slow->operation.duration_ns;
    memcpy(parts_ns, slow->parts_ns, sizeof parts_ns);
    for (const char *separator = INDENT;; separator = ", ") {
        size_t greatest = 0;
        for (size_t part = 1; part < TIME_PARTS; part++)
            greatest = parts_ns[part] > parts_ns[greatest] ? part : greatest;
        if (parts_ns[greatest] <= elapsed_ns / 100)
            break;
        printf("%s%s %s (%.0f%%)", separator, time_part_name((TimePart)greatest),
               duration_text(parts_ns[greatest]).text,
               100 * (double)parts_ns[greatest] / (double)elapsed_ns);
        parts_ns[greatest] = 0;
    }
    uint64_t faults = slow->minor_faults + slow->major_faults;
    if (faults != 0)
        printf("; %" PRIu64 " page fault%s", faults, plural(faults));
    if (slow->major_faults != 0)
        printf(", %" PRIu64 " of them major", slow->major_faults);
    printf("%s", elapsed_ns != 0 ? "\n" : "");
    if (slow->unclaimed_cpu_ns > elapsed_ns / 100)
        printf(INDENT
               "%s of the unknown is running or collecting: the collector's events are lost\n",
               duration_text(slow->unclaimed_cpu_ns).text);
    if (slow_running_has_collections(slow))
        printf(INDENT "running includes any collections: the trace does not time them\n");
}

static void print_hottest_stack(const Listing *listing, const SlowOperation *slow) {
    const SampleTable *table = &listing->samples;
    HotPath hottest = hottest_path(listing, slow);
    if (hottest.path == 0)
        return;
    printf(INDENT "hottest stack, in %" PRIu64 " of %" PRIu64 " sample%s:\n", hottest.samples,
           hottest.all_samples, plural(hottest.all_samples));
    uint32_t path = hottest.path;
    for (size_t shown = 0; path != 0 && shown < CALLS_IN_TEXT; shown++) {
        const Call *call = &table->calls.items[table->paths.items[path].call];
        printf(INDENT "  ");
        print_harmless(stdout, call->function, strlen(call->function));
        printf("%s%s", style(STYLE_FAINT), *call->file ? "  " : "");
        print_harmless(stdout, call->file, strlen(call->file));
        if (call->line != 0)
            printf(":%" PRIu32, call->line);
        printf("%s\n", style(STYLE_PLAIN));
        path = table->paths.items[path].outer;
    }
    printf("%s", path != 0 ? INDENT "  ...\n" : "");
}

static void print_list(const Listing *listing, const SlowList *list, const char *heading) {
    printf("%s%s%s\n", style(STYLE_HEADING), heading, style(STYLE_PLAIN));
    for (size_t i = 0; i < list->longest.count; i++) {
        const SlowOperation *slow = &list->longest.items[i];
        report_print_operation(&listing->report, &slow->operation);
        print_parts(slow);
        if (slow->is_abandoned)
            printf(INDENT "abandoned: it was never resumed\n");
        const Highlight *inside = &slow->longest_inside;
        if (inside->duration_ns > slow->operation.duration_ns / 10) {
            TimelineText name = highlight_record(inside)->name;
            printf(INDENT "longest inside: ");
            print_harmless(stdout, name.bytes, name.length);
            printf(", %s\n", duration_text(inside->duration_ns).text);
        }
        print_hottest_stack(listing, slow);
    }
    printf("%s", list->count == 0 ? "  none\n" : "");
    print_rest_count(list->count, listing->report.limit);
}

static void print_text_listing(const Listing *listing) {
    const Slowest *slowest = &listing->slowest;
    print_list(listing, &slowest->finished, "Slowest");
    if (slowest->unfinished.count != 0) {
        printf("\n");
        print_list(listing, &slowest->unfinished, "Still open, or abandoned");
    }
    for (size_t i = 0; i < slowest->left_out.longest.count; i++) {
        TimelineText name = highlight_record(&slowest->left_out.longest.items[i].operation)->name;
        printf("%s", i == 0 ? "\nLeft out, as they span nearly the whole trace: " : ", ");
        print_harmless(stdout, name.bytes, name.length);
    }
    printf("%s", slowest->left_out.count != 0 ? ". --name lists one.\n" : "");
}

/* ---- JSON ---- */

static void set_member(json_t *object, const char *key, json_t *value) {
    need(json_object_set_new(object, key, value) == 0);
}

static json_t *json_of_hottest_stack(const Listing *listing, const SlowOperation *slow) {
    const SampleTable *table = &listing->samples;
    HotPath hottest = hottest_path(listing, slow);
    if (hottest.path == 0)
        return json_null();
    json_t *frames = json_array();
    for (uint32_t path = hottest.path; path != 0; path = table->paths.items[path].outer) {
        const Call *call = &table->calls.items[table->paths.items[path].call];
        json_t *frame =
            json_pack("{so so sI}", "name", json_of_text(text_of(call->function)), "file",
                      json_of_text(text_of(call->file)), "line", json_count(call->line));
        need(json_array_append_new(frames, frame) == 0);
    }
    return json_pack("{sI sI so}", "samples", json_count(hottest.samples), "all_samples",
                     json_count(hottest.all_samples), "frames", frames);
}

static json_t *json_of_slow(const Listing *listing, const SlowOperation *slow) {
    json_t *object = json_of_highlight(&listing->report, &slow->operation);
    json_object_del(object, "duration_ns");
    set_member(object, "elapsed_ns", json_integer(json_count(slow->operation.duration_ns)));
    for (size_t part = 0; part < TIME_PARTS; part++) {
        char key[16];
        (void)snprintf(key, sizeof key, "%s_ns", time_part_name((TimePart)part));
        set_member(object, key,
                   slow_part_is_known(slow, (TimePart)part)
                       ? json_integer(json_count(slow->parts_ns[part]))
                       : json_null());
    }
    set_member(object, "unclaimed_cpu_ns", json_integer(json_count(slow->unclaimed_cpu_ns)));
    set_member(object, "minor_faults",
               slow->has_faults ? json_integer(json_count(slow->minor_faults)) : json_null());
    set_member(object, "major_faults",
               slow->has_faults ? json_integer(json_count(slow->major_faults)) : json_null());
    set_member(object, "abandoned", json_boolean(slow->is_abandoned));
    set_member(object, "hottest_stack", json_of_hottest_stack(listing, slow));
    set_member(object, "longest_inside",
               slow->longest_inside.event
                   ? json_of_highlight(&listing->report, &slow->longest_inside)
                   : json_null());
    return object;
}

static void print_json_listing(const Listing *listing) {
    const Slowest *slowest = &listing->slowest;
    JsonOutput output = {0};
    json_output_list(&output, "operations");
    for (size_t i = 0; i < slowest->finished.longest.count; i++)
        json_output_item(&output, json_of_slow(listing, &slowest->finished.longest.items[i]));
    json_output_list(&output, "open");
    for (size_t i = 0; i < slowest->unfinished.longest.count; i++)
        json_output_item(&output, json_of_slow(listing, &slowest->unfinished.longest.items[i]));
    json_output_list(&output, "left_out");
    for (size_t i = 0; i < slowest->left_out.longest.count; i++)
        json_output_item(&output, json_of_highlight(&listing->report,
                                                    &slowest->left_out.longest.items[i].operation));
    json_output_member(&output, "operation_count",
                       json_integer(json_count(slowest->finished.count)));
    json_output_member(&output, "open_count", json_integer(json_count(slowest->unfinished.count)));
    json_output_end(&output);
}

/* ---- The command ---- */

static void note_if_unmeasured(const Inquiry *inquiry, const SlowList *list) {
    bool is_measured = false, has_long_span = false;
    for (size_t i = 0; i < list->longest.count; i++) {
        const SlowOperation *slow = &list->longest.items[i];
        is_measured |= slow->is_measured;
        has_long_span |=
            slow->stretches.count != 0 && slow->parts_ns[PART_UNKNOWN] >= USAGE_SHORTEST_SPAN_NS;
    }
    if (has_long_span && !is_measured)
        note("%s does not say whether these ran or waited; the stream Threads records that for "
             "spans and pieces over 2 ms",
             inquiry->name);
}

static ExitStatus list_slowest(Listing *listing, Inquiry *inquiry, const Arguments *arguments) {
    uint64_t *limit = &listing->report.limit;
    if (!inquiry_read_options(inquiry, arguments) || !option_count(arguments, "top", limit) ||
        !output_spares_inputs("-", arguments) ||
        !inquiry_run(inquiry, arguments->operands, arguments->operand_count))
        return EXIT_TROUBLE;
    *limit = *limit != 0 ? *limit : UINT64_MAX;
    const Query *query = &inquiry->query;
    Slowest *slowest = &listing->slowest;
    need(slowest_find(slowest, inquiry->model, &query->filter, query->range, *limit) &&
         sample_table_fill(&listing->samples, inquiry->trace, QUANTITY_SAMPLES, STACKS_JOINED));
    if (slowest->finished.count + slowest->unfinished.count == 0 && inquiry->is_filtered)
        note("no operation in %s passes the filters", inquiry->name);
    note_losses_and_thresholds(inquiry);
    note_if_unmeasured(inquiry, &slowest->finished);
    (option_value(arguments, "json") ? print_json_listing : print_text_listing)(listing);
    return EXIT_OK;
}

static ExitStatus run_slowest(const Arguments *arguments) {
    Inquiry inquiry = {.needs_model = true,
                       .query.skips_totals = true,
                       .states_quantity = true,
                       .shows_operations = true};
    Listing listing = {.report = {.inquiry = &inquiry, .limit = DEFAULT_OPERATIONS}};
    ExitStatus status = list_slowest(&listing, &inquiry, arguments);
    sample_table_free(&listing.samples);
    slowest_free(&listing.slowest);
    inquiry_free(&inquiry);
    return status;
}

const Command slowest_command = {
    .name = "slowest",
    .summary = "list the longest operations, and why each was slow",
    .operands = "FILE...",
    .description =
        "Lists the longest operations, with their arguments, and shares out the time of\n"
        "each: suspended, in the collector, running, preempted, blocked or unknown. The\n"
        "stream Threads tells running from waiting, and Samples gives the hottest stack.\n"
        "Of operations inside one another it lists one. It leaves out what spans nearly\n"
        "the whole trace, and lists apart what is still open or was abandoned.\n",
    .examples = "timeline slowest run.timeline\n"
                "timeline slowest traces/ --name request --top 3\n"
                "timeline slowest run.timeline --json | jq '.operations[0].blocked_ns'\n",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = {{"json", 0, NULL, "print JSON, with times in nanoseconds"},
                {"top", 'n', "N", "list N operations; 0 lists all. The default is 10"},
                FILTER_OPTIONS,
                {"exclude", 'x', "NAME...",
                 "do not list spans so named; this and the next\ntwo may be given many times"},
                {"exclude-file", 0, "FILE...", "likewise the spans of a source file"},
                {"exclude-stream", 0, "LIST...", "likewise those of these streams"}},
    .run = run_slowest,
};
