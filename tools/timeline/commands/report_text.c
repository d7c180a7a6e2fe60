#include "runtime/base/text.h"
#include "runtime/query/print.h"
#include "tools/timeline/commands/report.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

enum {
    MAX_DETAIL_BYTES = 100,
    SHOWN_AT_EACH_END = 5, /* of a long list */
    CLOCK_TIME_AT = sizeof "2027-01-02T" - 1,
    CLOCK_TIME_BYTES = sizeof "06:24:39.123" - 1
};

static void print_string(const char *string) {
    print_harmless(stdout, string, strlen(string));
}

static void print_heading(const char *heading) {
    printf("\n%s%s%s", style(STYLE_HEADING), heading, style(STYLE_PLAIN));
}

static void print_isolate(const Inquiry *inquiry, const TimelineTrace *trace, uint32_t id) {
    const TimelineIsolateInfo *isolate = trace_find_isolate(trace, id);
    if (isolate && *isolate->name)
        print_string(isolate->name);
    else
        printf("%" PRIu32, id);
    const Origin *origin = trace_find_origin(trace, id);
    if (inquiry->processes > 1 && origin && *origin->host) {
        ArgumentText process;
        printf(" of ");
        print_string(isolate_group(trace, id, "process", &process).bytes);
    }
}

/* Says where an event happened, unless there is only one place. */
static void print_place(const Inquiry *inquiry, const TimelineTrace *trace,
                        const TimelineRecord *record) {
    printf("%s", style(STYLE_FAINT));
    if (inquiry->isolates > 1) {
        printf("  in ");
        print_isolate(inquiry, trace, record->isolate);
    }
    const char *thread = timeline_trace_thread_name(trace, record->thread);
    if (record->lane.length != 0 || (trace->threads.count > 1 && *thread)) {
        TimelineText lane = record->lane.length != 0 ? record->lane : text_of(thread);
        printf("  on ");
        print_harmless(stdout, lane.bytes, lane.length);
    } else if (trace->threads.count > 1) {
        printf("  on thread %" PRIu32, record->thread);
    }
    printf("%s", style(STYLE_PLAIN));
}

/* In seconds, as --from takes it, and precise enough to find the place. */
static void print_offset(const Report *report, uint64_t time) {
    int64_t offset = report_offset(report, time);
    uint64_t size = offset < 0 ? -(uint64_t)offset : (uint64_t)offset;
    printf("%s%" PRIu64 ".%06" PRIu64 "s", offset < 0 ? "-" : "", size / 1000000000,
           size % 1000000000 / 1000);
}

static void print_shortened(TimelineText text) {
    bool is_long = text.length > MAX_DETAIL_BYTES;
    print_harmless(stdout, text.bytes,
                   is_long ? text_cut_length(text.bytes, MAX_DETAIL_BYTES) : text.length);
    printf("%s", is_long ? "..." : "");
}

static void print_arguments(const TimelineRecord *record) {
    for (size_t i = 0; i < record->arg_count; i++) {
        ArgumentText room;
        printf("%s", i == 0 ? "  {" : ", ");
        print_shortened(record->args[i].key);
        printf(": ");
        print_shortened(argument_text(record->args[i].value, &room));
    }
    printf("%s", record->arg_count != 0 ? "}" : "");
}

typedef enum Detail {
    NAME_ALONE,
    WITH_DETAIL,
    WITH_ARGUMENTS
} Detail;

static void print_highlight(const Report *report, const Highlight *highlight, Detail detail) {
    const TimelineRecord *record = highlight_record(highlight);
    bool is_log = record->kind == TIMELINE_KIND_LOG;
    printf("%11s  at ", is_log ? "" : duration_text(highlight->duration_ns).text);
    print_offset(report, highlight->start);
    ClockText clock =
        clock_text(trace_wall_time(highlight->trace, record->isolate, highlight->start));
    if (*clock.text)
        printf(" (%.*s)", CLOCK_TIME_BYTES, clock.text + CLOCK_TIME_AT);
    printf("  ");
    print_harmless(stdout, record->name.bytes, record->name.length);
    if (detail == WITH_DETAIL && record_detail(record).length != 0) {
        printf(": ");
        print_shortened(record_detail(record));
    }
    printf("%s", record->kind == TIMELINE_KIND_ASYNC_BEGIN        ? " (async)"
                 : highlight->is_asleep                           ? " (asleep)"
                 : highlight->is_open && detail != WITH_ARGUMENTS ? " (still open)"
                                                                  : "");
    if (detail == WITH_ARGUMENTS)
        print_arguments(record);
    print_place(report->inquiry, highlight->trace, record);
    printf("\n");
}

