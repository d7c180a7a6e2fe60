#include "tests/keep/events.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint64_t second = 1000000000, hour = 3600 * 1000000000ULL;

/* Slow means a minute, which no busy machine makes of a quick span. */
static TimelineTrigger *start(TimelineIsolate *isolate, TimelineTriggerOptions options) {
    options.stream = "gc";
    options.longer_than = 60 * second;
    options.format = TIMELINE_FORMAT_NATIVE;
    TimelineTrigger *trigger = timeline_trigger_start(isolate, "out", &options);
    ck_assert_msg(trigger, "%s", timeline_last_error());
    return trigger;
}

static void record_slow(TimelineStream *stream, const char *name) {
    uint64_t now = timeline_now();
    TIMELINE_SPAN(stream, now, now + 61 * second, "Slow", "name", name);
}

static size_t files_with(const char *text) {
    glob_t found;
    if (glob("out/*", 0, NULL, &found) != 0)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        TimelineTrace *trace = timeline_trace_read(found.gl_pathv[i]); /* it may just have gone */
        char *description = trace ? describe_trace(trace, false) : NULL;
        count += description && strstr(description, text);
        free(description);
        timeline_trace_free(trace);
    }
    globfree(&found);
    return count;
}

TEST(a_slow_span_writes_the_ring_as_json) {
    TimelineStream *gc = new_stream("a/b", 0);
    TimelineTrigger *trigger =
        timeline_trigger_start(timeline_stream_isolate(gc), "out/deep",
                               &(TimelineTriggerOptions){.stream = "GC", .longer_than = 2000000});
    TIMELINE_INSTANT(gc, "Before");
    TimelineEvent slow = TIMELINE_BEGIN(gc, "Slow");
    sleep_ms(5);
    timeline_end(slow);
    AWAIT(count_files("out/deep/trigger-a_b-*.json") == 1);
    size_t length;
    char *json = read_file(first_file("out/deep/*"), &length);
    ck_assert(strstr(json, "\"Before\"") && strstr(json, "\"Slow\""));
    free(json);
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert_uint_eq(count_files("out/deep/*"), 1);
    release_stream(gc);
}
END_TEST

TEST(quick_spans_other_streams_and_other_isolates_do_not_fire) {
    TimelineStream *gc = new_stream("main", 0), *other = new_stream("other", 0);
    TimelineIsolate *isolate = timeline_stream_isolate(gc);
    ASSERT_OK(timeline_set_streams(isolate, "all"));
    TimelineTrigger *trigger = start(isolate, (TimelineTriggerOptions){0});
    record_series(gc, 0, 0, 100);
    record_slow(timeline_stream(isolate, "API"), "elsewhere");
    record_slow(other, "elsewhere");
    release_stream(other);
    ASSERT_OK(timeline_trigger_stop(trigger));
    record_slow(gc, "too late");
    ck_assert_uint_eq(count_files("out/*"), 0);
    release_stream(gc);
}
END_TEST

TEST(a_storm_in_the_quiet_interval_becomes_one_later_file) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineTrigger *trigger =
        start(TIMELINE_ALL_ISOLATES, (TimelineTriggerOptions){.min_interval = hour});
    record_slow(gc, "first");
    AWAIT(count_files("out/*") == 1);
    for (int i = 0; i < 100; i++) {
        record_slow(gc, i == 99 ? "last" : "storm");
        sleep_ms(1);
    }
    ck_assert_uint_eq(count_files("out/*"), 1);
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert(count_files("out/*") == 2 && files_with("'last'") == 1);
    release_stream(gc);
}
END_TEST

TEST(a_slow_span_in_the_quiet_interval_outlasts_the_ring) {
    fail_allocation(-1);
    TimelineStream *gc = new_stream("main", 64);
    TimelineTrigger *trigger =
        start(timeline_stream_isolate(gc), (TimelineTriggerOptions){.min_interval = second / 2});
    uint64_t began = timeline_now();
    long idle = live_allocations();
    timeline_trigger_fire(trigger);
    AWAIT(count_files("out/*") == 1 && live_allocations() == idle + 1);
    record_slow(gc, "quiet");
    AWAIT(live_allocations() > idle + 3 || count_files("out/*") == 2); /* it is being copied */
    sleep_ms(200);
    record_series(gc, 0, 0, 1000);
    AWAIT(count_files("out/*") == 2);
    ck_assert_uint_ge(timeline_now() - began, second / 2);
    ck_assert_uint_eq(files_with("'quiet'"), 1);
    ASSERT_OK(timeline_trigger_stop(trigger));
    release_stream(gc);
}
END_TEST

