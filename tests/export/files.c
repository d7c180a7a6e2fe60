/* Files, descriptors and callbacks. */
#include "embedder_api/write.h"
#include "runtime/platform/file.h"
#include "tests/export/dumps.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count_files(const char *directory) {
    DIR *listing = opendir(directory);
    ck_assert_ptr_nonnull(listing);
    size_t count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2;
}

static TimelineIsolate *isolate_with_spans(size_t count) {
    TimelineIsolate *isolate = timeline_isolate_create(
        "main", &(TimelineOptions){.capacity = 2 * count + 64, .streams = "GC"});
    TimelineStream *gc = timeline_stream(isolate, "GC");
    for (size_t i = 0; i < count; i++)
        timeline_end(TIMELINE_BEGIN(gc, "span"));
    return isolate;
}

static void assert_holds_spans(Bytes bytes, size_t count) {
    json_t *dump = parse_dump(bytes);
    ck_assert_ptr_nonnull(nth_event(dump, "X", "span", count - 1));
    ck_assert_ptr_null(nth_event(dump, "X", "span", count));
}

TEST(the_extension_chooses_the_format_and_only_the_owner_can_read) {
    static const char *const starts[][2] = {{"a.json", "{\"traceEvents\":["},
                                            {"a.JSON", "{\"traceEvents\":["},
                                            {"a.json.gz", "\x1f\x8b"},
                                            {"a.pftrace", "\n"}};
    TimelineIsolate *isolate = isolate_with_spans(3);
    umask(0);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        close(creat(starts[i][0], 0666));
        ASSERT_OK(timeline_write(isolate, starts[i][0]));
        Bytes bytes = file_bytes(starts[i][0]);
        ck_assert_mem_eq(bytes.items, starts[i][1], strlen(starts[i][1]));
        free(bytes.items);
        struct stat info;
        ck_assert_int_eq(stat(starts[i][0], &info), 0);
        ck_assert_uint_eq(info.st_mode & 0777, 0600);
    }
    ASSERT_OK(timeline_write(TIMELINE_ALL_ISOLATES, "a.timeline"));
    TimelineTrace *trace = timeline_trace_read("a.timeline");
    ck_assert_ptr_nonnull(trace);
    assert_holds_spans(export_bytes(trace, DEFAULTS), 3);
    ck_assert_uint_eq(count_files("."), COUNT_OF(starts) + 1);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(bad_requests_are_explained_and_leave_nothing) {
    TimelineIsolate *isolate = isolate_with_spans(1);
    ASSERT_FAILS(timeline_write(isolate, "a.txt"), TIMELINE_ERROR_ARGUMENT, ".pftrace");
    ASSERT_FAILS(timeline_write(isolate, "gz"), TIMELINE_ERROR_ARGUMENT, "extension");
    ASSERT_FAILS(timeline_write(isolate, NULL), TIMELINE_ERROR_ARGUMENT, "path");
    ASSERT_FAILS(timeline_write(NULL, "a.json"), TIMELINE_ERROR_ARGUMENT, "isolate");
    ASSERT_FAILS(timeline_trace_write(NULL, "a.json", NULL), TIMELINE_ERROR_ARGUMENT, "trace");
    ASSERT_FAILS(timeline_write(isolate, "none/a.json"), TIMELINE_ERROR_IO, "none/a.json");
    ASSERT_FAILS(timeline_write_file(isolate, ".", &DEFAULTS), TIMELINE_ERROR_IO, "directory");
    ASSERT_FAILS(timeline_write_file(isolate, "a.json", &(TimelineWriteOptions){.format = 9}),
                 TIMELINE_ERROR_ARGUMENT, "format 9");
    ASSERT_FAILS(timeline_write_fd(isolate, -1, NULL), TIMELINE_ERROR_IO, "descriptor");
    ASSERT_FAILS(timeline_write_callback(isolate, NULL, NULL, NULL), TIMELINE_ERROR_ARGUMENT,
                 "callback");
    ck_assert_ptr_null(timeline_export_open(&(const TimelineTrace *){NULL}, 1, NULL));
    ck_assert_uint_eq(count_files("."), 0);
    timeline_isolate_release(isolate);
}
END_TEST

static bool refuse_bytes(const char *bytes, size_t length, void *calls) {
    (void)bytes, (void)length;
    ++*(int *)calls;
    return false;
}

