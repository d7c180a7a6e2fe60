/* Files, as every system must write them. tests/platforms runs these on Windows and WASI too. */
#include "tests/support/events.h"

#include "runtime/base/heap.h"
#include "runtime/platform/file.h"

#include <jansson.h>
#include <stdio.h>

#define NOT_ASCII                                                                                  \
    "\xc3\xa9\xe6\x97\xa5\xf0\x9f\x98\x80" /* characters of two, three and four bytes */

static TimelineIsolate *isolate_with_event(const char *directory) {
    TimelineIsolate *isolate = timeline_isolate_create(
        "vm " NOT_ASCII, &(TimelineOptions){.streams = "GC", .directory = directory});
    ck_assert_msg(isolate, "%s", timeline_last_error());
    TIMELINE_INSTANT(gc_of(isolate), "Event", "text", NOT_ASCII "\n", "real", 1e-7);
    return isolate;
}

static void assert_holds_event(const char *path) {
    char text[16 << 10];
    FileStatus file;
    ck_assert_msg(fs_status(path, &file) == 0, "there is no %s", path);
    int fd = fs_open(path, OPEN_TO_READ);
    ck_assert(file.size < sizeof text && fs_read_at(fd, text, (size_t)file.size, 0));
    ck_assert_int_eq(fs_close(fd), 0);
    ck_assert_ptr_null(memchr(text, '\r', (size_t)file.size));
    json_t *dump = json_loadb(text, (size_t)file.size, 0, NULL), *event;
    size_t index, found = 0;
    json_array_foreach(json_object_get(dump, "traceEvents"), index, event) {
        const json_t *args = json_object_get(event, "args");
        if (strcmp(json_string_value(json_object_get(event, "name")), "Event") != 0)
            continue;
        found++;
        ck_assert_str_eq(json_string_value(json_object_get(args, "text")), NOT_ASCII "\n");
        ck_assert(json_real_value(json_object_get(args, "real")) == 1e-7);
    }
    ck_assert_uint_eq(found, 1);
    json_decref(dump);
}

static void count_unless_dots(const char *name, void *count) {
    *(size_t *)count += strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static size_t entries_in(const char *directory) {
    size_t count = 0;
    ck_assert_int_eq(fs_list(directory, count_unless_dots, &count), 0);
    return count;
}

TEST(a_dump_replaces_a_file_whole_and_leaves_nothing_else) {
    TimelineIsolate *isolate = isolate_with_event(NULL);
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(timeline_write(isolate, NOT_ASCII ".json"));
        assert_holds_event(NOT_ASCII ".json");
        ck_assert_uint_eq(entries_in("."), 1);
    }
    timeline_isolate_release(isolate);
}

TEST(shutdown_files_get_new_names_in_a_long_new_directory) {
    char directory[512], *end = stpcpy(directory, NOT_ASCII);
    for (int depth = 0; depth < 10; depth++)
        end = stpcpy(end, "/past the 260 characters of Windows");
    for (size_t count = 1; count <= 2; count++) {
        TimelineIsolate *isolate = isolate_with_event(directory);
        ASSERT_OK(timeline_isolate_shutdown(isolate));
        const char *path = timeline_isolate_file(isolate);
        ck_assert(fs_is_absolute(path) && strstr(path, directory) &&
                  strstr(path, "/vm_" NOT_ASCII));
        assert_holds_event(path);
        ck_assert_uint_eq(entries_in(directory), count);
        timeline_isolate_release(isolate);
    }
}

TEST_IF(SYSTEM_WINDOWS, a_path_may_have_backslashes_and_a_drive_or_name_a_device) {
    TimelineIsolate *isolate = isolate_with_event("a\\b\\..\\c");
    ASSERT_OK(timeline_isolate_shutdown(isolate));
    ck_assert_uint_eq(entries_in("a/c"), 1);
    char *path = file_absolute_path("a/c/whole.json");
    for (char *slash = path; (slash = strchr(slash, '/'));)
        *slash = '\\';
    ck_assert_int_eq(path[1], ':');
    ASSERT_OK(timeline_write(isolate, path));
    assert_holds_event("a/c/whole.json");
    ASSERT_OK(timeline_write(isolate, "NUL"));
    ASSERT_FAILS(timeline_write(isolate, "not UTF-8 \xff.json"), TIMELINE_ERROR_IO, "cannot write");
    ck_assert_uint_eq(entries_in("."), 1);
    heap_free(path);
    timeline_isolate_release(isolate);
}

