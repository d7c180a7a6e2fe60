#include "tests/keep/events.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int served_port = -1;

static TimelineStatus serve(uint16_t port) {
    served_port = port;
    return port == 1 ? timeline_fail(TIMELINE_ERROR_IO, "the port is taken") : TIMELINE_OK;
}

static uint64_t capacity_of_new_isolate(void) {
    TimelineStream *gc = new_stream("measured", 0);
    TIMELINE_INSTANT(gc, "One");
    TimelineTrace *trace = timeline_snapshot(timeline_stream_isolate(gc), NULL);
    uint64_t capacity = timeline_trace_isolate(trace, 0)->capacity;
    timeline_trace_free(trace);
    release_stream(gc);
    return capacity;
}

TEST_IF(SYSTEM_HAS_CRASH_FILES, every_variable_takes_effect) {
    setenv("TIMELINE_STREAMS", "compiler", 1);
    setenv("TIMELINE_CAPACITY", "64k", 1);
    setenv("TIMELINE_DIR", "traces", 1);
    setenv("TIMELINE_SERVICE", "8181", 1);
    setenv("TIMELINE_OUT", "a.timeline", 1);
    setenv("TIMELINE_CRASH_DIR", "crashes", 1);
    setenv("TIMELINE_TRIGGER", "gc:1ms", 1);
    ASSERT_OK(timeline_configure_from_environment(serve));
    TimelineIsolate *isolate = timeline_isolate_create("main", NULL);
    ck_assert_uint_eq(timeline_enabled_streams(isolate),
                      1 << TIMELINE_STREAM_COMPILER | 1 << TIMELINE_STREAM_GC);
    TimelineEvent slow = TIMELINE_BEGIN(timeline_stream(isolate, "GC"), "Slow");
    sleep_ms(3);
    timeline_end(slow);
    ASSERT_OK(timeline_configure_from_environment(serve)); /* changes nothing */
    timeline_isolate_release(isolate);
    ASSERT_OK(timeline_configure_finish());
    ASSERT_OK(timeline_configure_finish());
    ck_assert_int_eq(served_port, 8181);
    ck_assert_uint_eq(census_of_file("a.timeline").finished, 1);
    ck_assert_uint_eq(count_files("traces/main-*.json"), 1);
    ck_assert_uint_eq(count_files("traces/trigger-main-*.json"), 1);
    ck_assert_uint_eq(count_files("crashes/*"), 1);
    ck_assert_uint_eq(capacity_of_new_isolate(), 65536);
}
END_TEST

TEST(given_text_comes_before_the_environment_which_is_read_only_on_request) {
    setenv("TIMELINE_CAPACITY", "bad", 1);
    setenv("TIMELINE_OUT", "a.timeline", 1);
    setenv("TIMELINE_SERVICE", "", 1);
    ASSERT_OK(timeline_configure(NULL));
    ASSERT_OK(timeline_configure(&(TimelineSettings){0}));
    ASSERT_OK(timeline_configure(
        &(TimelineSettings){.capacity = "1.5M", .out = "", .use_environment = true}));
    ck_assert_uint_eq(capacity_of_new_isolate(), 3 << 19);
    ck_assert_uint_eq(count_files("*"), 0);
    ASSERT_FAILS(timeline_configure(&(TimelineSettings){.capacity = "x"}), TIMELINE_ERROR_ARGUMENT,
                 "capacity: \"x\"");
}
END_TEST

TEST(a_bad_value_names_its_variable_and_nothing_is_applied) {
    static const char *const cases[][3] = {{"TIMELINE_STREAMS", "GC,Compielr", "Compielr"},
                                           {"TIMELINE_CAPACITY", "0", "from 1 to"},
                                           {"TIMELINE_CAPACITY", "-1", "\"-1\""},
                                           {"TIMELINE_CAPACITY", "1.5", "slots"},
                                           {"TIMELINE_CAPACITY", "8,192", "slots"},
                                           {"TIMELINE_CAPACITY", "12kB", "slots"},
                                           {"TIMELINE_CAPACITY", "18446744073709551617", "slots"},
                                           {"TIMELINE_SERVICE", "65536", "port"},
                                           {"TIMELINE_WHEN_BEHIND", "block", "wait nor drop"},
                                           {"TIMELINE_SERVICE", "yes", "port"},
                                           {"TIMELINE_TRIGGER", "GC", "STREAM:DURATION"},
                                           {"TIMELINE_TRIGGER", "GC:20", "units"},
                                           {"TIMELINE_TRIGGER", ":20ms", "no stream"},
                                           {"TIMELINE_TRIGGER", "CG:20ms", "\"CG\""}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        setenv("TIMELINE_STREAMS", "GC", 1);
        setenv("TIMELINE_OUT", "a.timeline", 1);
        setenv("TIMELINE_CRASH_DIR", "crashes", 1);
        setenv(cases[i][0], cases[i][1], 1);
        ASSERT_FAILS(timeline_configure_from_environment(serve), TIMELINE_ERROR_ARGUMENT,
                     cases[i][0]);
        test_assert_error_has(cases[i][2]);
        unsetenv(cases[i][0]);
    }
    ck_assert(count_files("*") == 0 && served_port == -1);
    ck_assert_uint_eq(timeline_enabled_streams(TIMELINE_ALL_ISOLATES), 0);
}
END_TEST