TEST(a_callback_gets_the_whole_dump_or_stops_it) {
    TimelineIsolate *isolate = isolate_with_spans(3000);
    Bytes bytes = {0};
    ASSERT_OK(timeline_write_callback(isolate, bytes_append, &bytes, NULL));
    assert_holds_spans(bytes, 3000);
    int calls = 0;
    ASSERT_FAILS(timeline_write_callback(isolate, refuse_bytes, &calls, NULL), TIMELINE_ERROR_IO,
                 "callback");
    ck_assert_int_eq(calls, 1);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_full_disk_leaves_the_old_file_and_raises_no_signal) {
    TimelineIsolate *small = isolate_with_spans(1), *large = isolate_with_spans(5000);
    ASSERT_OK(timeline_write(small, "a.json"));
    ASSERT_FAILS(timeline_write(large, "/dev/full"), TIMELINE_ERROR_IO, "No space");
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}), 0);
    ASSERT_FAILS(timeline_write(large, "a.json"), TIMELINE_ERROR_IO, "a.json");
    assert_holds_spans(file_bytes("a.json"), 1);
    ck_assert_uint_eq(count_files("."), 1);
    timeline_isolate_release(small);
    timeline_isolate_release(large);
}
END_TEST

TEST(a_closed_pipe_is_an_error_and_not_a_signal) {
    TimelineIsolate *isolate = isolate_with_spans(1);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    close(ends[0]);
    (void)signal(SIGPIPE, SIG_DFL);
    ASSERT_FAILS(timeline_write_fd(isolate, ends[1], NULL), TIMELINE_ERROR_IO, "pipe");
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    ck_assert(!sigismember(&mask, SIGPIPE));
    timeline_isolate_release(isolate);
}
END_TEST

TEST(having_no_descriptor_left_is_an_error) {
    TimelineIsolate *isolate = isolate_with_spans(1);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    TimelineStatus status = timeline_write(isolate, "a.json");
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_eq(status, TIMELINE_ERROR_IO);
    test_assert_error_has("a.json");
    ck_assert_uint_eq(count_files("."), 0);
    timeline_isolate_release(isolate);
}
END_TEST

/* Reads a pipe in small bites, and interrupts its writer after each. */
typedef struct SlowReader {
    const char *path; /* to open, or NULL if `fd` is open */
    int fd;
    pthread_t writer;
    Bytes bytes;
} SlowReader;

static void *read_slowly(void *context) {
    SlowReader *reader = context;
    if (reader->path)
        reader->fd = open(reader->path, O_RDONLY | O_CLOEXEC);
    char bite[3000];
    for (ssize_t length; (length = read(reader->fd, bite, sizeof bite)) > 0;) {
        bytes_append(bite, (size_t)length, &reader->bytes);
        pthread_kill(reader->writer, SIGUSR1);
    }
    return NULL;
}

static void ignore_signal(int number) {
    (void)number;
}

static pthread_t start_reader(SlowReader *reader) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    reader->writer = pthread_self();
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, read_slowly, reader), 0);
    return thread;
}

TEST(short_writes_and_signals_lose_nothing) {
    TimelineIsolate *isolate = isolate_with_spans(5000);
    for (int flags = 0; flags <= O_NONBLOCK; flags += O_NONBLOCK) {
        int ends[2];
        ck_assert_int_eq(pipe(ends), 0);
        fcntl(ends[1], F_SETPIPE_SZ, 4096);
        fcntl(ends[1], F_SETFL, flags);
        SlowReader reader = {.fd = ends[0]};
        pthread_t thread = start_reader(&reader);
        TimelineStatus status = timeline_write_fd(isolate, ends[1], NULL);
        close(ends[1]);
        pthread_join(thread, NULL);
        ASSERT_OK(status);
        assert_holds_spans(reader.bytes, 5000);
    }
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_fifo_is_written_in_place) {
    TimelineIsolate *isolate = isolate_with_spans(2000);
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    SlowReader reader = {.path = "pipe"};
    pthread_t thread = start_reader(&reader);
    TimelineStatus status = timeline_write(isolate, "pipe");
    pthread_join(thread, NULL);
    ASSERT_OK(status);
    assert_holds_spans(reader.bytes, 2000);
    ck_assert(file_is_stream("pipe"));
    timeline_isolate_release(isolate);
}
END_TEST

