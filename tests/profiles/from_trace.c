/* Trees that are built from recorded spans, and how they print. */
#include "runtime/query/print.h"
#include "tests/profiles/support.h"

#include <stdlib.h>
#include <string.h>

static TimelineIsolate *isolate;
static TimelineStream *api;

static void start(size_t capacity) {
    isolate = start_isolate(capacity);
    api = timeline_stream(isolate, "API");
}

static void finish(TimelineProfile *profile) {
    timeline_profile_free(profile);
    timeline_isolate_release(isolate);
}

TEST(any_order_of_spans_gives_one_tree) {
    static const struct {
        const char *name;
        uint64_t start, end;
    } spans[] = {{"a", 100, 200}, {"b", 100, 150}, {"c", 100, 110}, {"c", 140, 150},
                 {"b", 150, 200}, {"a", 200, 300}, {"d", 250, 250}, {"d", 300, 300}};
    size_t order[] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint64_t seed = 7;
    start(0);
    for (int round = 0; round < 300; round++) {
        timeline_clear(isolate);
        for (size_t i = 0; i < 8; i++) {
            size_t pick = i + test_random(&seed, (uint32_t)(8 - i));
            size_t span = order[pick];
            order[pick] = order[i];
            order[i] = span;
            add_span(api, NULL, spans[span].name, spans[span].start, spans[span].end);
        }
        TimelineProfile *profile = profile_of_rings(isolate);
        ASSERT_NODE(profile, "a", 2, 200, 100);
        ASSERT_NODE(profile, "a/b", 2, 100, 80);
        ASSERT_NODE(profile, "a/b/c", 2, 20, 20);
        ASSERT_NODE(profile, "a/d", 1, 0, 0);
        ASSERT_NODE(profile, "d", 1, 0, 0);
        timeline_profile_free(profile);
    }
    finish(NULL);
}

TEST(spans_on_a_named_lane_nest_only_where_they_fit) {
    start(0);
    add_span(api, NULL, "thread", 100, 1000);
    add_span(api, "GPU", "first", 200, 300);
    add_span(api, "GPU", "crossing", 250, 400);
    add_span(api, "GPU", "inside", 260, 270);
    add_span(api, "GPU", "later", 290, 350);
    for (uint64_t i = 0; i < 100; i++)
        add_span(api, "Requests", "request", 100 + i, 500 + i);
    TimelineProfile *profile = profile_of_rings(isolate);
    ASSERT_NODE(profile, "thread", 1, 900, 900);
    ASSERT_NODE(profile, "first", 1, 100, 90);
    ASSERT_NODE(profile, "crossing", 1, 150, 90);
    ASSERT_NODE(profile, "request", 100, 40000, 40000);
    finish(profile);
}

TEST(an_open_span_holds_its_children_but_is_not_counted) {
    start(0);
    TimelineEvent outer = timeline_begin_named(api, "outer");
    timeline_end(timeline_begin_named(api, "inner"));
    TimelineProfile *profile = profile_of_rings(isolate);
    uint64_t total_ns = timeline_profile_root(profile)->total_ns;
    uint64_t inner_ns = node_at(profile, "outer/inner")->total_ns;
    ck_assert_uint_gt(total_ns, inner_ns);
    ASSERT_NODE(profile, "outer", 0, total_ns, total_ns - inner_ns);
    timeline_end(outer);
    finish(profile);
}

TEST(the_deepest_spans_print_in_linear_space) {
    start((size_t)2 * TIMELINE_MAX_DEPTH);
    TimelineLabel name = timeline_label("f");
    TimelineEvent outermost = timeline_begin(api, name);
    for (int i = 1; i < TIMELINE_MAX_DEPTH; i++)
        timeline_begin(api, name);
    timeline_end(outermost);
    TimelineProfile *profile = profile_of_rings(isolate);
    char *text = printed(profile, "f");
    ck_assert(strstr(text, "(depth 262144) f") != NULL);
    ck_assert_uint_lt(strlen(text), (size_t)150 * TIMELINE_MAX_DEPTH);
    free(text);
    finish(profile);
}