TEST(an_isolate_that_ends_at_once_is_still_written) {
    for (size_t round = 1; round <= 100; round++) {
        TimelineTrigger *trigger = start(TIMELINE_ALL_ISOLATES, (TimelineTriggerOptions){0});
        TimelineStream *gc = new_stream("brief", 0);
        if (round % 2 == 0) {
            record_slow(gc, "last words");
        } else {
            TIMELINE_INSTANT(gc, "last words");
            timeline_trigger_fire(trigger);
        }
        usleep((unsigned)round);
        release_stream(gc);
        ASSERT_OK(timeline_trigger_stop(trigger));
        ck_assert(count_files("out/*") == 1 && files_with("'last words'") == 1);
        ck_assert_int_eq(unlink(first_file("out/*")), 0);
    }
}
END_TEST

TEST(slow_spans_of_two_isolates_are_both_written) {
    TimelineStream *one = new_stream("one", 0), *two = new_stream("two", 0);
    TimelineTrigger *trigger =
        start(TIMELINE_ALL_ISOLATES, (TimelineTriggerOptions){.min_interval = hour});
    record_slow(one, "of one");
    record_slow(two, "of two");
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert(files_with("'of one'") >= 1 && files_with("'of two'") == 1);
    release_stream(one);
    release_stream(two);
}
END_TEST

static void fire_six_times(TimelineTriggerOptions options) {
    TimelineStream *gc = new_stream("main", 0);
    options.min_interval = 1;
    TimelineTrigger *trigger = start(timeline_stream_isolate(gc), options);
    write_file("out/not-ours", "", 0);
    for (char name[] = "round 0"; name[6] < '6'; name[6]++) {
        timeline_clear(TIMELINE_ALL_ISOLATES);
        record_series(gc, 0, 0, 1000);
        record_slow(gc, name);
        AWAIT(files_with(name) != 0);
    }
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert(count_files("out/not-ours") == 1 && files_with("round 5") == 1);
    release_stream(gc);
}

TEST(past_its_files_a_trigger_deletes_its_oldest) {
    fire_six_times((TimelineTriggerOptions){.max_files = 3});
    ck_assert(count_files("out/trigger-*") == 3 && files_with("round 3") == 1);
}
END_TEST

TEST(past_its_bytes_too) {
    fire_six_times((TimelineTriggerOptions){.max_bytes = 250000});
    ck_assert_uint_eq(count_files("out/trigger-*"), 250000 / file_size(first_file("out/trig*")));
}
END_TEST

TEST(a_trigger_reports_what_it_could_not_write) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineTrigger *trigger =
        start(TIMELINE_ALL_ISOLATES, (TimelineTriggerOptions){.max_bytes = 10});
    timeline_trigger_fire(trigger);
    ASSERT_FAILS(timeline_trigger_stop(trigger), TIMELINE_ERROR_LIMIT, "max_bytes");
    trigger = start(TIMELINE_ALL_ISOLATES, (TimelineTriggerOptions){0});
    ck_assert_int_eq(rmdir("out"), 0);
    write_file("out", "", 0);
    timeline_trigger_fire(trigger);
    ASSERT_FAILS(timeline_trigger_stop(trigger), TIMELINE_ERROR_IO, "Not a directory");
    release_stream(gc);
}
END_TEST

static void assert_cannot_start(const char *directory, TimelineTriggerOptions options,
                                const char *words) {
    ck_assert_ptr_null(timeline_trigger_start(TIMELINE_ALL_ISOLATES, directory, &options));
    test_assert_error_has(words);
}

TEST(a_trigger_that_cannot_start_says_why) {
    write_file("file", "", 0);
    assert_cannot_start(NULL, (TimelineTriggerOptions){0}, "directory");
    assert_cannot_start("file/out", (TimelineTriggerOptions){0}, "Not a directory");
    assert_cannot_start("out", (TimelineTriggerOptions){.stream = "CG"}, "CG");
    assert_cannot_start("out", (TimelineTriggerOptions){.longer_than = 1}, "needs a stream");
    assert_cannot_start("out", (TimelineTriggerOptions){.format = 99}, "format");
    ck_assert_ptr_null(timeline_trigger_start(NULL, "out", NULL));
    ck_assert_uint_eq(count_files("out"), 0);
    timeline_trigger_fire(NULL);
    ASSERT_FAILS(timeline_trigger_stop(NULL), TIMELINE_ERROR_ARGUMENT, "NULL");
}
END_TEST

TEST(a_trigger_survives_each_allocation_failing) {
    fail_allocation(-1);
    TimelineStream *gc = new_stream("main", 0);
    long alive = live_allocations();
    size_t written = 0;
    bool failed = true;
    for (long index = 0; failed; index++) {
        fail_allocation(index);
        TimelineTrigger *trigger = timeline_trigger_start(timeline_stream_isolate(gc), "out", NULL);
        timeline_trigger_fire(trigger);
        if (trigger && timeline_trigger_stop(trigger) == TIMELINE_OK)
            written++;
        else
            test_assert_error_has("out of memory");
        failed = allocation_failed();
        ck_assert(count_files("out/*") == written && live_allocations() == alive);
    }
    ck_assert_uint_gt(written, 0);
    release_stream(gc);
}
END_TEST