TEST_IF(SYSTEM_HAS_CRASH_FILES, what_the_os_refuses_names_its_variable_and_replaces_no_file) {
    write_file("file", "older", 5);
    static const char *const cases[][2] = {{"TIMELINE_SERVICE", "1"},
                                           {"TIMELINE_CRASH_DIR", "file/crashes"},
                                           {"TIMELINE_OUT", "file/a.timeline"}};
    for (size_t i = 0; i < 3; i++) {
        setenv("TIMELINE_OUT", "file", 1);
        setenv(cases[i][0], cases[i][1], 1);
        ASSERT_FAILS(timeline_configure_from_environment(serve), TIMELINE_ERROR_IO, cases[i][0]);
        unsetenv(cases[i][0]);
    }
    ck_assert_uint_eq(file_size("file"), 5);
    setenv("TIMELINE_SERVICE", "0", 1);
    ASSERT_FAILS(timeline_configure_from_environment(NULL), TIMELINE_ERROR_ARGUMENT,
                 "TIMELINE_SERVICE");
}
END_TEST

TEST(a_new_out_finishes_the_old_one) {
    TimelineStream *gc = new_stream("main", 0);
    ASSERT_OK(timeline_configure(&(TimelineSettings){.out = "a.timeline"}));
    record_series(gc, 0, 0, 2);
    ASSERT_OK(timeline_configure(&(TimelineSettings){.out = "b.timeline"}));
    record_series(gc, 0, 2, 3);
    ASSERT_OK(timeline_configure_finish());
    Census census = census_of_file("a.timeline");
    ck_assert(census.finished == 2 && !census.was_cut);
    ck_assert_uint_eq(census_of_file("b.timeline").finished, 3);
    release_stream(gc);
}
END_TEST

TEST(settings_keep_their_released_layout) {
    typedef struct Released {
        const char *streams, *capacity, *dir, *service, *out, *crash_dir, *trigger;
        bool use_environment;
        TimelineServeFn serve;
        uint64_t reserved[8];
    } Released;
    ck_assert_uint_eq(sizeof(TimelineSettings), sizeof(Released));
    ck_assert_uint_eq(offsetof(TimelineSettings, reserved), offsetof(Released, reserved));
}
END_TEST

TEST(a_forked_child_with_no_thread_goes_on_recording) {
    ASSERT_OK(timeline_configure(&(TimelineSettings){.out = "a.timeline"}));
    TimelineStream *gc = new_stream("main", 0);
    record_series(gc, 0, 0, 10);
    pid_t child = fork();
    if (child == 0) {
        record_series(gc, 0, 10, 200000);
        _exit(timeline_configure_finish() != TIMELINE_OK);
    }
    ck_assert_int_eq(wait_for(child), 0);
    ASSERT_OK(timeline_configure_finish());
    ck_assert_uint_eq(count_files("*"), 2);
    Census census = census_of_file(first_file("a-*"));
    assert_series(&census.series[0], 10, 200000);
    ck_assert(!census.was_cut && census_of_file("a.timeline").finished == 10);
    release_stream(gc);
}
END_TEST

TEST(settings_survive_each_allocation_failing) {
    const TimelineSettings settings = {.out = "a.timeline", .trigger = "GC:1s", .streams = "all"};
    bool failed = true;
    for (long index = 0; failed; index++) {
        fail_allocation(index);
        TimelineStatus status = timeline_configure(&settings);
        failed = allocation_failed();
        if (status != TIMELINE_OK)
            ASSERT_FAILS(status, TIMELINE_ERROR_MEMORY, "out of memory");
        timeline_configure_finish();
        ck_assert_int_eq(live_allocations(), 0);
    }
}
END_TEST

TEST(durations_are_read_exactly) {
    static const struct {
        const char *text;
        uint64_t nanoseconds;
    } good[] = {{"0", 0},
                {"7ns", 7},
                {"2us", 2000},
                {"2\xc2\xb5s", 2000},
                {" 20 ms ", 20000000},
                {"1.5s", 1500000000},
                {".25ms", 250000},
                {"0.1m", 6000000000},
                {"1.000000001s", 1000000001},
                {"0.333333333333333333333334h", 1200000000000}};
    static const char *const bad[] = {NULL,   "",    "20",    "ms",    ".s",   "-1s", "1e3s",
                                      "1,5s", "1.s", "1.5ns", "1s 2s", "nans", "1M",  "1.2.3s"};
    uint64_t nanoseconds;
    for (size_t i = 0; i < sizeof good / sizeof good[0]; i++) {
        ASSERT_OK(timeline_parse_duration(good[i].text, &nanoseconds));
        ck_assert_uint_eq(nanoseconds, good[i].nanoseconds);
    }
    for (size_t i = 0; i < sizeof bad / sizeof bad[0]; i++)
        ASSERT_FAILS(timeline_parse_duration(bad[i], &nanoseconds), TIMELINE_ERROR_ARGUMENT,
                     "not a duration");
    ASSERT_FAILS(timeline_parse_duration("9999999h", &nanoseconds), TIMELINE_ERROR_ARGUMENT,
                 "too long");
}
END_TEST
