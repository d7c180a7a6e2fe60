/* Our JSON, read back, is the trace that it was written from. */
#include "runtime/model/layout.h"
#include "tests/cli/support.h"

#include <stdio.h>

static TimelineTrace *snapshot_of_workload(uint64_t seed, size_t capacity) {
    Workload workload = workload_start(seed, capacity);
    workload_run(&workload, 600);
    TimelineTrace *trace = timeline_snapshot(workload.isolate, NULL);
    workload_stop(&workload);
    return trace;
}

static TimelineTrace *through_json(const TimelineTrace *trace, TimelineWriteOptions options) {
    ASSERT_OK(timeline_trace_write(trace, "run.json", &options));
    return OPEN("run.json");
}

TEST(every_event_comes_back_as_it_was_recorded) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        TimelineTrace *trace = snapshot_of_workload(seed, 1 << 14);
        TimelineTrace *back = through_json(trace, (TimelineWriteOptions){.pretty = seed % 2});
        assert_same_lines(lines_of_events(back, true), lines_of_events(trace, true), "events");
        timeline_trace_free(back);
        timeline_trace_free(trace);
    }
}
END_TEST

TEST(a_wrapped_ring_means_the_same_when_read_back) {
    for (uint64_t seed = 0; seed < 20; seed++) {
        TimelineTrace *trace = snapshot_of_workload(seed, 512);
        ck_assert_uint_gt(trace->isolates.items[0].overwritten, 0);
        TimelineTrace *back = through_json(trace, (TimelineWriteOptions){.sources = seed % 2});
        assert_same_lines(lines_of_meaning(back), lines_of_meaning(trace), "meaning");
        timeline_trace_free(back);
        timeline_trace_free(trace);
    }
}
END_TEST

TEST(the_facts_come_back) {
    TimelineTrace *trace = snapshot_of_workload(1, 1 << 14);
    TriggerCause cause = {100,  30,      20, trace->isolates.items[0].id, TIMELINE_STREAM_GC,
                          true, "sl\"ow"};
    ck_assert(ARRAY_PUSH(trace->causes, cause));
    trace->losses = (OtherLosses){
        .open_operations = 1, .names = 2, .trigger_causes = 3, .unreadable_events = 4};
    strcpy(trace->origins.items[0].tags, "release=1.4,zone=\xc3\xa9");
    TimelineTrace *back = through_json(trace, (TimelineWriteOptions){0});
    ck_assert_uint_eq(back->moment, trace->moment);
    ck_assert_mem_eq(&back->losses, &trace->losses, sizeof back->losses);
    ck_assert_mem_eq(back->isolates.items, trace->isolates.items, sizeof *back->isolates.items);
    const Origin *origin = back->origins.items, *expected = trace->origins.items;
    ck_assert(back->origins.count == 1 && origin->recorder == expected->recorder &&
              origin->pid == expected->pid && origin->wall_offset_ns == expected->wall_offset_ns &&
              origin->process_start_ns == expected->process_start_ns);
    ck_assert(strcmp(origin->host, expected->host) == 0 &&
              strcmp(origin->boot, expected->boot) == 0 &&
              strcmp(origin->command, expected->command) == 0 &&
              strcmp(origin->tags, expected->tags) == 0);
    const TriggerCause *read = back->causes.items;
    ck_assert(back->causes.count == 1 && read->start == 100 && read->elapsed_ns == 30 &&
              read->limit_ns == 20 && read->is_open);
    ck_assert_str_eq(read->name, cause.name);
    ck_assert_str_eq(timeline_trace_source(back, back->streams[read->stream]).name, "GC");
    timeline_trace_free(back);
    timeline_trace_free(trace);
}
END_TEST

TEST(the_time_outside_a_window_is_not_covered) {
    TimelineTrace *trace = snapshot_of_workload(2, 1 << 14);
    uint64_t start = trace->periods.items[0].time.from, third = (trace->moment - start) / 3;
    TimelineWindow window = {TIMELINE_WINDOW_OVERLAP, start + third, start + 2 * third};
    TimelineTrace *part = timeline_trace_part(trace, 0, window);
    TimelineTrace *back = through_json(trace, (TimelineWriteOptions){.window = window});
    assert_same_lines(lines_of_meaning(back), lines_of_meaning(part), "meaning");
    timeline_trace_free(back);
    timeline_trace_free(part);
    timeline_trace_free(trace);
}
END_TEST

static size_t slices_in_tables(const char *json) {
    FILE *file = fopen("other.json", "w");
    ck_assert(file && fputs(json, file) >= 0 && fclose(file) == 0);
    TimelineTrace *trace = OPEN("other.json");
    Layout layout = {.traces = (const TimelineTrace *[]){trace}, .trace_count = 1};
    ck_assert(layout_build(&layout, NULL));
    size_t count = layout.placed.count;
    layout_free(&layout);
    timeline_trace_free(trace);
    return count;
}

TEST(only_imported_spans_that_tie_or_cross_need_a_table) {
#define SPAN(start, length) "{\"ph\":\"X\",\"ts\":" #start ",\"dur\":" #length "}"
    ck_assert_uint_eq(slices_in_tables("[" SPAN(1, 9) "," SPAN(2, 2) "," SPAN(5, 2) "]"), 0);
    ck_assert_uint_eq(slices_in_tables("[" SPAN(1, 9) "," SPAN(1, 2) "," SPAN(15, 2) "]"), 2);
    ck_assert_uint_eq(slices_in_tables("[" SPAN(1, 9) "," SPAN(5, 9) "," SPAN(15, 2) "]"), 3);
}
END_TEST