void report_print_operation(const Report *report, const Highlight *operation) {
    print_highlight(report, operation, WITH_ARGUMENTS);
}

/* Of a long list, the oldest say what was going on, and the newest say where it stopped. */
static void print_left_to_json(size_t count) {
    printf("%s  ... %zu more, which --json lists ...%s\n", style(STYLE_FAINT), count,
           style(STYLE_PLAIN));
}

static void print_highlights(const Report *report, const Highlights *list, Detail detail) {
    for (size_t i = 0; i < list->count; i++) {
        if (i == SHOWN_AT_EACH_END && list->count > 2 * SHOWN_AT_EACH_END + 1) {
            i = list->count - SHOWN_AT_EACH_END;
            print_left_to_json(i - SHOWN_AT_EACH_END);
        }
        print_highlight(report, &list->items[i], detail);
    }
}

static int slowest_cause_first(const void *left, const void *right) {
    const TriggerCause *a = ((const Cause *)left)->trigger;
    const TriggerCause *b = ((const Cause *)right)->trigger;
    ORDER_BY(b->elapsed_ns, a->elapsed_ns);
    return COMPARE(a->start, b->start);
}

/* A storm gives a file hundreds of causes, so only the slowest are printed. */
static void print_causes(const Report *report, const Summaries *summaries) {
    size_t shown = LESSER(summaries->causes.count, 2 * SHOWN_AT_EACH_END);
    ARRAY_OF(Cause) causes = {0};
    for (size_t i = 0; i < summaries->causes.count; i++)
        PUSH(causes, summaries->causes.items[i]);
    if (shown != causes.count)
        SORT(causes, slowest_cause_first);
    for (size_t i = 0; i < shown; i++) {
        const Cause *cause = &causes.items[i];
        printf("%sTrigger%s: ", style(STYLE_HEADING), style(STYLE_PLAIN));
        print_string(cause->trigger->name);
        printf(" %s %s, over the limit of %s\n",
               cause->trigger->is_open ? "was still open after" : "took",
               duration_text(cause->trigger->elapsed_ns).text,
               duration_text(cause->trigger->limit_ns).text);
        if (cause->operation.event)
            print_highlight(report, &cause->operation, WITH_ARGUMENTS);
    }
    heap_free(causes.items);
    if (shown != summaries->causes.count)
        print_left_to_json(summaries->causes.count - shown);
    printf("%s", summaries->causes.count != 0 ? "\n" : "");
}

static void print_if_known(const char *before, const char *text) {
    printf("%s", *text ? before : "");
    print_string(text);
}

static void print_origin(const Outline *outline, const Origin *origin) {
    printf("Recorded");
    int64_t first = trace_wall_time(outline->trace, origin->first_isolate, outline->extent.from);
    print_if_known(" from ", clock_text(outline->events != 0 ? first : 0).text);
    print_if_known(" on ", origin->host);
    if (origin->pid != 0)
        printf(" by process %" PRIu32, origin->pid);
    print_if_known(" with tags ", origin->tags);
    print_if_known(": ", origin->command);
    printf("\n");
}

static void print_overview(const Report *report) {
    const Inquiry *inquiry = report->inquiry;
    printf("%" PRIu64 " event%s over %s, from %zu isolate%s and %zu thread%s\n", inquiry->events,
           plural(inquiry->events), duration_text(report_duration(report)).text, inquiry->isolates,
           plural(inquiry->isolates), inquiry->threads, plural(inquiry->threads));
    uint64_t limit = LESSER(report->limit, 2 * SHOWN_AT_EACH_END);
    uint64_t count = 0;
    for (size_t outline = 0; outline < inquiry->outlines.count; outline++) {
        const TimelineTrace *trace = inquiry->outlines.items[outline].trace;
        for (size_t i = 0; i < trace->origins.count; i++) {
            const Origin *origin = &trace->origins.items[i];
            /* Each of a build's files has only a date, and they would all read the same. */
            if (filter_takes_origin(&inquiry->query.filter, origin) &&
                (count == 0 || origin->pid != 0 || *origin->host) && count++ < limit)
                print_origin(&inquiry->outlines.items[outline], origin);
        }
    }
    if (count > limit)
        printf("  ... and %" PRIu64 " more, which --json lists\n", count - limit);
}

