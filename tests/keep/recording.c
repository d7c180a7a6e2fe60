#include "tests/keep/events.h"
#include "tests/keep/sample.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Enough to fill the queue more than once. */
enum {
    FLOOD = 300000
};

static TimelineRecording *start(const char *path, TimelineRecordingOptions options) {
    TimelineRecording *recording = timeline_recording_start(TIMELINE_ALL_ISOLATES, path, &options);
    ck_assert_msg(recording, "%s", timeline_last_error());
    return recording;
}

static TimelineRecording *start_plain(const char *path) {
    return start(path, (TimelineRecordingOptions){0});
}

static void assert_whole(const char *path, uint64_t first, uint64_t count) {
    Census census = census_of_file(path);
    assert_series(&census.series[0], first, count);
    ck_assert(!census.was_cut && census.finished == count && census.dropped == 0);
}

TEST(a_recording_has_every_event_of_every_thread) {
    TimelineStream *gc = new_stream("main", 64);
    TimelineRecording *recording = start_plain("a.timeline");
    record_on_threads(gc, 4, FLOOD / 2);
    ASSERT_OK(timeline_recording_stop(recording));
    Census census = census_of_file("a.timeline");
    for (int i = 0; i < 4; i++)
        assert_series(&census.series[i], 0, FLOOD / 2);
    ck_assert(!census.was_cut && census.dropped == 0 && census.overwritten == 0);
    struct stat info;
    ck_assert(stat("a.timeline", &info) == 0 && (info.st_mode & 0777) == 0600);
    release_stream(gc);
}
END_TEST

TEST(a_recording_gives_the_same_events_as_a_snapshot) {
    TimelineRecording *recording = start_plain("a.timeline");
    TimelineIsolate *isolate = record_sample();
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *live = timeline_snapshot(isolate, NULL), *read = read_trace("a.timeline");
    char *expected = describe_trace(live, true), *found = describe_trace(read, true);
    ck_assert(strcmp(found, expected) == 0);
    free(expected);
    free(found);
    timeline_trace_free(live);
    timeline_trace_free(read);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_recording_has_its_own_isolate_from_its_start_to_its_stop) {
    TimelineStream *gc = new_stream("main", 0), *other = new_stream("other", 0);
    record_series(gc, 0, 0, 10);
    TimelineRecording *recording =
        timeline_recording_start(timeline_stream_isolate(gc), "a.timeline", NULL);
    record_series(gc, 0, 10, 5);
    record_series(other, 0, 0, 100);
    timeline_clear(TIMELINE_ALL_ISOLATES);
    TimelineRecording *second = start_plain("b.timeline");
    record_series(gc, 0, 15, 5);
    ASSERT_OK(timeline_recording_stop(recording));
    record_series(gc, 0, 20, 5);
    release_stream(gc);
    ASSERT_OK(timeline_recording_stop(second));
    assert_whole("a.timeline", 10, 10);
    assert_whole("b.timeline", 15, 10);
    release_stream(other);
}
END_TEST

TEST(a_recording_keeps_isolates_that_come_and_go) {
    TimelineRecording *recording = start_plain("a.timeline");
    for (uint64_t i = 0; i < 500; i++) {
        TimelineStream *gc = new_stream("brief", 16);
        record_series(gc, 0, i * 3, 3);
        release_stream(gc);
    }
    ASSERT_OK(timeline_recording_stop(recording));
    assert_whole("a.timeline", 0, 1500);
    TimelineTrace *trace = read_trace("a.timeline");
    for (size_t i = 0; i < 500; i++)
        ck_assert_str_eq(timeline_trace_isolate(trace, i)->name, "brief");
    timeline_trace_free(trace);
}
END_TEST

TEST(a_quiet_recording_is_current_and_does_not_grow) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording = start_plain("a.timeline");
    record_series(gc, 0, 0, 3);
    AWAIT(census_of_file("a.timeline").finished == 3);
    ck_assert(census_of_file("a.timeline").was_cut);
    uint64_t size = file_size("a.timeline");
    sleep_ms(200);
    ck_assert_uint_eq(file_size("a.timeline"), size);
    timeline_set_thread_name("renamed");
    record_numbered(gc, 0, 3);
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *trace = read_trace("a.timeline");
    char *text = describe_trace(trace, false);
    ck_assert(strstr(text, "thread='renamed'"));
    free(text);
    timeline_trace_free(trace);
    release_stream(gc);
}
END_TEST