TEST(a_descriptor_of_the_hosts_gets_the_same_bytes_and_stays_open) {
    TimelineIsolate *isolate = isolate_with_event(NULL);
    FILE *file = fopen("text.json", "w");
    ASSERT_OK(timeline_write_fd(isolate, fileno(file), &(TimelineWriteOptions){.pretty = true}));
    ck_assert_int_eq(fclose(file), 0);
    assert_holds_event("text.json");
    ASSERT_FAILS(timeline_write_fd(isolate, -1, NULL), TIMELINE_ERROR_IO, "descriptor");
    timeline_isolate_release(isolate);
}

TEST(a_place_that_cannot_be_written_is_an_error_that_says_why) {
    TimelineIsolate *isolate = isolate_with_event("taken.json");
    ASSERT_FAILS(timeline_write(isolate, "missing/a.json"), TIMELINE_ERROR_IO, "No such file");
    ck_assert_int_eq(fs_make_directory("folder.json"), 0);
    ASSERT_FAILS(timeline_write(isolate, "folder.json"), TIMELINE_ERROR_IO, "Is a directory");
    ASSERT_OK(timeline_write(isolate, "taken.json"));
    ASSERT_FAILS(timeline_isolate_shutdown(isolate), TIMELINE_ERROR_IO, "Not a directory");
    assert_holds_event("taken.json");
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, a_recording_has_every_event_and_no_rival) {
    enum {
        EVENTS = 300000 /* more than its queue holds */
    };
    static const char *const paths[] = {NOT_ASCII ".timeline", "converted.json.gz"};
    for (size_t i = 0; i < 2; i++) {
        TimelineIsolate *isolate = isolate_with_capacity(100);
        TimelineRecording *recording = timeline_recording_start(isolate, paths[i], NULL);
        ck_assert_msg(recording, "%s", timeline_last_error());
        ck_assert_ptr_null(timeline_recording_start(isolate, paths[i], NULL));
        test_assert_error_has("another recording is writing");
        for (int event = 0; event < (i == 0 ? EVENTS : 10); event++)
            TIMELINE_COUNTER(gc_of(isolate), "Count", event);
        ASSERT_OK(timeline_recording_stop(recording));
        timeline_isolate_release(isolate);
    }
    ck_assert_uint_eq(entries_in("."), 2);
    TimelineTrace *trace = timeline_trace_read(paths[0]);
    ck_assert(trace && !timeline_trace_was_cut(trace));
    ck_assert_uint_eq(timeline_trace_isolate(trace, 0)->kept, EVENTS);
    timeline_trace_free(trace);
}

TEST_IF(!IS_MINIMAL, a_rotation_goes_on_from_the_last_number) {
    TimelineIsolate *isolate = isolate_with_capacity(100);
    for (int round = 0; round < 2; round++) {
        TimelineRecording *recording = timeline_recording_start(
            isolate, "run.timeline", &(TimelineRecordingOptions){.rotate_bytes = 1 << 20});
        ck_assert_msg(recording, "%s", timeline_last_error());
        ASSERT_OK(timeline_recording_stop(recording));
    }
    ck_assert(fs_name_is_taken("run.000001.timeline") && fs_name_is_taken("run.000002.timeline"));
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, a_trigger_writes_a_file) {
    TimelineIsolate *isolate = isolate_with_event(NULL);
    TimelineTrigger *trigger = timeline_trigger_start(isolate, NOT_ASCII, NULL);
    ck_assert_msg(trigger, "%s", timeline_last_error());
    timeline_trigger_fire(trigger);
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert_uint_eq(entries_in(NOT_ASCII), 1);
    timeline_isolate_release(isolate);
}

TEST_IF(!SYSTEM_LINUX, what_only_linux_has_is_refused_by_name) {
    TimelineIsolate *isolate = isolate_with_event(NULL);
    ASSERT_FAILS(timeline_crash_file_start("."), TIMELINE_ERROR_ARGUMENT, "has no crash files");
    ASSERT_FAILS(timeline_set_streams(isolate, "GC,Threads"), TIMELINE_ERROR_ARGUMENT,
                 "has no stream Threads");
    ASSERT_FAILS(timeline_set_streams(isolate, "Samples"), TIMELINE_ERROR_ARGUMENT,
                 "has no stream Samples");
    ASSERT_FAILS(timeline_configure(&(TimelineSettings){.service = "0"}), TIMELINE_ERROR_ARGUMENT,
                 "without the service");
    ck_assert(timeline_stream_enabled(gc_of(isolate)));
    timeline_isolate_release(isolate);
}
