#include "runtime/base/text.h"
#include "runtime/query/print.h"
#include "tools/timeline/commands/report.h"
#include "tools/timeline/commands/table.h"
#include "tools/timeline/tool.h"

#include <inttypes.h>

enum {
    MAX_DETAIL_BYTES = 100
};

static void print_string(const char *string) {
    print_harmless(stdout, string, strlen(string));
}

static void print_heading(const char *heading) {
    printf("\n%s%s%s", style(STYLE_HEADING), heading, style(STYLE_PLAIN));
}

static void print_isolate(const TimelineTrace *trace, uint32_t id) {
    const TimelineIsolateInfo *isolate = trace_find_isolate(trace, id);
    if (isolate && *isolate->name)
        print_string(isolate->name);
    else
        printf("%" PRIu32, id);
}

/* Says where an event happened, unless there is only one place. */
static void print_place(const Analysis *analysis, const TimelineRecord *record) {
    const TimelineTrace *trace = analysis->input.trace;
    printf("%s", style(STYLE_FAINT));
    if (analysis->isolates.count > 1) {
        printf("  in ");
        print_isolate(trace, record->isolate);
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

static void print_highlight(const Analysis *analysis, Highlight highlight, bool with_detail) {
    const TimelineRecord *record = analysis_decode(analysis, highlight.slot);
    /* In seconds, as --from takes it, and precise enough to find the place. */
    uint64_t at = highlight.start - analysis->origin;
    printf("%11s  at %" PRIu64 ".%06" PRIu64 "s  ", duration_text(highlight.duration).text,
           at / 1000000000, at % 1000000000 / 1000);
    print_harmless(stdout, record->name.bytes, record->name.length);
    TimelineText detail = with_detail ? record_detail(record) : text_of("");
    if (detail.length != 0) {
        bool is_long = detail.length > MAX_DETAIL_BYTES;
        printf(": ");
        print_harmless(stdout, detail.bytes,
                       is_long ? text_cut_length(detail.bytes, MAX_DETAIL_BYTES) : detail.length);
        printf("%s", is_long ? "..." : "");
    }
    if (record->kind == TIMELINE_KIND_ASYNC_BEGIN)
        printf(" (async)");
    print_place(analysis, record);
    printf("\n");
}

static void print_worst(const Analysis *analysis, const Activity *activity, bool with_detail) {
    for (size_t i = 0; i < activity_worst_count(activity); i++)
        print_highlight(analysis, activity->worst[i], with_detail);
}

static void print_overview(const Analysis *analysis) {
    const TimelineTrace *trace = analysis->input.trace;
    printf("%" PRIu64 " event%s over %s, from %zu isolate%s and %zu thread%s\n", analysis->events,
           plural(analysis->events), duration_text(analysis->end - analysis->origin).text,
           analysis->isolates.count, plural(analysis->isolates.count), trace->threads.count,
           plural(trace->threads.count));
}

static void print_collector_and_compiler(const Analysis *analysis) {
    const Activity *collections = &analysis->collections;
    if (collections->count != 0) {
        print_heading("Collector");
        printf(": GC took %.1f%% of the time, %s in %" PRIu64 " pause%s. The worst:\n",
               100 * analysis->collector_share, duration_text(collections->total_ns).text,
               collections->count, plural(collections->count));
        print_worst(analysis, collections, false);
    }
    const Activity *compiles = &analysis->compiles;
    if (compiles->count != 0) {
        print_heading("Compiler");
        printf(": %s in %" PRIu64 " compile%s. The costliest:\n",
               duration_text(compiles->total_ns).text, compiles->count, plural(compiles->count));
        print_worst(analysis, compiles, true);
    }
}

static void print_frames(const Analysis *analysis, uint64_t limit) {
    for (size_t i = 0; i < LESSER(analysis->frame_sets.count, limit); i++) {
        const FrameSet *set = &analysis->frame_sets.items[i];
        const TimelineRecord *mark = analysis_decode(analysis, set->first_mark);
        print_heading("Frames");
        printf(" of ");
        print_harmless(stdout, mark->name.bytes, mark->name.length);
        printf(": %" PRIu64 " of %" PRIu64 " slow (over %s); median %s, p99 %s.%s\n",
               set->slow.count, set->count, duration_text(analysis->frame_budget_ns).text,
               duration_text(set->percentiles.median).text,
               duration_text(set->percentiles.p99).text, set->slow.count ? " The slowest:" : "");
        print_worst(analysis, &set->slow, false);
    }
    print_rest_count(analysis->frame_sets.count, limit);
}

static void print_open(const Analysis *analysis) {
    enum {
        SHOWN_AT_EACH_END = 5
    };
    size_t count = analysis->open.count;
    if (count == 0)
        return;
    print_heading("Still open");
    printf(": %zu unfinished span%s, with the time to the end of the trace:\n", count,
           plural(count));
    /* The oldest say what was going on, and the newest say where it stopped. */
    for (size_t i = 0; i < count; i++) {
        if (i == SHOWN_AT_EACH_END && count > 2 * SHOWN_AT_EACH_END + 1) {
            i = count - SHOWN_AT_EACH_END;
            printf("%s  ... %zu more, which --json lists ...%s\n", style(STYLE_FAINT),
                   i - SHOWN_AT_EACH_END, style(STYLE_PLAIN));
        }
        print_highlight(analysis, analysis->open.items[i], true);
    }
}

static void print_losses(const Analysis *analysis, uint64_t limit) {
    const TimelineTrace *trace = analysis->input.trace;
    print_heading("Losses");
    if (!analysis_has_losses(analysis)) {
        printf(": none\n");
        return;
    }
    printf(": %s%" PRIu64 " events overwritten, %" PRIu64 " dropped", style(STYLE_BAD),
           analysis->overwritten, analysis->dropped);
    if (analysis->input.trace->losses.unreadable_events != 0)
        printf(", %" PRIu64 " unreadable", analysis->input.trace->losses.unreadable_events);
    printf("%s%s. The figures cover only what was kept.\n",
           trace->was_cut ? "; the file was cut short" : "", style(STYLE_PLAIN));
    uint64_t count = 0;
    for (size_t i = 0; trace->isolates.count > 1 && i < trace->isolates.count; i++) {
        const TimelineIsolateInfo *isolate = &trace->isolates.items[i];
        if ((isolate->overwritten == 0 && isolate->dropped == 0) ||
            !filter_takes_isolate(&analysis->filter, trace, isolate->id) || count++ >= limit)
            continue;
        printf("%11" PRIu64 " overwritten, %" PRIu64 " dropped, %" PRIu64 " kept in ",
               isolate->overwritten, isolate->dropped, isolate->kept);
        print_isolate(trace, isolate->id);
        printf("\n");
    }
    print_rest_count(count, limit);
}

static void print_table(const Analysis *analysis, RowKind kind, const char *heading,
                        uint64_t limit) {
    uint64_t count = 0;
    for (size_t i = 0; i < analysis->rows.count; i++) {
        const Row *row = &analysis->rows.items[i];
        if (row->kind != kind || row->count == 0 || count++ >= limit)
            continue;
        if (count == 1) {
            print_heading("     count     total      self    median       p99   longest  ");
            printf("%s%s%s\n", style(STYLE_HEADING), heading, style(STYLE_PLAIN));
        }
        printf("%10" PRIu64 " %9s %9s %9s %9s %9s  ", row->count, duration_text(row->total_ns).text,
               duration_text(row->self_ns).text, duration_text(row->percentiles.median).text,
               duration_text(row->percentiles.p99).text, duration_text(row->max_ns).text);
        print_name_and_stream(row->name, row->stream);
        printf("\n");
    }
    print_rest_count(count, limit);
}

void report_print_text(const Analysis *analysis, TimelineProfile *tree, uint64_t limit) {
    print_overview(analysis);
    print_collector_and_compiler(analysis);
    print_frames(analysis, limit);
    print_open(analysis);
    print_losses(analysis, limit);
    if (analysis->wants_tree) {
        printf("\n");
        /* main reports a failure to write. */
        timeline_profile_print(tree, NULL, write_to_file, stdout);
        print_rest_count(analysis->profile->nodes.count - 1, limit);
    } else {
        print_table(analysis, ROW_SPAN, "span", limit);
        print_table(analysis, ROW_ASYNC, "async operation", limit);
        print_table(analysis, ROW_SUMMARY, "summary of other spans", limit);
    }
}
