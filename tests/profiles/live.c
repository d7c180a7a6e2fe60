/* The profile that an isolate keeps as it records. */
#include "runtime/base/hints.h"
#include "runtime/query/tree.h"
#include "tests/profiles/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS = 5000
};

static TimelineIsolate *start_profiled(size_t capacity, size_t max_paths) {
    TimelineIsolate *isolate = start_isolate(capacity);
    ASSERT_OK(timeline_profile_start(isolate, max_paths));
    return isolate;
}

static void *collect(void *isolate) {
    TimelineStream *gc = timeline_stream(isolate, "GC");
    for (int i = 0; i < ROUNDS; i++) {
        TIMELINE_SCOPE(gc, "Collect");
        for (int j = 0; j < 3; j++)
            timeline_end(TIMELINE_BEGIN(gc, "Mark"));
        TIMELINE_SCOPE(gc, "Sweep");
    }
    return NULL;
}

static void assert_collected(TimelineProfile *profile, uint64_t rounds) {
    const TimelineProfileNode *mark = node_at(profile, "Collect/Mark");
    const TimelineProfileNode *sweep = node_at(profile, "Collect/Sweep");
    const TimelineProfileNode *all = node_at(profile, "Collect");
    ck_assert_uint_eq(all->count, rounds);
    ck_assert_uint_eq(mark->count, 3 * rounds);
    ck_assert_uint_eq(sweep->count, rounds);
    ck_assert_uint_eq(all->total_ns, all->self_ns + mark->total_ns + sweep->total_ns);
    ck_assert_ptr_null(all->next_sibling);
}

static void finish(TimelineProfile *profile, TimelineIsolate *isolate) {
    timeline_profile_free(profile);
    timeline_isolate_release(isolate);
}

TEST(live_profile_is_exact_while_the_ring_wraps) {
    TimelineIsolate *isolate = start_profiled(256, 0);
    collect(isolate);
    TimelineProfile *kept = profile_of_rings(isolate);
    ck_assert_uint_lt(node_at(kept, "Collect")->count, ROUNDS / 10);
    timeline_profile_free(kept);
    TimelineProfile *live = timeline_profile_read(isolate);
    assert_collected(live, ROUNDS);
    ck_assert_str_eq(node_at(live, "Collect")->stream, "GC");
    ck_assert_str_eq(node_at(live, "Collect")->file, __FILE__);
    finish(live, isolate);
}

static void assert_same_as_rings(TimelineIsolate *isolate) {
    TimelineProfile *live = timeline_profile_read(isolate);
    TimelineProfile *kept = profile_of_rings(isolate);
    size_t depths[2] = {0, 0};
    const TimelineProfileNode *a = timeline_profile_root(live);
    const TimelineProfileNode *b = timeline_profile_root(kept);
    for (; a && b; a = tree_next(a, &depths[0]), b = tree_next(b, &depths[1])) {
        if (strcmp(a->name, b->name) != 0 || depths[0] != depths[1] || a->count != b->count ||
            a->total_ns != b->total_ns || a->self_ns != b->self_ns || a->max_ns != b->max_ns)
            ck_abort_msg("%s at depth %zu differs from %s:\n%.1500s\n%.1500s", a->name, depths[0],
                         b->name, printed(live, NULL), printed(kept, NULL));
    }
    ck_assert(!a && !b);
    timeline_profile_free(live);
    timeline_profile_free(kept);
}

TEST(live_profile_equals_the_tree_of_random_recorded_spans) {
    static const char *const names[] = {"a", "b", "c"};
    TimelineIsolate *isolate = start_profiled(1 << 16, 0);
    TimelineStream *streams[] = {timeline_stream(isolate, "GC"), timeline_stream(isolate, "API")};
    ASSERT_OK(timeline_stream_set_capacity(streams[0], 1 << 16)); /* a second run of slots */
    TimelineEvent open[6];
    uint32_t depth = 0;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        if (depth < 6 && (depth == 0 || test_random(&seed, 3) != 0)) {
            TimelineLabel name = timeline_label(names[test_random(&seed, 3)]);
            open[depth++] = timeline_begin(streams[test_random(&seed, 2)], name);
        } else {
            depth = test_random(&seed, depth); /* unwinds the spans inside it */
            timeline_end(open[depth]);
        }
    }
    if (depth != 0)
        timeline_end(open[0]);
    assert_same_as_rings(isolate);
    timeline_isolate_release(isolate);
}

/* Given times fall around, inside and across one another and the recorded spans. */
TEST(live_profile_nests_spans_with_given_times_as_a_trace_does) {
    static const char *const names[] = {"a", "b", "c"};
    for (uint64_t round = 1; round <= 40; round++) {
        TimelineIsolate *isolate = start_profiled(1 << 14, 0);
        TimelineStream *stream = timeline_stream(isolate, "API");
        TimelineEvent open[4];
        uint64_t times[300], seed = round;
        uint32_t depth = 0;
        for (uint32_t i = 0; i < 300; i++) {
            times[i] = timeline_now();
            const char *name = names[test_random(&seed, 3)];
            uint32_t choice = test_random(&seed, 5);
            uint32_t last = i - test_random(&seed, LESSER(i + 1, 6));
            uint32_t first = last - test_random(&seed, LESSER(last + 1, 12));
            if (choice < 2)
                add_span(stream, choice == 0 ? "lane" : NULL, name, times[first], times[last]);
            else if (depth < 4 && (depth == 0 || choice == 2))
                open[depth++] = timeline_begin(stream, timeline_label(name));
            else
                timeline_end(open[--depth]);
        }
        if (depth != 0)
            timeline_end(open[0]);
        assert_same_as_rings(isolate);
        timeline_isolate_release(isolate);
    }
}
END_TEST