/* ---- A slow disk, as a pipe. Its small buffer also makes every write short ---- */

static void *copy_pipe_late(void *argument) {
    int from = *(int *)argument, to = open("a.timeline", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    sleep_ms(200);
    char bytes[50000];
    for (ssize_t count; (count = read(from, bytes, sizeof bytes)) > 0;) {
        if (write(to, bytes, (size_t)count) != count)
            abort();
    }
    close(to);
    return NULL;
}

static TimelineRecording *start_into_pipe(bool drop_when_behind, int *reading_end) {
    int ends[2];
    ck_assert(pipe(ends) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
    ck_assert(dup2(ends[1], 99) == 99 && close(ends[1]) == 0);
    TimelineRecording *recording =
        start("/dev/fd/99", (TimelineRecordingOptions){.drop_when_behind = drop_when_behind});
    close(99);
    *reading_end = ends[0];
    return recording;
}

TEST(threads_wait_for_a_slow_disk) {
    TimelineStream *gc = new_stream("main", 0);
    int from;
    TimelineRecording *recording = start_into_pipe(false, &from);
    pthread_t copier;
    ck_assert_int_eq(pthread_create(&copier, NULL, copy_pipe_late, &from), 0);
    record_series(gc, 0, 0, FLOOD);
    ASSERT_OK(timeline_recording_stop(recording));
    pthread_join(copier, NULL);
    assert_whole("a.timeline", 0, FLOOD);
    release_stream(gc);
}
END_TEST

TEST(or_they_drop_and_count) {
    TimelineStream *gc = new_stream("main", 0);
    int from;
    TimelineRecording *recording = start_into_pipe(true, &from);
    record_on_threads(gc, 2, FLOOD);
    pthread_t copier;
    ck_assert_int_eq(pthread_create(&copier, NULL, copy_pipe_late, &from), 0);
    ASSERT_OK(timeline_recording_stop(recording));
    pthread_join(copier, NULL);
    Census census = census_of_file("a.timeline");
    ck_assert(census.dropped > 0 && !census.was_cut);
    ck_assert_uint_eq(census.kept + census.dropped, 2 * FLOOD);
    release_stream(gc);
}
END_TEST

TEST(a_closed_pipe_ends_the_recording_and_frees_its_threads) {
    TimelineStream *gc = new_stream("main", 0);
    int from;
    TimelineRecording *recording = start_into_pipe(false, &from);
    close(from);
    record_series(gc, 0, 0, FLOOD);
    ASSERT_FAILS(timeline_recording_stop(recording), TIMELINE_ERROR_IO, "Broken pipe");
    release_stream(gc);
}
END_TEST

/* ---- Failures ---- */

static void set_limit(uint8_t resource, rlim_t value) {
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(resource, &limit), 0);
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    ck_assert_int_eq(setrlimit(resource, &limit), 0);
}

TEST(a_full_disk_leaves_an_error_a_readable_file_and_a_running_host) {
    TimelineStream *gc = new_stream("main", 0);
    for (rlim_t limit = 1 << 20; limit < 4 << 20; limit += 1000003) {
        set_limit(RLIMIT_FSIZE, limit);
        TimelineRecording *recording = start_plain("a.timeline");
        ASSERT_OK(timeline_recording_status(recording));
        record_series(gc, 0, 0, FLOOD);
        AWAIT(timeline_recording_status(recording) != TIMELINE_OK);
        ASSERT_FAILS(timeline_recording_stop(recording), TIMELINE_ERROR_IO, "File too large");
        ck_assert_uint_eq(file_size("a.timeline"), limit);
        Census census = census_of_file("a.timeline");
        ck_assert(census.was_cut && census.finished > limit / 128);
        assert_series(&census.series[0], 0, census.finished);
    }
    release_stream(gc);
}
END_TEST

static void assert_cannot_start(const char *path, TimelineRecordingOptions options,
                                const char *words) {
    ck_assert_ptr_null(timeline_recording_start(TIMELINE_ALL_ISOLATES, path, &options));
    test_assert_error_has(words);
}

TEST(a_recording_that_cannot_start_says_why_and_leaves_no_file) {
    const TimelineRecordingOptions plain = {0}, rotating = {.rotate_bytes = 4096};
    assert_cannot_start(NULL, plain, "path");
    assert_cannot_start("missing/a.timeline", plain, "No such file");
    assert_cannot_start("missing/a.timeline", rotating, "No such file");
    assert_cannot_start("missing/a.json", plain, "No such file");
    assert_cannot_start(".", plain, "Is a directory");
    assert_cannot_start("/dev/full", plain, "No space left");
    assert_cannot_start("/dev/null", rotating, "cannot rotate");
    assert_cannot_start("a.timeline", (TimelineRecordingOptions){.keep_files = 2}, "rotate_bytes");
    assert_cannot_start("a.timeline", (TimelineRecordingOptions){.rotate_bytes = 9}, "4096");
    ck_assert_ptr_null(timeline_recording_start(NULL, "a.timeline", NULL));
    ASSERT_FAILS(timeline_recording_stop(NULL), TIMELINE_ERROR_ARGUMENT, "NULL");
    set_limit(RLIMIT_NOFILE, 0);
    TimelineRecording *starved = timeline_recording_start(TIMELINE_ALL_ISOLATES, "a.json", NULL);
    set_limit(RLIMIT_NOFILE, 1024);
    ck_assert_ptr_null(starved);
    test_assert_error_has(strerror(EMFILE));
    ck_assert_uint_eq(count_files("*"), 0);
}
END_TEST

TEST(a_file_is_replaced_only_once_its_recording_is_over) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording = start_plain("a.timeline");
    record_series(gc, 0, 0, 5);
    assert_cannot_start("a.timeline", (TimelineRecordingOptions){0}, "another recording");
    ASSERT_OK(timeline_recording_stop(recording));
    assert_whole("a.timeline", 0, 5);
    ASSERT_OK(timeline_recording_stop(start_plain("a.timeline")));
    assert_whole("a.timeline", 0, 0);
    release_stream(gc);
}
END_TEST

