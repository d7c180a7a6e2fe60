/* Files of one process join into the trace that one file would have held. */
#include "runtime/model/model.h"
#include "tests/cli/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DUMPS = 6
};

static const char *const extensions[] = {"timeline", "json", "json.gz"};

static void write_dump(const Workload *workload, size_t number, const char *extension) {
    char path[64];
    (void)snprintf(path, sizeof path, "dumps/%zu.%s", number, extension);
    ASSERT_OK(timeline_write(workload->isolate, path));
}

static uint64_t offered_to(const TimelineTrace *trace) {
    const TimelineIsolateInfo *isolate = trace->isolates.items;
    return isolate->kept + isolate->overwritten + isolate->dropped;
}

static void enter_folder(uint64_t seed) {
    char name[32];
    (void)snprintf(name, sizeof name, "seed%d", (int)seed);
    ck_assert(mkdir(name, 0700) == 0 && chdir(name) == 0 && mkdir("dumps", 0700) == 0);
}

TEST(the_parts_of_a_rotation_are_the_unrotated_file) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        enter_folder(seed);
        Workload workload = workload_start(seed, 256);
        workload.repeats_itself = true;
        char pattern[64];
        (void)snprintf(pattern, sizeof pattern, "dumps/part.%s", extensions[seed % 3]);
        TimelineRecording *whole =
            timeline_recording_start(workload.isolate, "whole.timeline", NULL);
        TimelineRecording *parts = timeline_recording_start(
            workload.isolate, pattern, &(TimelineRecordingOptions){.rotate_bytes = 4096});
        workload_run(&workload, 5000);
        ASSERT_OK(timeline_recording_stop(whole));
        ASSERT_OK(timeline_recording_stop(parts));
        workload_stop(&workload);
        Paths files = {0};
        ck_assert(input_list_files("dumps", &files) && files.count > 3);
        paths_free(&files);
        TimelineTrace *merged = OPEN("dumps"), *expected = OPEN("whole.timeline");
        assert_same_lines(lines_of_events(merged, true), lines_of_events(expected, true), pattern);
        ck_assert(merged->isolates.count == 1 && merged->origins.count == 1 && !merged->was_cut);
        ck_assert_uint_eq(merged->isolates.items[0].kept, expected->isolates.items[0].kept);
        ck_assert_uint_eq(offered_to(merged), offered_to(expected));
        timeline_trace_free(merged);
        timeline_trace_free(expected);
    }
}
END_TEST

TEST(dumps_that_overlap_give_all_that_a_larger_ring_would) {
    for (uint64_t seed = 0; seed < 12; seed++) {
        enter_folder(seed);
        Workload workload = workload_start(seed, 1024);
        TimelineRecording *whole =
            timeline_recording_start(workload.isolate, "whole.timeline", NULL);
        for (size_t i = 0; i < DUMPS; i++) {
            workload_run(&workload, 200);
            write_dump(&workload, DUMPS - i, extensions[test_random(&workload.seed, 3)]);
        }
        ASSERT_OK(timeline_recording_stop(whole));
        workload_stop(&workload);
        TimelineTrace *expected = OPEN("whole.timeline");
        TimelineTrace *merges[] = {OPEN("dumps"),
                                   OPEN("whole.timeline", "dumps", "whole.timeline")};
        for (size_t i = 0; i < COUNT_OF(merges); i++) {
            assert_same_lines(lines_of_events(merges[i], true), lines_of_events(expected, true),
                              "events");
            ck_assert_uint_eq(merges[i]->isolates.count, 1);
            ck_assert_uint_eq(merges[i]->isolates.items[0].kept, expected->isolates.items[0].kept);
            ck_assert_uint_eq(offered_to(merges[i]), expected->isolates.items[0].kept);
            Model *model = model_open(merges[i]);
            ck_assert_uint_eq(model->coverage.isolates.items[0].lost.count, 0);
            /* An end that had lost its begin would leave more than these open. */
            size_t open = 0;
            for (size_t j = 0; j < model->operations.count; j++)
                open += model->operations.items[j].kind == OPERATION_ASYNC &&
                        model->operations.items[j].is_open;
            for (size_t j = 0; j < WORKLOAD_SLOTS; j++)
                open -= workload.operations[j] != 0;
            ck_assert_uint_eq(open, 0);
            model_close(model);
            timeline_trace_free(merges[i]);
        }
        timeline_trace_free(expected);
    }
}
END_TEST

static void flood(TimelineStream *stream) {
    for (size_t i = 0; i < 2000; i++)
        TIMELINE_INSTANT(stream, "Noise");
}