static void print_activity(const Report *report, const Activity *activity, Role role) {
    bool collects = role == ROLE_COLLECTION;
    uint64_t count = activity->count + activity->unfinished;
    printf("%s in %" PRIu64 " %s%s", duration_text(activity->total_ns).text, count,
           collects ? "pause" : "compile", plural(count));
    if (activity->unfinished != 0)
        printf(" (%" PRIu64 " unfinished)", activity->unfinished);
    uint64_t threshold_ns = role_threshold_ns(&report->inquiry->answer->basis, role);
    if (threshold_ns != 0)
        printf(", without those under %s", duration_text(threshold_ns).text);
    printf(". The %s:\n", collects ? "worst" : "costliest");
    print_highlights(report, &activity->worst, collects ? NAME_ALONE : WITH_DETAIL);
}

static DurationText marked(uint64_t nanoseconds, bool is_approximate) {
    DurationText text;
    (void)snprintf(text.text, sizeof text.text, "%s%.*s", is_approximate ? "~" : "",
                   (int)sizeof text.text - 2, duration_text(nanoseconds).text);
    return text;
}

static void print_frames(const Report *report, const FrameSet *set) {
    print_heading("Frames");
    printf(" of ");
    print_harmless(stdout, set->name.bytes, set->name.length);
    printf(": %" PRIu64 " of %" PRIu64 " slow (over %s); median %s, p99 %s.%s\n", set->slow.count,
           set->count, duration_text(report->inquiry->query.frame_budget_ns).text,
           marked(set->percentiles.median, set->percentiles.is_approximate).text,
           marked(set->percentiles.p99, set->percentiles.is_approximate).text,
           set->slow.count ? " The slowest:" : "");
    print_highlights(report, &set->slow.worst, NAME_ALONE);
}

static void print_summaries(const Report *report, const Summaries *summaries) {
    if (summaries->collections.worst.count != 0) {
        print_heading("Collector");
        printf(": GC took %.1f%% of the time, ", 100 * summaries_collector_share(summaries));
        print_activity(report, &summaries->collections, ROLE_COLLECTION);
    }
    if (summaries->compiles.worst.count != 0) {
        print_heading("Compiler");
        printf(": ");
        print_activity(report, &summaries->compiles, ROLE_COMPILE);
    }
    for (size_t i = 0; i < LESSER(summaries->frame_sets.count, report->limit); i++)
        print_frames(report, &summaries->frame_sets.items[i]);
    print_rest_count(summaries->frame_sets.count, report->limit);
    if (summaries->open.count != 0) {
        print_heading("Still open");
        uint64_t open = summaries->open.count + summaries->open_unlisted;
        printf(": %" PRIu64 " unfinished span%s, with the time to the end of the trace:\n", open,
               plural(open));
        print_highlights(report, &summaries->open, WITH_ARGUMENTS);
    }
    uint64_t errors = summaries->logs[TIMELINE_LEVEL_ERROR];
    uint64_t warnings = summaries->logs[TIMELINE_LEVEL_WARNING];
    if (errors != 0 || warnings != 0) {
        print_heading("Logs");
        printf(": %" PRIu64 " error%s and %" PRIu64 " warning%s.%s\n", errors, plural(errors),
               warnings, plural(warnings),
               errors > summaries->errors.count ? " The latest errors:"
               : errors != 0                    ? " The errors:"
                                                : "");
        print_highlights(report, &summaries->errors, WITH_ARGUMENTS);
    }
}

/* Streams that come on one after another differ by too little to mention. */
static bool cover_alike(const StreamBasis *a, const StreamBasis *b) {
    uint64_t slack = a->covered_ns / 100;
    return a->threshold_ns == b->threshold_ns &&
           a->covered_ns - b->covered_ns + slack <= 2 * slack &&
           a->bounds.from - b->bounds.from + slack <= 2 * slack;
}