TEST(standard_output_is_added_to_even_if_it_is_a_file) {
    TimelineIsolate *isolate = isolate_with_spans(1);
    dup2(creat("log", 0600), STDOUT_FILENO);
    ck_assert_int_eq(write(STDOUT_FILENO, "[", 1), 1);
    ASSERT_OK(timeline_write(isolate, "/dev/stdout"));
    ck_assert_int_eq(write(STDOUT_FILENO, ",", 1), 1);
    ASSERT_OK(timeline_write(isolate, "/dev/fd/1"));
    ck_assert_int_eq(write(STDOUT_FILENO, "]", 1), 1);
    ck_assert_uint_eq(json_array_size(parse_dump(file_bytes("log"))), 2);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_link_stays_a_link) {
    TimelineIsolate *isolate = isolate_with_spans(1);
    ASSERT_OK(file_make_directory("a/b/"));
    close(creat("a/b/real", 0600));
    ck_assert_int_eq(symlink("a/b/real", "latest.json"), 0);
    ASSERT_OK(timeline_write(isolate, "latest.json"));
    assert_holds_spans(file_bytes("a/b/real"), 1);
    ck_assert_int_eq(readlink("latest.json", (char[16]){0}, 16), 8);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(being_killed_never_leaves_half_a_file) {
    TimelineTrace *trace = make_varied_trace(300);
    Bytes whole = export_bytes(trace, DEFAULTS);
    ASSERT_OK(timeline_trace_write(trace, "a.json", NULL));
    for (unsigned round = 0; round < 20; round++) {
        pid_t child = fork();
        ck_assert_int_ge(child, 0);
        if (child == 0) {
            while (timeline_trace_write(trace, "a.json", NULL) == TIMELINE_OK) {
            }
            _exit(EXIT_FAILURE);
        }
        usleep(2000 + 300 * round);
        kill(child, SIGKILL);
        int status;
        waitpid(child, &status, 0);
        ck_assert(WIFSIGNALED(status));
        Bytes left = file_bytes("a.json");
        ck_assert_uint_eq(left.count, whole.count);
        free(left.items);
    }
    free(whole.items);
    timeline_trace_free(trace);
}
END_TEST

TEST(automatic_names_stay_in_their_directory_and_replace_nothing) {
    char long_stem[1000] = {0};
    memset(long_stem, 'x', sizeof long_stem - 1);
    const char *stems[][2] = {{"main", "main-2"},
                              {"../../up", "_._.._up-"},
                              {"-rf \x1b[2J", "_rf___2J-"},
                              {"caf\xc3\xa9\xff\xc2\x9b", "caf\xc3\xa9___-"},
                              {"", "trace-"},
                              {long_stem, "xxxx"}};
    TimelineTrace *trace = make_trace();
    for (size_t i = 0; i < 2 * COUNT_OF(stems); i++) {
        char *path;
        ASSERT_OK(write_into_directory(trace, "a/b", stems[i / 2][0], TIMELINE_FORMAT_AUTO, &path));
        ck_assert_mem_eq(path + 4, stems[i / 2][1], strlen(stems[i / 2][1]));
        parse_dump(file_bytes(path));
        heap_free(path);
    }
    ck_assert_uint_eq(count_files("a/b"), 2 * COUNT_OF(stems));
    close(creat("file", 0600));
    ASSERT_FAILS(write_into_directory(trace, "file", "x", TIMELINE_FORMAT_AUTO, &(char *){NULL}),
                 TIMELINE_ERROR_IO, "Not a directory");
    timeline_trace_free(trace);
}
END_TEST

TEST(a_name_that_is_taken_is_passed_over) {
    TimelineTrace *trace = make_trace();
    char *path, taken[128];
    ASSERT_OK(write_into_directory(trace, ".", "main", TIMELINE_FORMAT_JSON, &path));
    /* The names that the next two would have, in whichever second they come. */
    long serial = strtol(strrchr(path, '-') + 1, NULL, 10);
    size_t count = 1;
    for (time_t now = time(NULL), second = now - 1; second < now + 60; second++) {
        size_t length = strftime(taken, sizeof taken, "./main-%Y%m%d-%H%M%S", gmtime(&second));
        for (long next = serial + 1; next <= serial + 2; next++, count++) {
            (void)snprintf(taken + length, sizeof taken - length, "-%d-%ld.json", getpid(), next);
            close(creat(taken, 0600));
        }
    }
    heap_free(path);
    ASSERT_OK(write_into_directory(trace, ".", "main", TIMELINE_FORMAT_JSON, &path));
    ck_assert_int_eq(strtol(strrchr(path, '-') + 1, NULL, 10), serial + 3);
    ck_assert_uint_eq(count_files("."), count + 1);
    heap_free(path);
    timeline_trace_free(trace);
}
END_TEST

static bool proc_is_hidden;

/* Takes the place of libc's, so that a test can be without /proc and so without unnamed files. */
int access(const char *name, int type) {
    if (!proc_is_hidden || strncmp(name, "/proc/", 6) != 0)
        return faccessat(AT_FDCWD, name, type, 0);
    errno = ENOENT;
    return -1;
}

TEST(without_unnamed_files_a_hidden_one_is_used_and_removed) {
    proc_is_hidden = true;
    PendingFile file;
    ASSERT_OK(pending_file_open(&file, "a.json"));
    ck_assert_uint_eq(count_files("."), 1);
    ck_assert_int_ne(access("a.json", F_OK), 0);
    pending_file_close(&file);
    ck_assert_uint_eq(count_files("."), 0);

    TimelineIsolate *isolate = isolate_with_spans(2);
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    char *path;
    ASSERT_OK(timeline_write(isolate, "a.json"));
    ASSERT_OK(timeline_write(isolate, "a.json"));
    ASSERT_OK(write_into_directory(trace, ".", "main", TIMELINE_FORMAT_JSON, &path));
    assert_holds_spans(file_bytes("a.json"), 2);
    assert_holds_spans(file_bytes(path), 2);
    ck_assert_uint_eq(count_files("."), 2);
    heap_free(path);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
}
END_TEST

static bool die_in_next_write;

/* Takes the place of libc's, so that a test can die with half of its bytes written. */
ssize_t write(int fd, const void *buf, size_t n) {
    ssize_t written = syscall(SYS_write, fd, buf, die_in_next_write ? n / 2 : n);
    if (die_in_next_write)
        kill(getpid(), SIGKILL);
    return written;
}

TEST_IF(SYSTEM_LINUX, dying_during_the_shutdown_write_leaves_no_file) {
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        TimelineIsolate *isolate = timeline_isolate_create(
            "main", &(TimelineOptions){.streams = "GC", .directory = "traces"});
        TIMELINE_INSTANT(timeline_stream(isolate, "GC"), "tick");
        die_in_next_write = true;
        timeline_isolate_shutdown(isolate);
        _exit(EXIT_SUCCESS);
    }
    int status;
    waitpid(child, &status, 0);
    ck_assert(WIFSIGNALED(status));
    ck_assert_uint_eq(count_files("traces"), 0);
}
END_TEST