TEST(what_ended_between_two_dumps_is_neither_open_nor_counted) {
    for (size_t form = 0; form < 2; form++) {
        enter_folder(form);
        Workload workload = workload_start(0, 256);
        TimelineStream *gc = workload.streams[0];
        TimelineEvent hung = TIMELINE_BEGIN(gc, "Hung"), span = TIMELINE_BEGIN(gc, "Ended");
        uint64_t stuck = TIMELINE_ASYNC_BEGIN(gc, "Stuck"), read = TIMELINE_ASYNC_BEGIN(gc, "Read");
        write_dump(&workload, 1, extensions[form]);
        timeline_end(span);
        TIMELINE_ASYNC_END(gc, read);
        flood(gc);
        write_dump(&workload, 2, extensions[form]);
        TIMELINE_ASYNC_END(gc, stuck);
        timeline_end(hung);
        workload_stop(&workload);

        TimelineTrace *merged = OPEN("dumps");
        Model *model = model_open(merged);
        ck_assert_uint_eq(model->operations.count, 3);
        for (size_t i = 0; i < model->operations.count; i++) {
            const Operation *operation = &model->operations.items[i];
            ck_assert(operation->is_open ==
                      !text_is(decode_name(merged, operation->event), "Read"));
            ck_assert(operation->is_open || !model_measure(model, operation, ALL_TIME).is_counted);
        }
        const StreamCoverage *coverage = model->coverage.streams.items;
        while (strcmp(timeline_trace_source(merged, merged->streams[coverage->stream]).name,
                      "GC") != 0)
            coverage++;
        ck_assert(coverage->covered.count == 2 && coverage->lost.count == 1);
        ck_assert_uint_eq(offered_to(merged), 2004);
        model_close(model);
        timeline_trace_free(merged);
    }
}
END_TEST

/* ---- Several processes ---- */

/* Writes a trace with one open span as if another process had, whose clock is `ahead` of ours. */
static uint64_t write_as_other_process(const char *path, const char *boot, int64_t ahead_ns) {
    TimelineIsolate *isolate = isolate_with_capacity(256);
    TimelineEvent span = TIMELINE_BEGIN(gc_of(isolate), "Open");
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    timeline_end(span);
    Origin *origin = trace->origins.items;
    origin->recorder = hash_text(text_of(path));
    origin->wall_offset_ns = INT64_C(1700000000000000000) - ahead_ns;
    (void)snprintf(origin->boot, sizeof origin->boot, "%s", boot);
    ASSERT_OK(timeline_trace_write(trace, path, NULL));
    uint64_t moment = trace->moment;
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
    return moment;
}

TEST(machines_line_up_by_the_wall_clock_and_each_process_keeps_its_moment) {
    uint64_t hour = UINT64_C(3600000000000);
    uint64_t moments[] = {write_as_other_process("a.timeline", "one", 0) + 5 * hour,
                          write_as_other_process("b.json", "one", 777) + 5 * hour,
                          write_as_other_process("c.json", "two", 5 * (int64_t)hour)};
    TimelineTrace *merged = OPEN("a.timeline", "b.json", "c.json");
    Model *model = model_open(merged);
    ck_assert(merged->isolates.count == 3 && merged->origins.count == 3 &&
              model->operations.count == 3);
    for (size_t i = 0; i < 3; i++) {
        const Operation *open = &model->operations.items[i];
        size_t file = (i + 2) % 3;
        ck_assert_uint_eq(open->elapsed.to, moments[file]);
        ck_assert_uint_eq(slot_isolate(open->event), merged->origins.items[file].first_isolate);
    }
    ck_assert_str_eq(merged->isolates.items[1].name, "test (b.json)");
    ASSERT_OK(timeline_trace_write(merged, "all.json", NULL));
    Warnings warnings = {0};
    ck_assert(
        !traces_open((const char *[]){"b.json", "all.json"}, 2, &(ReadOptions){0}, &warnings));
    test_assert_error_has("all.json is a merge of several processes, and b.json");
    model_close(model);
    timeline_trace_free(merged);
}
END_TEST

/* ---- Scarcity ---- */

static size_t allocations_to_failure, live_allocations;

static void *allocate_or_fail(size_t size, void *context) {
    (void)context;
    if (allocations_to_failure != 0 && --allocations_to_failure == 0)
        return NULL;
    live_allocations++;
    return malloc(size);
}

static void release_counted(void *memory, void *context) {
    (void)context;
    live_allocations--;
    free(memory);
}

TEST(each_allocation_of_an_import_and_a_merge_may_fail) {
    ASSERT_OK(
        timeline_set_allocator(&(TimelineAllocator){allocate_or_fail, release_counted, NULL}));
    enter_folder(0);
    Workload workload = workload_start(3, 256);
    for (size_t i = 0; i < 3; i++) {
        workload_run(&workload, 120);
        write_dump(&workload, i, extensions[i]);
    }
    workload_stop(&workload);
    write_as_other_process("dumps/other.json", "other", 1);
    TimelineTrace *expected = OPEN("dumps"), *trace = NULL;
    size_t held = live_allocations;
    for (size_t nth = 1; !trace; nth++) {
        Warnings warnings = {0};
        allocations_to_failure = nth;
        trace = traces_open((const char *[]){"dumps"}, 1, &(ReadOptions){0}, &warnings);
        heap_free(warnings.items);
        REQUIRE((trace != NULL) == (allocations_to_failure != 0));
        REQUIRE(trace ||
                (strstr(timeline_last_error(), "out of memory") && live_allocations == held));
    }
    allocations_to_failure = 0;
    assert_same_lines(lines_of_events(trace, true), lines_of_events(expected, true), "events");
    timeline_trace_free(trace);
    timeline_trace_free(expected);
}
END_TEST