TEST(a_recording_survives_each_allocation_failing) {
    fail_allocation(-1);
    TimelineStream *gc = new_stream("main", 0);
    long alive = live_allocations();
    const TimelineRecordingOptions rotating = {.rotate_bytes = 8192, .keep_files = 2};
    for (int variant = 0; variant < 3; variant++) {
        bool failed = true;
        for (long index = 0; failed; index++) {
            fail_allocation(index);
            TimelineRecording *recording = timeline_recording_start(
                TIMELINE_ALL_ISOLATES, variant == 2 ? "a.json" : "a.timeline",
                variant == 1 ? &rotating : NULL);
            record_series(gc, 0, 0, 200);
            bool whole = recording && timeline_recording_stop(recording) == TIMELINE_OK;
            failed = allocation_failed();
            ck_assert(whole || failed);
            if (!whole)
                test_assert_error_has("out of memory");
            else if (variant == 0)
                assert_whole("a.timeline", 0, 200);
            ck_assert_int_eq(live_allocations(), alive);
        }
    }
    release_stream(gc);
}
END_TEST

static TimelineStream *allocator_stream;

static void *allocate_and_record(size_t size, void *context) {
    (void)context;
    for (int i = 0; i < 300 && allocator_stream; i++)
        TIMELINE_INSTANT(allocator_stream, "Allocating");
    return malloc(size);
}

TEST(an_allocator_that_records_does_not_wait_for_itself) {
    ASSERT_OK(
        timeline_set_allocator(&(TimelineAllocator){allocate_and_record, release_to_malloc, NULL}));
    TimelineStream *gc = new_stream("main", 0);
    allocator_stream = gc;
    int from;
    TimelineRecording *recording = start_into_pipe(false, &from);
    pthread_t copier;
    ck_assert_int_eq(pthread_create(&copier, NULL, copy_pipe_late, &from), 0);
    record_series(gc, 0, 0, FLOOD);
    ASSERT_OK(timeline_recording_stop(recording));
    pthread_join(copier, NULL);
    Census census = census_of_file("a.timeline");
    assert_series(&census.series[0], 0, FLOOD);
    allocator_stream = NULL;
    release_stream(gc);
}
END_TEST

/* ---- Rotation ---- */

/* Each file is read alone, in order of name. */
static Census census_of_series(const char *pattern, uint64_t rotate_bytes) {
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    Census census = {0};
    for (size_t i = 0; i < found.gl_pathc; i++) {
        census_add_file(&census, found.gl_pathv[i]);
        assert_no_gap(&census.series[0]);
        uint64_t size = file_size(found.gl_pathv[i]);
        ck_assert_uint_lt(size, rotate_bytes + rotate_bytes / 8);
        ck_assert(i + 1 == found.gl_pathc || size > rotate_bytes - 64);
    }
    ck_assert(!census.was_cut);
    globfree(&found);
    return census;
}

