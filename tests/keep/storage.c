/* What recording takes from its host, with and without a crash file, and when that runs short. */
#define TESTS_APPLY SYSTEM_HAS_CRASH_FILES
#include "embedder_api/crash_file.h"
#include "runtime/trace/crash_layout.h"
#include "tests/keep/events.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static Census census_in_memory(TimelineStream *stream) {
    Census census = {0};
    TimelineTrace *trace = timeline_snapshot(timeline_stream_isolate(stream), NULL);
    census_add_trace(&census, trace);
    timeline_trace_free(trace);
    return census;
}

static struct stat crash_file_info(void) {
    struct stat info;
    ck_assert_int_eq(stat(timeline_crash_file_path(), &info), 0);
    return info;
}

static uint64_t crash_file_disk(void) {
    return (uint64_t)crash_file_info().st_blocks * 512;
}

static size_t count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    size_t count = 0;
    for (int byte; (byte = getc(maps)) != EOF;)
        count += byte == '\n';
    (void)fclose(maps);
    return count;
}

static void limit_file_size(rlim_t bytes) {
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, limit.rlim_max}), 0);
}

/* A child, since the test's own process needs its descriptors. */
TEST(a_host_may_close_and_replace_every_descriptor) {
    enum {
        DESCRIPTORS = 64
    };
    write_file("data", "host", 4);
    TimelineStream *gc = new_stream("past the file's first length", 1 << 22);
    pid_t child = fork();
    if (child == 0) {
        bool started = timeline_crash_file_start("crashes") == TIMELINE_OK;
        int data = open("data", O_RDWR);
        for (int fd = 3; fd < DESCRIPTORS; fd++)
            started &= dup2(data, fd) == fd;
        started &= chdir("/") == 0;
        for (uint64_t number = 0; number < 3000; number++)
            record_numbered(gc, 0, number);
        for (int fd = 3; fd < DESCRIPTORS; fd++)
            started &= lseek(fd, 0, SEEK_CUR) == 0;
        _exit(!started);
    }
    ck_assert_int_eq(wait_for(child), 0);
    size_t length;
    char *data = read_file("data", &length);
    ck_assert(length == 4 && strcmp(data, "host") == 0);
    free(data);
    Census census = census_of_file(first_file("crashes/*"));
    ck_assert(!census.was_cut);
    assert_series(&census.series[0], 0, 3000);
}
END_TEST

static size_t describe_nothing(void *object, char *text, size_t room, void *context) {
    (void)object, (void)text, (void)room, (void)context;
    return 0;
}

/* Releasing every other isolate would split mappings that the kernel had joined. */
static void assert_isolates_take_few_mappings(bool has_crash_file) {
    enum {
        ISOLATES = 4000
    };
    static TimelineStream *streams[ISOLATES];
    if (has_crash_file)
        ASSERT_OK(timeline_crash_file_start("crashes"));
    size_t before = count_mappings();
    for (size_t i = 0; i < ISOLATES; i++) {
        streams[i] = new_stream("one of many", 0);
        ASSERT_OK(
            timeline_track_objects(timeline_stream_isolate(streams[i]), 0, describe_nothing, NULL));
        TIMELINE_INSTANT(streams[i], "Only");
    }
    if (has_crash_file) {
        ck_assert_uint_lt(crash_file_disk(), ISOLATES * 2048);
        ck_assert_uint_eq(census_of_file(timeline_crash_file_path()).kept, ISOLATES);
    }
    for (size_t i = 0; i < ISOLATES; i += 2)
        release_stream(streams[i]);
    ck_assert_uint_lt(count_mappings(), before + ISOLATES / 10);
}

TEST(isolates_take_few_mappings) {
    assert_isolates_take_few_mappings(false);
}
END_TEST

TEST(isolates_take_few_mappings_and_little_disk_in_a_crash_file) {
    assert_isolates_take_few_mappings(true);
}
END_TEST

TEST(a_ring_takes_disk_as_it_fills) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineStream *gc = new_stream("large", 1 << 21);
    TIMELINE_INSTANT(gc, "First");
    uint64_t at_first = crash_file_disk(), filled = 100000 * sizeof(Slot);
    for (size_t i = 0; i < filled / sizeof(Slot); i++)
        TIMELINE_INSTANT(gc, "More");
    ck_assert_uint_ge(crash_file_disk(), filled);
    ck_assert_uint_lt(crash_file_disk(), at_first + 2 * filled);
    release_stream(gc);
}
END_TEST

static void assert_only_memory_has(TimelineStream *stream, uint64_t count) {
    ck_assert(census_of_file(timeline_crash_file_path()).was_cut);
    Census census = census_in_memory(stream);
    assert_series(&census.series[1], 0, count);
}