static int compare_covered_times(const void *left, const void *right) {
    const StreamBasis *a = left;
    const StreamBasis *b = right;
    ORDER_BY(a->threshold_ns, b->threshold_ns);
    ORDER_BY(b->covered_ns, a->covered_ns);
    return compare_texts(a->name, b->name);
}

static void print_coverage(const Report *report, const Basis *basis) {
    ARRAY_OF(StreamBasis) streams = {0};
    for (size_t i = 0; i < basis->streams.count; i++) {
        if (basis->streams.items[i].has_rows || basis->streams.items[i].threshold_ns != 0)
            PUSH(streams, basis->streams.items[i]);
    }
    SORT(streams, compare_covered_times);
    if (streams.count != 0) {
        print_heading("Covered");
        printf("%s%s:\n", basis->is_inferred ? ", as far as the events show" : "",
               report->inquiry->isolates > 1 ? ", over all isolates" : "");
    }
    for (size_t first = 0, end = 0; first < streams.count; first = end) {
        const StreamBasis *stream = &streams.items[first];
        printf("%11s  ", duration_text(stream->covered_ns).text);
        if (stream->covered_ns != 0) {
            printf("from ");
            print_offset(report, stream->bounds.from);
            printf(" to ");
            print_offset(report, stream->bounds.to);
            printf("  ");
        }
        for (; end < streams.count && cover_alike(stream, &streams.items[end]); end++) {
            TimelineText name = streams.items[end].name;
            printf("%s", end == first ? "" : ", ");
            print_shortened(name.length != 0 ? name : text_of("(no stream)"));
        }
        if (stream->threshold_ns != 0)
            printf(", without spans under %s", duration_text(stream->threshold_ns).text);
        printf("\n");
    }
    heap_free(streams.items);
}

static void print_losses_by_isolate(const Report *report, const TimelineTrace *trace,
                                    uint64_t *count) {
    const Inquiry *inquiry = report->inquiry;
    bool are_several = trace->isolates.count > 1 || inquiry->outlines.count > 1;
    for (size_t i = 0; are_several && i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        if ((isolate->overwritten == 0 && isolate->dropped == 0) ||
            !filter_takes_isolate(&inquiry->query.filter, trace, isolate->id) ||
            (*count)++ >= report->limit)
            continue;
        printf("%11" PRIu64 " overwritten, %" PRIu64 " dropped, %" PRIu64 " kept in ",
               isolate->overwritten, isolate->dropped, isolate->kept);
        print_isolate(inquiry, trace, isolate->id);
        printf("\n");
    }
}

static void print_losses(const Report *report, const Basis *basis) {
    const OtherLosses *other = &basis->losses;
    print_heading("Losses");
    if (basis_lost_events(basis) == 0 && !basis->was_cut &&
        (other->open_operations | other->names | other->trigger_causes) == 0) {
        printf(": none\n");
        return;
    }
    printf(": %s%" PRIu64 " events overwritten, %" PRIu64 " dropped", style(STYLE_BAD),
           basis->overwritten, basis->dropped);
    const struct {
        uint64_t count;
        const char *what;
    } others[] = {{other->unreadable_events, "unreadable"},
                  {other->names, "without their names"},
                  {other->open_operations, "open operations not kept"},
                  {other->trigger_causes, "slow operations in no trigger's file"}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (others[i].count != 0)
            printf(", %" PRIu64 " %s", others[i].count, others[i].what);
    }
    bool has_all_live = basis->of == QUANTITY_LIVE && !basis_counts_every_block(basis) &&
                        !basis->was_cut && (basis->dropped | other->open_operations) == 0 &&
                        report->inquiry->query.range.to == NO_END;
    printf("%s%s. %s\n", basis->was_cut ? "; the file was cut short" : "", style(STYLE_PLAIN),
           has_all_live ? "Live samples are never overwritten."
                        : "The figures cover only what was kept.");
    uint64_t count = 0;
    for (size_t i = 0; i < report->inquiry->outlines.count; i++)
        print_losses_by_isolate(report, report->inquiry->outlines.items[i].trace, &count);
    print_rest_count(count, report->limit);
}