TEST(rotated_files_are_whole_alone_and_together) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording =
        start("run.timeline", (TimelineRecordingOptions){.rotate_bytes = 500000});
    ck_assert_int_eq(chdir(".."), 0);
    record_on_threads(gc, 2, 50000);
    ASSERT_OK(timeline_recording_stop(recording));
    ck_assert_uint_eq(count_files("run.*"), 0);
    Census census = census_of_series("*/run.0000[0-9][0-9].timeline", 500000);
    assert_series(&census.series[0], 0, 50000);
    assert_series(&census.series[1], 0, 50000);
    release_stream(gc);
}
END_TEST

TEST(rotation_keeps_the_last_files_and_never_those_of_another_run) {
    TimelineStream *gc = new_stream("main", 0);
    for (size_t keep = 1; keep <= 3; keep += 2) {
        write_file(keep == 1 ? "a.000041.timeline" : "b.000041.timeline", "older", 5);
        TimelineRecording *recording =
            start(keep == 1 ? "a.timeline" : "b.timeline",
                  (TimelineRecordingOptions){.rotate_bytes = 16384, .keep_files = keep});
        record_series(gc, 0, 0, 5000);
        ASSERT_OK(timeline_recording_stop(recording));
        const char *pattern = keep == 1 ? "a.*" : "b.*";
        ck_assert_uint_eq(count_files(pattern), keep + 1);
        ck_assert(file_size(first_file(pattern)) == 5 && unlink(first_file(pattern)) == 0);
        ck_assert_uint_eq(census_of_series(pattern, 16384).series[0].last, 4999);
    }
    release_stream(gc);
}
END_TEST

TEST(a_trickle_of_events_rotates_at_the_same_size) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording =
        start("a.timeline", (TimelineRecordingOptions){.rotate_bytes = 4096});
    while (count_files("*") < 2) {
        TIMELINE_INSTANT(gc, "Rare");
        sleep_ms(50);
    }
    ASSERT_OK(timeline_recording_stop(recording));
    ck_assert_uint_lt(file_size("a.000001.timeline"), 4096 + 512);
    release_stream(gc);
}
END_TEST

TEST(rotation_goes_on_when_names_alone_fill_a_file) {
    TimelineStream *gc = new_stream("main", 0);
    for (unsigned i = 0; i < 1000; i++)
        timeline_label_at(&(TimelineSource){.name = "Unused", .line = i});
    TimelineRecording *recording =
        start("a.timeline", (TimelineRecordingOptions){.rotate_bytes = 4096});
    record_series(gc, 0, 0, 200);
    ASSERT_OK(timeline_recording_stop(recording));
    ck_assert_uint_le(count_files("*"), 12);
    ck_assert_uint_gt(census_of_file("a.000002.timeline").finished, 15);
    release_stream(gc);
}
END_TEST

/* ---- Other formats ---- */

static size_t count_numbered_in_json(const char *path) {
    json_t *root = json_load_file(path, 0, NULL), *event;
    ck_assert_msg(root, "%s is not JSON", path);
    size_t index, count = 0;
    json_array_foreach(json_object_get(root, "traceEvents"), index, event) {
        const char *name = json_string_value(json_object_get(event, "name"));
        count += name && strcmp(name, "Numbered") == 0;
    }
    json_decref(root);
    return count;
}

TEST(the_extension_picks_the_format) {
    TimelineStream *gc = new_stream("main", 16);
    TimelineRecording *recordings[] = {
        start_plain("a.json"), start_plain("b.json.gz"), start_plain("c.pftrace"), start_plain("d"),
        start("e.json", (TimelineRecordingOptions){.rotate_bytes = 8192})};
    record_series(gc, 0, 0, 300);
    AWAIT(census_of_file(first_file("a.json*.timeline")).finished == 300);
    for (size_t i = 0; i < 5; i++)
        ASSERT_OK(timeline_recording_stop(recordings[i]));
    size_t parts = count_files("e.*.json"), in_parts = 0;
    ck_assert(parts > 1 && count_files("*") == 4 + parts);
    ck_assert_uint_eq(count_numbered_in_json("a.json"), 300);
    for (; parts != 0; parts--) {
        in_parts += count_numbered_in_json(first_file("e.*.json"));
        ck_assert_int_eq(unlink(first_file("e.*.json")), 0);
    }
    ck_assert_uint_eq(in_parts, 300);
    assert_whole("d", 0, 300);
    size_t length;
    char *gzip = read_file("b.json.gz", &length), *protobuf = read_file("c.pftrace", &length);
    ck_assert(gzip[0] == 0x1f && protobuf[0] == 0x0a);
    free(gzip);
    free(protobuf);
    release_stream(gc);
}
END_TEST

