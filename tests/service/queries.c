/* Queries and comparisons as library code: exact percentiles, and failures that are returned. */
#include "runtime/base/sort.h"
#include "runtime/query/compare.h"
#include "runtime/query/reshape.h"
#include "runtime/query/widest.h"
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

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

/* ---- The widest stacks, in bounded memory ---- */

/* Spans with given times that nest at random, with a few common names and many rare ones. Their
 * ends often meet, and so do the edges of slices. */
static void record_random_spans(TimelineStream *stream, Interval time, uint64_t *seed) {
    uint64_t ends[8] = {time.to};
    size_t depth = 0;
    for (uint64_t now = time.from; now < time.to; now += test_random(seed, 3)) {
        while (ends[depth] <= now)
            depth--;
        if (depth + 1 == COUNT_OF(ends))
            continue;
        char name[2] = {(char)('a' + test_random(seed, 1 + test_random(seed, 12))), '\0'};
        uint64_t end = now + 1 + test_random(seed, 64U >> depth);
        ends[depth + 1] = LESSER(end, ends[depth]);
        timeline_emit(stream, &(TimelineEventSpec){
                                  .name = name, .timed = true, .start = now, .end = ends[++depth]});
    }
}

/* Blocks so large that each is sampled, in spans that nest at random. Half are freed much later. */
static void record_random_blocks(TimelineStream *stream, uint64_t *seed) {
    TimelinePool *pool = timeline_pool_create(stream, "Heap", 0);
    static const char blocks[600][16];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        TimelineEvent open[4];
        size_t depth = 1 + test_random(seed, COUNT_OF(open));
        for (size_t level = 0; level < depth; level++)
            open[level] = timeline_begin(
                stream, timeline_label((char[]){(char)('a' + test_random(seed, 6)), '\0'}));
        timeline_pool_allocate(pool, blocks[i], 1 << 28);
        while (depth != 0)
            timeline_end(open[--depth]);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i += 2)
        timeline_pool_free(pool, blocks[i], 1 << 28);
    timeline_pool_destroy(pool);
}

static const TimelineProfileNode *child_like(const TimelineProfileNode *parent,
                                             const TimelineProfileNode *like) {
    const TimelineProfileNode *child = parent ? parent->first_child : NULL;
    while (child && strcmp(child->name, like->name) != 0)
        child = child->next_sibling;
    return child;
}

static size_t readings_in_slices;

static void count_reading(const WidestQuery *query) {
    (void)query;
    readings_in_slices++;
}