TEST(a_limit_on_file_size_is_an_error_at_the_start_and_leaves_events_in_memory_later) {
    record_series(new_stream("main", 0), 0, 0, 1000);
    limit_file_size(65536);
    ASSERT_FAILS(timeline_crash_file_start("crashes"), TIMELINE_ERROR_IO, "File too large");
    ck_assert_uint_eq(count_files("crashes/*"), 0);

    limit_file_size(8 << 20);
    ASSERT_OK(timeline_crash_file_start("crashes"));
    ck_assert(!census_of_file(timeline_crash_file_path()).was_cut);
    TimelineStream *large = new_stream("large", 1 << 20);
    record_series(large, 1, 0, 10000);
    assert_only_memory_has(large, 10000);
    Census census = census_of_file(timeline_crash_file_path());
    assert_series(&census.series[0], 0, 1000);
    ck_assert_uint_eq(census.kept + census.dropped, 11000);
}
END_TEST

/* A page past the end of a file fails as one on a full disk does. */
TEST(a_ring_whose_disk_runs_out_moves_to_memory) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineStream *large = new_stream("large", 1 << 20);
    record_series(large, 1, 0, 1000);
    ck_assert_int_eq(chmod(timeline_crash_file_path(), 0600), 0);
    ck_assert_int_eq(truncate(timeline_crash_file_path(), 5 << 19), 0);
    limit_file_size(5 << 19);
    record_series(large, 1, 1000, 49000);
    assert_only_memory_has(large, 50000);
}
END_TEST

TEST(a_file_that_is_out_of_reach_goes_on_and_one_in_its_place_is_left_alone) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    ck_assert_uint_eq(crash_file_info().st_mode & 0777, 0400);
    char *path = strdup(timeline_crash_file_path());
    ck_assert_int_eq(rename(path, "moved"), 0);
    write_file(path, "host", 4);
    record_series(new_stream("within the headroom", 1 << 20), 0, 0, 3000);
    ck_assert(!census_of_file("moved").was_cut);
    record_series(new_stream("past it", 1 << 22), 1, 0, 3000);
    timeline_crash_file_remove();
    ck_assert_uint_eq(file_size(path), 4);
    free(path);
    Census census = census_of_file("moved");
    ck_assert(census.was_cut);
    assert_series(&census.series[0], 0, 3000);
    TimelineTrace *trace = read_trace("moved");
    ck_assert_str_eq(trace->origins.items->tags, "exit=normal");
    timeline_trace_free(trace);
}
END_TEST

/* Returns its file's path. The child's threads all begin at once. */
static const char *record_in_child_and_die(TimelineStream *gc, unsigned threads) {
    pid_t child = fork();
    if (child == 0) {
        if (threads != 0)
            record_on_threads(gc, threads, 500);
        else
            record_series(gc, 0, 0, 500);
        (void)raise(SIGKILL);
    }
    ck_assert_int_eq(wait_for(child), -SIGKILL);
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "crashes/%d/*-%d-*", (int)child, (int)child);
    ck_assert_uint_eq(count_files(pattern), 1);
    return first_file(pattern);
}

TEST(each_child_that_records_gets_a_file_with_all_of_its_events) {
    ASSERT_OK(crash_file_keep_for_each_process("crashes/%p"));
    TimelineStream *gc = new_stream("main", 1 << 16);
    record_series(gc, 7, 0, 100);
    for (unsigned threads = 0; threads < 5; threads++) {
        Census census = census_of_file(record_in_child_and_die(gc, threads));
        for (unsigned i = 0; i < threads || i == 0; i++)
            assert_series(&census.series[i], 0, 500);
        ck_assert(census.series[7].count == 0 && census.dropped == 0);
    }
    pid_t silent = fork();
    if (silent == 0)
        _exit(0);
    ck_assert_int_eq(wait_for(silent), 0);
    ck_assert_uint_eq(count_files("crashes/*/*"), 6);
    ck_assert_uint_eq(census_of_file(timeline_crash_file_path()).finished, 100);
}
END_TEST

TEST(a_child_takes_over_the_file_of_a_parent_that_has_not_recorded) {
    ASSERT_OK(crash_file_keep_for_each_process("crashes/%p"));
    TimelineStream *gc = new_stream("main", 1 << 16);
    ck_assert(!census_of_file(timeline_crash_file_path()).was_cut);
    ck_assert_uint_eq(census_of_file(record_in_child_and_die(gc, 0)).finished, 500);
    ck_assert_uint_eq(count_files("crashes/*/*"), 1);
    record_series(gc, 0, 0, 100);
    ck_assert_uint_eq(census_of_file(timeline_crash_file_path()).finished, 100);
    ck_assert_uint_eq(count_files("crashes/*/*"), 2);
}
END_TEST