static TimelineIsolate *flooded;

static void *flood_isolate(void *unused) {
    TimelineStream *gc = timeline_stream(flooded, "GC");
    for (int i = 0; i < 10000; i++)
        TIMELINE_INSTANT(gc, "flood");
    return unused;
}

/* While this holds up the dump, another thread laps the ring. */
static bool stall_while_recording(const char *bytes, size_t length, void *context) {
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, flood_isolate, NULL), 0);
    pthread_join(thread, NULL);
    return bytes_append(bytes, length, context);
}

TEST(a_stalled_reader_holds_up_no_recording_and_gets_the_trace_as_it_was) {
    flooded = isolate_with_spans(2000);
    Bytes bytes = {0};
    ASSERT_OK(timeline_write_callback(flooded, stall_while_recording, &bytes, NULL));
    ck_assert_ptr_null(strstr(bytes.items, "flood"));
    assert_holds_spans(bytes, 2000);
    timeline_isolate_release(flooded);
}
END_TEST

static void *write_though_cancelled(void *isolate) {
    pthread_cancel(pthread_self());
    timeline_write(isolate, "a.json");
    pthread_testcancel();
    return NULL;
}

TEST(a_cancelled_thread_finishes_its_file_first) {
    TimelineIsolate *isolate = isolate_with_spans(2);
    pthread_t thread;
    void *result;
    ck_assert_int_eq(pthread_create(&thread, NULL, write_though_cancelled, isolate), 0);
    pthread_join(thread, &result);
    ck_assert_ptr_eq(result, PTHREAD_CANCELED);
    assert_holds_spans(file_bytes("a.json"), 2);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(async_events_add_up_wherever_the_ring_wraps) {
    for (uint64_t count = 30; count < 70; count++) {
        TimelineIsolate *isolate =
            timeline_isolate_create("main", &(TimelineOptions){.capacity = 64, .streams = "GC"});
        TimelineStream *gc = timeline_stream(isolate, "GC");
        for (uint64_t id = 1; id <= count; id++) {
            TIMELINE_ASYNC_BEGIN_ID(gc, id, "read", "id", id);
            if (id > 3)
                TIMELINE_ASYNC_END(gc, id - 3);
        }
        Bytes bytes = {0};
        ASSERT_OK(timeline_write_callback(isolate, bytes_append, &bytes, NULL));
        json_t *dump = parse_dump(bytes);
        size_t begins = count_events(dump, "b", "read"), ends = count_events(dump, "e", "read");
        ck_assert_uint_eq(begins, ends + 3);
        json_t *counts =
            json_array_get(json_object_get(json_object_get(dump, "metadata"), "isolates"), 0);
        ck_assert_int_eq(json_integer_value(json_object_get(counts, "kept")),
                         (json_int_t)(begins + ends));
        ck_assert_int_eq(json_integer_value(json_object_get(counts, "overwritten")),
                         (json_int_t)(2 * count - 3 - begins - ends));
        timeline_isolate_release(isolate);
    }
}
END_TEST