TEST(a_second_recording_of_one_name_is_refused_in_any_format_and_when_rotating) {
    static const char *const paths[] = {"a.timeline", "a.json", "a.json.gz", "a.pftrace", "a"};
    for (uint64_t rotate_bytes = 0; rotate_bytes <= 4096; rotate_bytes += 4096) {
        TimelineRecordingOptions options = {.rotate_bytes = rotate_bytes};
        TimelineRecording *recordings[5];
        for (size_t i = 0; i < 5; i++)
            recordings[i] = start(paths[i], options);
        for (size_t i = 0; i < 5; i++) {
            assert_cannot_start(paths[i], options, "another recording");
            ASSERT_OK(timeline_recording_stop(recordings[i]));
        }
    }
    ck_assert_uint_eq(count_files("*"), 10);
}
END_TEST

TEST(what_a_killed_run_left_unconverted_is_never_replaced) {
    write_file("a.json.1.timeline", "older", 5);
    write_file("b.000007.json.1.timeline", "older", 5);
    TimelineRecording *recording = start_plain("a.json");
    assert_cannot_start("a.json", (TimelineRecordingOptions){0}, "another recording");
    ASSERT_OK(timeline_recording_stop(recording));
    ASSERT_OK(
        timeline_recording_stop(start("b.json", (TimelineRecordingOptions){.rotate_bytes = 4096})));
    ck_assert_uint_eq(file_size("a.json.1.timeline") + file_size("b.000007.json.1.timeline"), 10);
    ck_assert_uint_eq(count_files("b.000008.json"), 1);
    ck_assert_uint_eq(count_files("*"), 4);
}
END_TEST

TEST(a_failed_conversion_leaves_the_native_file_and_names_it) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording = start_plain("a.json");
    record_series(gc, 0, 0, 10);
    ck_assert_int_eq(mkdir("a.json", 0700), 0);
    ASSERT_FAILS(timeline_recording_stop(recording), TIMELINE_ERROR_IO, first_file("*.timeline"));
    assert_whole(first_file("*.timeline"), 0, 10);
    release_stream(gc);
}
END_TEST

/* ---- Exit and fork ---- */

static TimelineStream *stream_at_exit;

static void record_at_exit(void) {
    record_series(stream_at_exit, 0, 5, 5);
}

TEST(a_normal_exit_finishes_a_recording_after_the_exit_handlers) {
    pid_t child = fork();
    if (child == 0) {
        stream_at_exit = new_stream("main", 0);
        if (atexit(record_at_exit) != 0)
            abort();
        start_plain("a.timeline");
        record_series(stream_at_exit, 0, 0, 5);
        exit(0);
    }
    ck_assert_int_eq(wait_for(child), 0);
    assert_whole("a.timeline", 0, 10);
}
END_TEST

TEST(a_forked_child_leaves_its_parents_handles_alone) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineRecording *recording = start_plain("parent.timeline");
    TimelineTrigger *trigger = timeline_trigger_start(TIMELINE_ALL_ISOLATES, "fired", NULL);
    Census received = {0};
    TimelineSink *sink = timeline_sink_start(TIMELINE_ALL_ISOLATES, census_add_record, &received);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    record_series(gc, 0, 0, 10);
    pid_t child = fork();
    if (child == 0) {
        record_series(gc, 1, 0, FLOOD);
        timeline_trigger_fire(trigger);
        timeline_feed_close(feed);
        _exit(timeline_recording_stop(recording) != TIMELINE_OK ||
              timeline_trigger_stop(trigger) != TIMELINE_OK || timeline_sink_stop(sink) != 0);
    }
    ck_assert_int_eq(wait_for(child), 0);
    record_series(gc, 0, 10, 10);
    ASSERT_OK(timeline_recording_stop(recording));
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert(timeline_sink_stop(sink) == 0 && received.finished == 20);
    timeline_feed_close(feed);
    assert_whole("parent.timeline", 0, 20);
    ck_assert_uint_eq(count_files("fired/*"), 0);
    release_stream(gc);
}
END_TEST
