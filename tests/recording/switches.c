/* Isolates' lives, and switching their streams. */
#include "tests/support/events.h"

#include "runtime/recorder/isolates/isolate.h"

#include <stdio.h>
#include <string.h>

enum {
    API = 1 << TIMELINE_STREAM_API,
    COMPILER = 1 << TIMELINE_STREAM_COMPILER,
    GC = 1 << TIMELINE_STREAM_GC,
    THE_FIVE = 31
};

TEST(lists_ignore_case_and_spaces_and_report_a_misspelling) {
    TimelineIsolate *isolate = timeline_isolate_create("main", NULL);
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 0);
    ASSERT_OK(timeline_set_streams(isolate, " gc ,COMPILER,"));
    ASSERT_FAILS(timeline_set_streams(isolate, "API,Compilr"), TIMELINE_ERROR_ARGUMENT, "Compilr");
    test_assert_error_has("Embedder");
    ck_assert_uint_eq(timeline_enabled_streams(isolate), GC | COMPILER);
    ASSERT_OK(timeline_set_streams(isolate, "None"));
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 0);
    ck_assert(!timeline_isolate_create("bad", &(TimelineOptions){.streams = "CG"}));
    test_assert_error_has("CG");
    timeline_isolate_release(isolate);
}

TEST(all_isolates_means_present_and_future_and_all_leaves_out_costly_streams) {
    TimelineIsolate *present = timeline_isolate_create("present", NULL);
    ASSERT_OK(timeline_set_streams(TIMELINE_ALL_ISOLATES, "GC"));
    TimelineIsolate *future =
        timeline_isolate_create("future", &(TimelineOptions){.streams = "API"});
    ck_assert_uint_eq(timeline_enabled_streams(present), GC);
    ck_assert_uint_eq(timeline_enabled_streams(future), GC | API);
    ck_assert_uint_eq(timeline_future_streams(), GC);

    ASSERT_OK(timeline_set_streams(present, "all"));
    ASSERT_OK(timeline_declare_stream("Calls", &(TimelineStreamOptions){.costly = true}));
    ck_assert(timeline_stream_enabled(timeline_stream(present, "IO")));
    ck_assert(!timeline_stream_enabled(timeline_stream(future, "io")));
    ck_assert_uint_eq(timeline_enabled_streams(TIMELINE_ALL_ISOLATES), THE_FIVE | 64);
    ASSERT_OK(timeline_set_streams(future, "all,calls"));
    ck_assert_uint_eq(timeline_enabled_streams(future), THE_FIVE | 32 | 64);
    ck_assert_ptr_eq(timeline_stream_isolate(timeline_stream(future, "Calls")), future);
    timeline_isolate_release(future);
    timeline_isolate_release(present);
}

TEST(a_null_isolate_is_harmless_and_never_means_all) {
    TimelineIsolate *real = isolate_with_capacity(0);
    TIMELINE_INSTANT(gc_of(real), "Kept");
    TimelineStream *off = timeline_stream(NULL, "GC");
    timeline_stream_set_enabled(off, true);
    ck_assert(!timeline_stream_enabled(off) && !timeline_stream_enabled(gc_of(NULL)));
    for (int round = 0; round < 2; round++)
        TIMELINE_ASYNC_END(off, 5);
    timeline_clear(NULL);
    timeline_profile_reset(NULL);
    timeline_unwind(timeline_mark(NULL));
    timeline_isolate_release(timeline_isolate_retain(NULL));
    ASSERT_FAILS(timeline_set_streams(NULL, "none"), TIMELINE_ERROR_ARGUMENT, "NULL");
    ASSERT_FAILS(timeline_isolate_shutdown(NULL), TIMELINE_ERROR_ARGUMENT, "one isolate");
    ck_assert(!timeline_snapshot(NULL, NULL));
    ck_assert(timeline_stream_enabled(gc_of(real)));
    assert_outline(TIMELINE_ALL_ISOLATES, "Kept");
    timeline_isolate_release(real);
}

TEST(calls_after_shutdown_do_nothing) {
    TimelineIsolate *isolate = isolate_with_capacity(0), *other = isolate_with_capacity(0);
    TimelineStream *gc = gc_of(isolate);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Read");
    TimelineEvent open = TIMELINE_BEGIN(gc, "Open");
    ASSERT_OK(timeline_isolate_shutdown(isolate));
    ASSERT_OK(timeline_isolate_shutdown(isolate));
    timeline_stream_set_enabled(gc, true);
    TIMELINE_INSTANT(gc, "Late");
    TIMELINE_ASYNC_END(gc, id);
    timeline_end(open);
    assert_outline(isolate, "Read Open...");
    for (int i = 0; i < 1000; i++)
        TIMELINE_INSTANT(gc_of(other), "Pushes the block out");
    assert_outline(isolate, "Read Open...");
    ck_assert(!timeline_isolate_borrow(timeline_isolate_id(isolate)));
    timeline_isolate_release(other);
    timeline_isolate_release(isolate);
}

