/* Queries and comparisons as library code: exact percentiles, and failures that are returned. */
#include "runtime/base/sort.h"
#include "runtime/query/compare.h"
#include "runtime/query/reshape.h"
#include "tests/support/test.h"

#include <stdlib.h>

static int compare_values(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(percentiles_are_exact_for_any_mix_of_tiny_brief_and_lengthy_durations) {
    static uint64_t values[9000];
    uint64_t seed = 5;
    for (int round = 0; round < 200; round++) {
        size_t count = 1 + test_random(&seed, COUNT_OF(values));
        uint32_t fewest_bits = test_random(&seed, 36);
        uint32_t more_bits = 1 + test_random(&seed, 36);
        Durations durations = {0};
        bool added = true;
        for (size_t i = 0; i < count; i++) {
            size_t bits = LESSER(fewest_bits + more_bits * i / count, 40U);
            values[i] = ((uint64_t)test_random(&seed, 1 << 20) << bits) >> 20;
            added &= durations_add(&durations, values[i]);
        }
        ck_assert(added);
        qsort(values, count, sizeof *values, compare_values);
        Percentiles found = durations_consume(&durations);
        ck_assert_uint_eq(found.median, (values[(count - 1) / 2] + values[count / 2]) / 2);
        ck_assert_uint_eq(found.p99, values[(count * 99 + 99) / 100 - 1]);
    }
}

static TimelineTrace *record_some_of_everything(TimelineIsolate *isolate) {
    TimelineStream *api = timeline_stream(isolate, "API");
    TimelineEvent open = TIMELINE_BEGIN(api, "Run");
    for (int i = 0; i < 12; i++) {
        TIMELINE_FRAME(api, "Screen");
        uint64_t read = TIMELINE_ASYNC_BEGIN(api, "Read");
        TimelineEvent request = TIMELINE_BEGIN(api, "Request", "route", i);
        timeline_end(TIMELINE_BEGIN(timeline_stream(isolate, "GC"), "Collect"));
        TIMELINE_LOG(api, TIMELINE_LEVEL_ERROR, "failed");
        timeline_end(request);
        TIMELINE_ASYNC_END(api, read);
    }
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    timeline_end(open);
    return trace;
}

/* False if some allocation failed. */
static bool ask_everything(const Model *model) {
    static const char *const files[] = {"none.c"};
    Query query = {.range = ALL_TIME,
                   .filter.excluded_files = {files, 1},
                   .split = "route",
                   .wants_tree = true,
                   .is_inverted = true,
                   .wants_percentiles = true,
                   .wants_summaries = true};
    Answer *once = query_run(&query, &model, 1);
    Answer *twice = once ? query_run(&query, (const Model *[]){model, model}, 2) : NULL;
    Comparison rows = {.old = once, .new = twice, .measure = MEASURE_COUNT};
    Comparison trees = rows;
    bool done = twice && compare_rows(&rows) && compare_trees(&trees) &&
                tree_keep_costliest(twice->tree, 3);
    if (done) {
        ck_assert_uint_eq(twice->summaries.collections.count, 24);
        ck_assert_uint_eq(twice->summaries.errors.count, 24);
        ck_assert_uint_eq(twice->summaries.frame_sets.count, 2);
        ck_assert_uint_eq(twice->tree->nodes.count, 4);
        ck_assert_uint_eq(rows.changes.items[0].size, 12);
    }
    comparison_free(&rows);
    comparison_free(&trees);
    answer_free(once);
    answer_free(twice);
    return done;
}

TEST(each_allocation_of_a_query_may_fail) {
    ASSERT_OK(timeline_set_allocator(&test_allocator));
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    TimelineTrace *trace = record_some_of_everything(isolate);
    Model *model = model_open(trace);
    bool done = false;
    for (long quota = 0; !done; quota++) {
        test_allocations_left = quota;
        done = ask_everything(model);
        ck_assert_int_eq(done, test_allocations_left >= 0);
        if (!done)
            test_assert_error_has("out of memory");
    }
    test_allocations_left = -1;
    model_close(model);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
    ASSERT_OK(timeline_set_allocator(NULL)); /* it fails if anything has leaked */
}