static void print_table(const Report *report, RowKind kind, const char *heading) {
    const Answer *answer = report->inquiry->answer;
    uint64_t count = 0;
    for (size_t i = 0; i < answer->rows.count; i++) {
        const Row *row = &answer->rows.items[i];
        if (row->kind != kind || !row->is_listed || count++ >= report->limit)
            continue;
        if (count == 1) {
            print_heading("     count     total      self    median       p99   longest  ");
            printf("%s%s%s\n", style(STYLE_HEADING), heading, style(STYLE_PLAIN));
        }
        printf("%10" PRIu64 " %9s %9s", row->count, duration_text(row->total_ns).text,
               duration_text(row->self_ns).text);
        for (Measure measure = MEASURE_MEDIAN; measure <= MEASURE_MAX; measure++)
            printf(" %9s", row->count != 0
                               ? marked(row_measure(row, measure),
                                        row->percentiles.is_approximate && measure != MEASURE_MAX)
                                     .text
                               : "-");
        printf("  ");
        print_row_name(row, false);
    }
    print_rest_count(count, report->limit);
}

/* ---- Samples ---- */

static void print_sampled_basis(const Basis *basis) {
    print_heading(basis_counts_every_block(basis) ? "Counted" : "Sampled");
    printf(": %s", samples_text(basis).text);
    if (basis->samples != basis->all_samples)
        printf(", of the trace's %" PRIu64, basis->all_samples);
    if (basis->samples_near_loss != 0)
        printf(". Events were lost around %" PRIu64 ", which may lack spans",
               basis->samples_near_loss);
    printf(".\n");
}

static void mention_samples(const Basis *basis) {
    for (size_t i = 0; i < basis->streams.count; i++) {
        if (text_is(basis->streams.items[i].name, "Samples") &&
            basis->streams.items[i].covered_ns != 0) {
            print_heading("Samples");
            printf(" were on: --of samples shows the functions that ran.\n");
        }
    }
}

static void print_sampled_figures(const Basis *basis, uint64_t count, uint64_t total,
                                  uint64_t self) {
    double whole = (double)GREATER(basis->sampled_weight, 1);
    printf("%10" PRIu64 " %9s %5.1f%% %9s %5.1f%%  ", count, amount_text(basis->of, total).text,
           100 * (double)total / whole, amount_text(basis->of, self).text,
           100 * (double)self / whole);
}

static void print_sampled(const Report *report) {
    const Answer *answer = report->inquiry->answer;
    print_heading("   samples     total             self         span or function");
    printf("\n");
    if (!report->inquiry->query.wants_tree) {
        for (size_t i = 0; i < LESSER(answer->rows.count, report->limit); i++) {
            const Row *row = &answer->rows.items[i];
            print_sampled_figures(&answer->basis, row->count, row->total_ns, row->self_ns);
            print_row_name(row, false);
        }
        print_rest_count(answer->rows.count, report->limit);
        return;
    }
    Printer printer = {.write = write_to_file, .context = stdout};
    size_t depth = 0;
    for (const TimelineProfileNode *node = timeline_profile_root(answer->tree)->first_child; node;
         node = tree_next(node, &depth)) {
        print_sampled_figures(&answer->basis, node->count, node->total_ns, node->self_ns);
        printer_add_indent(&printer, depth);
        printer_flush(&printer);
        print_row_name(&(Row){.site = *tree_site_of(answer->tree, node)}, false);
    }
    print_rest_count(report->tree_nodes, report->limit);
}

void report_print_text(const Report *report) {
    const Answer *answer = report->inquiry->answer;
    print_causes(report, &answer->summaries);
    print_overview(report);
    print_summaries(report, &answer->summaries);
    if (answer->basis.of != QUANTITY_TIME)
        print_sampled_basis(&answer->basis);
    else
        mention_samples(&answer->basis);
    print_coverage(report, &answer->basis);
    print_losses(report, &answer->basis);
    if (answer->basis.of != QUANTITY_TIME) {
        print_sampled(report);
    } else if (report->inquiry->query.wants_tree) {
        printf("\n");
        /* main reports a failure to write. */
        timeline_profile_print(answer->tree, NULL, write_to_file, stdout);
        print_rest_count(report->tree_nodes, report->limit);
    } else {
        print_table(report, ROW_SPAN, "span");
        print_table(report, ROW_ASYNC, "async operation");
        print_table(report, ROW_SUMMARY, "summary of other spans");
        if (has_approximate_row(answer))
            printf("\n~ marks a percentile of over %d operations, which is within 1%%.\n",
                   MAX_EXACT_SUMMED);
    }
}