TEST(a_released_isolates_events_never_reach_the_one_that_reuses_its_memory) {
    TimelineIsolate *first = isolate_with_capacity(0);
    if (!IS_MINIMAL)
        ASSERT_OK(timeline_profile_start(first, 0));
    TIMELINE_INSTANT(gc_of(first), "Staged");
    TimelineEvent open = TIMELINE_BEGIN(gc_of(first), "Open");
    timeline_isolate_release(first);
    TimelineIsolate *second = isolate_with_capacity(0);
    timeline_end(open);
    assert_outline(TIMELINE_ALL_ISOLATES, "");
    timeline_isolate_release(second);
}

static char changes[16];

static void note_change(TimelineObserver *self, TimelineChange change, TimelineIsolate *isolate) {
    (void)self;
    changes[strlen(changes)] = "SEW"[change];
    timeline_isolate_release(timeline_isolate_retain(isolate));
    if (change == TIMELINE_ISOLATE_ENDED)
        assert_outline(isolate, "Last");
}

TEST(observers_hear_of_changes_and_a_borrow_does_not_put_off_shutdown) {
    TimelineObserver observer = {.changed = note_change};
    timeline_observer_add(&observer);
    TimelineIsolate *isolate = timeline_isolate_create("main", NULL);
    uint32_t ids[2];
    ck_assert_uint_eq(timeline_isolate_ids(ids, 2), 1);
    TimelineIsolate *borrowed = timeline_isolate_borrow(ids[0]);
    timeline_stream_set_enabled(gc_of(isolate), true);
    TIMELINE_INSTANT(gc_of(isolate), "Last");
    timeline_isolate_release(isolate);
    ck_assert_str_eq(changes, "SWE");
    timeline_isolate_release(timeline_isolate_retain(borrowed));
    ck_assert_ptr_eq(isolate_find(ids[0]), borrowed);
    timeline_isolate_give_back(borrowed);
    timeline_observer_remove(&observer);
    timeline_isolate_release(timeline_isolate_create("unheard", NULL));
    ck_assert_str_eq(changes, "SWE");
}

static TimelineStatus declare_numbered(int number, size_t capacity) {
    char name[16];
    (void)snprintf(name, sizeof name, "S%d", number);
    return timeline_declare_stream(name, &(TimelineStreamOptions){.capacity = capacity});
}

TEST(what_is_past_a_limit_is_refused_by_name) {
    size_t too_large = (size_t)TIMELINE_MAX_CAPACITY * 10;
    ck_assert(!timeline_isolate_create("big", &(TimelineOptions){.capacity = too_large}));
    test_assert_error_has("capacity");
    ck_assert_uint_eq(timeline_capacity_bytes(too_large), 0);
    ck_assert_uint_ge(timeline_capacity_bytes(1000), 32000);

    char long_name[641] = "";
    memset(long_name, 'n', 640);
    const char *bad_names[] = {long_name, "", "a,b", "All", NULL};
    for (size_t i = 0; i < 5; i++)
        ASSERT_FAILS(timeline_declare_stream(bad_names[i], NULL), TIMELINE_ERROR_ARGUMENT, "name");
    for (int i = 0; i < 640; i++)
        REQUIRE((declare_numbered(i, 8) == TIMELINE_OK) == (i < 12));
    test_assert_error_has("12 streams");
    for (int i = 0; i < 640; i++)
        REQUIRE((declare_numbered(i, 0) == TIMELINE_OK) == (i < TIMELINE_MAX_STREAMS - 5));
    test_assert_error_has("64 streams");

    TimelineIsolate *isolate = timeline_isolate_create(long_name, NULL);
    ck_assert_ptr_nonnull(strstr(timeline_isolate_name(isolate), "n\xe2\x80\xa6"));
    if (!IS_MINIMAL)
        ASSERT_FAILS(timeline_profile_start(isolate, (size_t)10 << 24), TIMELINE_ERROR_LIMIT,
                     "paths");
    ck_assert(!timeline_pool_create(gc_of(isolate), "heap", (size_t)10 << 26));
    test_assert_error_has("allocations");
    timeline_isolate_release(isolate);
}