/* Returns the weight of the widest stack that may be left out, as a share of the whole. */
static double check_widest(WidestQuery asked, const Model *const *models, size_t count) {
    Query query = {
        .range = asked.range, .of = asked.of, .wants_tree = true, .is_inverted = asked.is_inverted};
    Answer *whole = query_run(&query, models, count);
    asked.starts_again = count_reading;
    readings_in_slices = 0;
    TimelineProfile *widest = widest_find(&asked, models, count);
    ck_assert(whole && widest && widest->is_thinned && !whole->tree->is_thinned);
    ck_assert_uint_eq(readings_in_slices, 1);
    ck_assert_uint_le(widest->nodes.count - 1, asked.limit);

    const TimelineProfileNode *shown[16] = {timeline_profile_root(widest)};
    const TimelineProfileNode *node = timeline_profile_root(whole->tree);
    uint64_t whole_ns = tree_node_of(node)->weight_ns;
    ck_assert_uint_eq(tree_node_of(shown[0])->weight_ns, whole_ns);
    size_t matched = 0, wrong = 0, missing = 0;
    for (size_t depth = 0; (node = tree_next(node, &depth));) {
        const TimelineProfileNode *same = shown[depth] = child_like(shown[depth - 1], node);
        matched += same != NULL;
        missing += !same && tree_node_of(node)->weight_ns > widest->left_out_ns;
        wrong += same && (tree_node_of(same)->weight_ns != tree_node_of(node)->weight_ns ||
                          same->count != node->count || same->total_ns != node->total_ns ||
                          same->self_ns != node->self_ns || same->max_ns != node->max_ns);
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(missing, 0);
    ck_assert_uint_eq(matched, widest->nodes.count - 1);
    double share = (double)widest->left_out_ns / (double)whole_ns;
    timeline_profile_free(widest);
    answer_free(whole);
    return share;
}

TEST(the_widest_stacks_of_time_are_those_of_the_whole_tree) {
    TimelineTrace *traces[2];
    const Model *models[2];
    uint64_t seed = 7;
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        TimelineIsolate *isolate = timeline_isolate_create(
            "main", &(TimelineOptions){.capacity = 1 << 16, .streams = "API"});
        record_random_spans(timeline_stream(isolate, "API"), (Interval){1000 + 3000 * i, 12000},
                            &seed);
        models[i] = model_open(traces[i] = timeline_snapshot(isolate, NULL));
        timeline_isolate_release(isolate);
    }
    const TimeRange ranges[] = {{1000, 12000}, {3000, 9001}, ALL_TIME};
    for (size_t i = 0; i < 2 * COUNT_OF(ranges); i++) {
        WidestQuery query = {
            .range = ranges[i / 2], .is_inverted = i % 2, .limit = 100, .most_stacks = 300};
        ck_assert_double_lt(check_widest(query, models, COUNT_OF(models)), 0.05);
        query.limit = 100000;
        ck_assert_double_le(check_widest(query, models, COUNT_OF(models)),
                            1.0 / INVERTED_RESOLUTION);
    }
    ck_assert_ptr_null(
        widest_find(&(WidestQuery){.range = ALL_TIME, .limit = 9, .most_stacks = 3}, models, 1));
    test_assert_error_has("one moment has over 3 different stacks");
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        model_close((Model *)models[i]);
        timeline_trace_free(traces[i]);
    }
}

TEST(the_widest_stacks_of_memory_are_those_of_the_whole_tree) {
    TimelineIsolate *isolate = timeline_isolate_create(
        "main", &(TimelineOptions){.capacity = 1 << 16, .streams = "API,HeapSamples"});
    record_random_blocks(timeline_stream(isolate, "API"), &(uint64_t){3});
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    Model *model = model_open(trace);
    for (int i = 0; i < 4; i++) {
        WidestQuery query = {.range = model->extent,
                             .of = i < 2 ? QUANTITY_ALLOCATED : QUANTITY_LIVE,
                             .is_inverted = i % 2,
                             .limit = 40,
                             .most_stacks = 100};
        ck_assert_double_lt(check_widest(query, (const Model *[]){model}, 1), 0.1);
    }
    model_close(model);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
}

TEST(each_allocation_for_the_widest_stacks_may_fail) {
    ASSERT_OK(timeline_set_allocator(&test_allocator));
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "API"});
    record_random_spans(timeline_stream(isolate, "API"), (Interval){1000, 1030}, &(uint64_t){1});
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    Model *model = model_open(trace);
    for (int is_inverted = 0; is_inverted < 2; is_inverted++) {
        WidestQuery query = {
            .range = {1000, 1030}, .is_inverted = is_inverted, .limit = 1, .most_stacks = 16};
        TimelineProfile *widest = NULL;
        for (long quota = 0; !widest; quota++) {
            test_allocations_left = quota;
            widest = widest_find(&query, (const Model *[]){model}, 1);
            ck_assert_int_eq(widest != NULL, test_allocations_left >= 0);
        }
        ck_assert_uint_eq(widest->nodes.count, 2);
        timeline_profile_free(widest);
    }
    test_allocations_left = -1;
    model_close(model);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
    ASSERT_OK(timeline_set_allocator(NULL)); /* it fails if anything has leaked */
}