static bool refuse(const char *bytes, size_t length, void *context) {
    (void)bytes, (void)length, (void)context;
    return false;
}

TEST(a_tree_prints_whole_or_from_a_name_down) {
    start(0);
    add_span(api, NULL, "cheap", 1000, 3000);
    add_span(api, NULL, "parse", 1000, 2000);
    add_span(api, NULL, "costly", 10000, 2510000);
    add_span(api, NULL, "parse", 20000, 24000);
    add_span(api, NULL, "\033[2J\n\xc2\x9b\xff\xe2\x80\xa8\xc3\xa9", 21000, 21500);
    TimelineProfile *profile = profile_of_rings(isolate);
    char *whole = printed(profile, NULL);
    char *part = printed(profile, "parse");
#define HARMLESS "\\x1b[2J\\x0a\\xc2\\x9b\\xff\\xe2\\x80\\xa8\xc3\xa9  [API]\n"
    ck_assert_str_eq(whole, "     count     total      self   longest  span\n"
                            "         1   2.50 ms   2.50 ms   2.50 ms  costly  [API]\n"
                            "         1   4.00 us   3.50 us   4.00 us    parse  [API]\n"
                            "         1    500 ns    500 ns    500 ns      " HARMLESS
                            "         1   2.00 us   1.00 us   2.00 us  cheap  [API]\n"
                            "         1   1.00 us   1.00 us   1.00 us    parse  [API]\n");
    ck_assert_str_eq(part, "     count     total      self   longest  span\n"
                           "         2   5.00 us   4.50 us   4.00 us  parse  [API]\n"
                           "         1    500 ns    500 ns    500 ns    " HARMLESS);
    ASSERT_FAILS(timeline_profile_print(profile, "prase", refuse, NULL), TIMELINE_ERROR_ARGUMENT,
                 "prase");
    ASSERT_FAILS(timeline_profile_print(profile, NULL, refuse, NULL), TIMELINE_ERROR_IO, "refused");
    free(whole);
    free(part);
    finish(profile);
}

TEST(durations_keep_three_digits) {
    static const struct {
        uint64_t nanoseconds;
        const char *text;
    } cases[] = {{0, "0 ns"},           {999, "999 ns"},        {1000, "1.00 us"},
                 {9995, "10.0 us"},     {999499, "999 us"},     {999500, "1.00 ms"},
                 {16666667, "16.7 ms"}, {1050000000, "1.05 s"}, {UINT64_MAX, "18446744074 s"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        DurationText shown = duration_text(cases[i].nanoseconds);
        ck_assert_str_eq(shown.text, cases[i].text);
    }
}

static bool discard(const char *bytes, size_t length, void *context) {
    return !refuse(bytes, length, context);
}

TEST(each_allocation_may_fail) {
    ASSERT_OK(timeline_set_allocator(&test_allocator));
    start(0);
    ASSERT_OK(timeline_profile_start(isolate, 0));
    timeline_end(TIMELINE_BEGIN(api, "live"));
    add_span(api, NULL, "b", 300, 400);
    add_span(api, NULL, "a", 100, 200);
    add_span(api, NULL, "c", 250, 260);
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    bool done = false;
    for (long quota = 0; !done; quota++) {
        test_allocations_left = quota;
        TimelineProfile *kept = timeline_profile_from_trace(trace);
        TimelineProfile *live = kept ? timeline_profile_read(isolate) : NULL;
        done = live && timeline_profile_merge(live, kept) == TIMELINE_OK &&
               timeline_profile_print(live, "live", discard, NULL) == TIMELINE_OK;
        ck_assert_int_eq(done, test_allocations_left >= 0);
        if (done)
            ck_assert_uint_eq(node_at(live, "live")->count, 2);
        else
            test_assert_error_has("out of memory");
        timeline_profile_free(kept);
        timeline_profile_free(live);
    }
    test_allocations_left = -1;
    timeline_trace_free(trace);
    finish(NULL);
    ASSERT_OK(timeline_set_allocator(NULL)); /* it fails if anything has leaked */
}