static void *give_outer_span(void *isolate) {
    add_span(timeline_stream(isolate, "API"), "GPU", "Upload", 100, 220);
    return NULL;
}

TEST(spans_that_different_threads_give_nest_on_their_named_lane) {
    TimelineIsolate *isolate = start_profiled(0, 0);
    add_span(timeline_stream(isolate, "API"), "GPU", "Draw", 140, 180);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, give_outer_span, isolate), 0);
    pthread_join(thread, NULL);
    TimelineProfile *profile = timeline_profile_read(isolate);
    ASSERT_NODE(profile, "Upload", 1, 120, 80);
    ASSERT_NODE(profile, "Upload/Draw", 1, 40, 40);
    finish(profile, isolate);
}
END_TEST

TEST(a_span_that_hangs_shows_its_time_so_far) {
    TimelineIsolate *isolate = start_profiled(0, 0);
    TimelineEvent outer = TIMELINE_BEGIN(timeline_stream(isolate, "API"), "Outer");
    TIMELINE_BEGIN(timeline_stream(isolate, "API"), "Stuck");
    uint64_t since = timeline_now();
    while (timeline_now() - since < 1000000) {
    }
    TimelineProfile *profile = timeline_profile_read(isolate);
    const TimelineProfileNode *stuck = node_at(profile, "Outer/Stuck");
    ck_assert_uint_eq(stuck->count, 0);
    ck_assert_uint_ge(stuck->self_ns, 1000000);
    ck_assert_uint_eq(stuck->parent->total_ns, stuck->parent->self_ns + stuck->total_ns);
    timeline_end(outer);
    finish(profile, isolate);
}
END_TEST

TEST(pieces_of_a_suspended_span_count_once) {
    TimelineIsolate *isolate = start_profiled(0, 0);
    TimelineMark mark = timeline_mark(isolate);
    TimelineEvent task = TIMELINE_BEGIN(timeline_stream(isolate, "API"), "Task");
    for (int i = 0; i < 3; i++) {
        TimelineSuspension asleep = timeline_suspend(mark);
        mark = timeline_mark(isolate);
        timeline_resume(asleep);
    }
    timeline_end(task);
    assert_same_as_rings(isolate);
    TimelineProfile *profile = profile_of_rings(isolate);
    ck_assert_uint_eq(node_at(profile, "Task")->count, 1);
    ck_assert_uint_lt(node_at(profile, "Task")->total_ns, node_at(profile, "Task")->max_ns);
    finish(profile, isolate);
}

TEST(paths_past_the_cap_gather_in_one_node) {
    TimelineIsolate *isolate = start_profiled(0, 10);
    for (int i = 0; i < 100; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "f%d", i);
        timeline_end(timeline_begin(timeline_stream(isolate, "API"), timeline_label(name)));
    }
    TimelineProfile *profile = timeline_profile_read(isolate);
    ck_assert_uint_eq(node_at(profile, "f9")->count, 1);
    ck_assert_uint_eq(node_at(profile, "(overflow)")->count, 90);
    finish(profile, isolate);
}

TEST(reset_starts_again_from_nothing) {
    TimelineIsolate *isolate = start_profiled(256, 0);
    timeline_end(TIMELINE_BEGIN(timeline_stream(isolate, "API"), "Earlier"));
    collect(isolate);
    timeline_profile_reset(isolate);
    TimelineProfile *profile = timeline_profile_read(isolate);
    ck_assert_ptr_null(timeline_profile_root(profile)->first_child);
    timeline_profile_free(profile);
    collect(isolate);
    profile = timeline_profile_read(isolate);
    assert_collected(profile, ROUNDS);
    finish(profile, isolate);
}

TEST(threads_and_isolates_merge_by_path) {
    TimelineIsolate *isolates[] = {start_profiled(256, 0), start_profiled(256, 0)};
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, collect, isolates[i % 2]), 0);
    timeline_profile_free(timeline_profile_read(TIMELINE_ALL_ISOLATES)); /* as they record */
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    TimelineProfile *all = timeline_profile_read(TIMELINE_ALL_ISOLATES);
    TimelineProfile *first = timeline_profile_read(isolates[0]);
    TimelineProfile *second = timeline_profile_read(isolates[1]);
    assert_collected(all, 4 * ROUNDS);
    assert_collected(first, 2 * ROUNDS);
    ASSERT_OK(timeline_profile_merge(first, second));
    finish(second, isolates[1]);
    char *texts[] = {printed(all, NULL), printed(first, NULL)};
    ck_assert_str_eq(texts[0], texts[1]);
    ASSERT_OK(timeline_profile_merge(all, all));
    assert_collected(all, 8 * ROUNDS);
    free(texts[0]);
    free(texts[1]);
    timeline_profile_free(all);
    finish(first, isolates[0]);
}

TEST(misuse_is_an_error) {
    TimelineIsolate *isolate = start_isolate(0);
    ck_assert_ptr_null(timeline_profile_read(isolate));
    test_assert_error_has("no profile");
    ck_assert_ptr_null(timeline_profile_read(NULL));
    ck_assert_ptr_null(timeline_profile_from_trace(NULL));
    ck_assert_ptr_null(timeline_profile_root(NULL));
    ASSERT_FAILS(timeline_profile_merge(NULL, NULL), TIMELINE_ERROR_ARGUMENT, "NULL");
    ASSERT_FAILS(timeline_profile_print(NULL, NULL, NULL, NULL), TIMELINE_ERROR_ARGUMENT, "NULL");
    finish(NULL, isolate);
}
