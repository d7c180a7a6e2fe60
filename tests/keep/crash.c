/* Crash files, from processes that really die. */
#define TESTS_APPLY SYSTEM_HAS_CRASH_FILES
#include "runtime/base/sort.h"
#include "runtime/recorder/queues/queue.h"
#include "tests/keep/events.h"
#include "tests/keep/sample.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    THREADS = 3,
    KILLS = 200
};

/* Shared with the child: how many events each thread has finished. */
typedef struct Progress {
    _Atomic uint64_t recorded[THREADS];
} Progress;

typedef struct Numberer {
    TimelineStream *stream;
    unsigned series;
    Progress *progress;
} Numberer;

/* Returns 0 in the child, which has a crash file in "crashes". */
static pid_t fork_with_crash_file(void) {
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0 && (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) != 0 ||
                       timeline_crash_file_start("crashes") != TIMELINE_OK))
        _exit(1);
    return child;
}

static void *number_forever(void *argument) {
    const Numberer *numberer = argument;
    TIMELINE_SCOPE(numberer->stream, "Open");
    for (uint64_t number = 0;;) {
        record_numbered(numberer->stream, numberer->series, number);
        numberer->progress->recorded[numberer->series] = ++number;
    }
    return NULL;
}

/* The first thread has an isolate of its own, and the others share one. */
static void number_until_killed(Progress *progress, size_t capacity, bool dumps) {
    TimelineStream *own = new_stream("own", capacity), *shared = new_stream("shared", capacity);
    Numberer numberers[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        numberers[i] = (Numberer){i == 0 ? own : shared, i, progress};
        pthread_t thread;
        if (pthread_create(&thread, NULL, number_forever, &numberers[i]) != 0)
            _exit(1);
    }
    for (;;) {
        if (dumps)
            timeline_trace_free(timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL));
        else
            pause();
    }
}

static void assert_has_all_up_to_the_kill(const Progress *progress) {
    Census census = census_of_file(first_file("crashes/*"));
    uint64_t offered = 0;
    for (int i = 0; i < THREADS; i++) {
        const Series *series = &census.series[i];
        assert_no_gap(series);
        /* Another thread's flood may evict all that one has handed over. */
        ck_assert(series->count != 0 || i != 0);
        uint64_t recorded = progress->recorded[i];
        ck_assert(series->count == 0 || series->last + 1 == recorded || series->last == recorded);
        offered += series->count != 0 ? series->last + 1 : recorded;
    }
    ck_assert(!census.was_cut && census.dropped == 0);
    /* A block that was being handed over may be counted twice. */
    ck_assert_uint_le(census.kept + census.overwritten - offered, THREADS * BLOCK_SLOTS);
    ck_assert(census.unfinished >= THREADS && census.unfinished <= 2 * THREADS);
}

TEST(kills_at_random_moments_leave_no_gap_and_no_torn_event) {
    Progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = 4;
    for (int round = 0; round < KILLS; round++) {
        memset(progress, 0, sizeof *progress);
        size_t capacity = 300 + test_random(&seed, 20000);
        pid_t child = fork_with_crash_file();
        if (child == 0)
            number_until_killed(progress, capacity, round % 2 == 0);
        AWAIT(progress->recorded[0] && progress->recorded[1] && progress->recorded[2]);
        usleep(test_random(&seed, 4000));
        ck_assert(kill(child, SIGKILL) == 0 && wait_for(child) == -SIGKILL);
        assert_has_all_up_to_the_kill(progress);
        ck_assert_int_eq(unlink(first_file("crashes/*")), 0);
    }
}
END_TEST

/* Each isolate's ring passes through all its sizes. */
static void grow_rings_until_killed(Progress *progress) {
    for (;;) {
        TimelineStream *gc = new_stream("growing", 1 << 16);
        for (uint64_t number = 0; number < 400; number++) {
            record_numbered(gc, 0, number);
            progress->recorded[0] = number + 1;
        }
        progress->recorded[0] = 0;
        progress->recorded[1] = 1;
        release_stream(gc);
    }
}

TEST(a_kill_while_a_ring_grows_neither_loses_nor_doubles_it) {
    Progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = 9;
    for (int round = 0; round < KILLS / 2; round++) {
        memset(progress, 0, sizeof *progress);
        pid_t child = fork_with_crash_file();
        if (child == 0)
            grow_rings_until_killed(progress);
        AWAIT(progress->recorded[1]);
        usleep(test_random(&seed, 1000));
        ck_assert(kill(child, SIGKILL) == 0 && wait_for(child) == -SIGKILL);
        Census census = census_of_file(first_file("crashes/*"));
        ck_assert_uint_ge(census.finished, progress->recorded[0]);
        if (census.finished != 0)
            assert_series(&census.series[0], 0, census.finished);
        ck_assert_int_eq(unlink(first_file("crashes/*")), 0);
    }
}
END_TEST

static void die_of(int signal_number) {
    (void)signal(signal_number, SIG_DFL); /* in place of a sanitizer's handler */
    if (signal_number == SIGABRT)
        abort();
    if (signal_number == SIGSEGV)
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    (void)raise(signal_number);
}

TEST(each_death_leaves_a_file_that_no_restart_replaces) {
    static const int signals[] = {SIGSEGV, SIGABRT, SIGKILL};
    for (unsigned i = 0; i < 3; i++) {
        pid_t child = fork_with_crash_file();
        if (child == 0) {
            TimelineStream *gc = new_stream("main", 0);
            record_series(gc, i, 0, 1000);
            TIMELINE_SCOPE(gc, "Fatal");
            die_of(signals[i]);
        }
        ck_assert_int_eq(wait_for(child), -signals[i]);
    }
    pid_t clean = fork_with_crash_file();
    if (clean == 0) {
        TimelineStream *gc = new_stream("main", 0);
        record_series(gc, 3, 0, 1000);
        release_stream(gc);
        exit(0);
    }
    ck_assert_int_eq(wait_for(clean), 0);
    Census census = {0};
    while (count_files("crashes/*") != 0) {
        census_add_file(&census, first_file("crashes/*"));
        ck_assert_int_eq(unlink(first_file("crashes/*")), 0);
    }
    for (int i = 0; i < 3; i++)
        assert_series(&census.series[i], 0, 1000);
    ck_assert(census.finished == 3000 && census.unfinished == 3);
}
END_TEST

static char *describe_file(const char *path) {
    TimelineTrace *trace = read_trace(path);
    char *text = describe_trace(trace, true);
    timeline_trace_free(trace);
    return text;
}

static int compare_periods(const void *first, const void *second) {
    const StreamPeriod *one = first, *other = second;
    ORDER_BY(one->isolate, other->isolate);
    ORDER_BY(one->stream, other->stream);
    ORDER_BY(one->state, other->state);
    return COMPARE(one->time.from, other->time.from);
}

static void assert_same_facts(TimelineTrace *read, TimelineTrace *live) {
    ck_assert(read->origins.count == 1 && read->moment >= live->moment);
    ck_assert_uint_eq(read->origins.items->recorder, live->origins.items->recorder);
    ck_assert_uint_eq(read->losses.names, live->losses.names);
    ck_assert_uint_eq(read->periods.count, live->periods.count);
    sort_items(read->periods.items, read->periods.count, sizeof(StreamPeriod), compare_periods);
    sort_items(live->periods.items, live->periods.count, sizeof(StreamPeriod), compare_periods);
    for (size_t i = 0; i < live->periods.count; i++) {
        const StreamPeriod *found = &read->periods.items[i], *expected = &live->periods.items[i];
        ck_assert_int_eq(compare_periods(found, expected), 0);
        ck_assert_uint_eq(found->time.to,
                          expected->time.to == live->moment ? read->moment : expected->time.to);
    }
}

/* The file is read while the process lives, which changes nothing in it. */
static void assert_file_matches_snapshot(void) {
    char *before = describe_file(timeline_crash_file_path());
    TimelineTrace *live = timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL);
    char *after = describe_file(timeline_crash_file_path()), *expected = describe_trace(live, true);
    ck_assert_msg(strcmp(before, expected) == 0, "%.1500s\nis not\n%.1500s", before, expected);
    ck_assert_msg(strcmp(after, expected) == 0, "%.1500s\nis not\n%.1500s", after, expected);
    free(before);
    free(after);
    free(expected);
    TimelineTrace *read = read_trace(timeline_crash_file_path());
    assert_same_facts(read, live);
    timeline_trace_free(read);
    timeline_trace_free(live);
}

TEST(a_crash_file_gives_the_same_events_as_a_snapshot) {
    TimelineStream *early = new_stream("early", 0);
    record_series(early, 0, 0, 500);
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineStream *streams[4] = {early, new_stream("b", 0), new_stream("c", 0),
                                  new_stream("d", 0)};
    ASSERT_OK(timeline_stream_set_capacity(streams[1], 8000));
    char text[600] = "";
    uint64_t seed = 7;
    for (int round = 0; round < 60; round++) {
        TimelineStream **stream = &streams[test_random(&seed, 4)];
        uint32_t action = test_random(&seed, 8);
        if (action == 0) {
            timeline_clear(timeline_stream_isolate(*stream));
        } else if (action == 1) {
            release_stream(*stream);
            *stream = new_stream("again", 0);
        } else if (action == 3) {
            timeline_stream_set_enabled(*stream, !timeline_stream_enabled(*stream));
        } else if (action == 4) {
            timeline_end(timeline_begin(*stream, 0));
        } else if (action == 2) {
            size_t length = test_random(&seed, sizeof text);
            (void)TIMELINE_BEGIN(*stream, "Open", "text",
                                 timeline_string_n(memset(text, 'x', length), length));
        }
        record_series(streams[test_random(&seed, 4)], 0, 0, test_random(&seed, 120));
        assert_file_matches_snapshot();
    }
    for (int i = 0; i < 4; i++)
        release_stream(streams[i]);
}
END_TEST

TEST(a_forked_child_never_writes_into_its_parents_file) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineStream *gc = new_stream("main", 0);
    TimelineEvent open = TIMELINE_BEGIN(gc, "Open");
    record_series(gc, 0, 0, 1000);
    char *before = describe_file(timeline_crash_file_path());
    for (int dies = 0; dies < 2; dies++) {
        pid_t child = fork();
        if (child == 0) {
            record_series(gc, 1, 0, 20000);
            timeline_end(open);
            timeline_set_thread_name("child");
            if (dies && timeline_crash_file_start("childs") == TIMELINE_OK)
                die_of(SIGKILL);
            release_stream(gc);
            free(before);
            exit(0);
        }
        ck_assert_int_eq(wait_for(child), dies ? -SIGKILL : 0);
    }
    char *after = describe_file(timeline_crash_file_path());
    ck_assert(strcmp(before, after) == 0);
    Census census = census_of_file(first_file("childs/*"));
    ck_assert(census.series[0].count == 0 && census.series[1].last == 19999);
    free(before);
    free(after);
    release_stream(gc);
}
END_TEST

TEST(a_wrapped_ring_states_the_same_losses_as_in_a_snapshot) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineStream *gc = new_stream("main", 2000);
    record_on_threads(gc, 1, 5000);
    ck_assert_uint_gt(census_of_file(timeline_crash_file_path()).overwritten, 0);
    assert_file_matches_snapshot();
    release_stream(gc);
}
END_TEST

/* Nobody takes from the queue, as if its reader were stuck on a slow disk. */
TEST(a_crash_file_has_what_a_recording_has_yet_to_write) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    Queue *queues[2];
    for (size_t i = 0; i < 2; i++)
        queues[i] = queue_open(TIMELINE_ALL_ISOLATES, 4 << 20, QUEUE_WAIT_WHEN_FULL);
    TimelineStream *gc = new_stream("main", 300), *released = new_stream("released", 300);
    record_series(gc, 0, 0, 5000);
    record_series(released, 1, 0, 1000);
    release_stream(released);
    record_series(gc, 0, 5000, 10);
    Census census = {0};
    TimelineTrace *trace = read_trace(timeline_crash_file_path());
    census_add_trace(&census, trace);
    assert_series(&census.series[0], 0, 5010);
    assert_series(&census.series[1], 0, 1000);
    ck_assert(census.kept == 6010 && census.overwritten == 0 && trace->periods.count != 0);
    for (size_t i = 0; i < trace->periods.count; i++)
        ck_assert_int_eq(trace->periods.items[i].state, STREAM_ON);
    timeline_trace_free(trace);

    for (size_t i = 0; i < 4; i++)
        timeline_trace_free(queue_take(queues[i % 2], REACH_STAGED, false));
    census = census_of_file(timeline_crash_file_path());
    ck_assert(census.kept < 600 && census.kept + census.overwritten == 5010);
    for (size_t i = 0; i < 2; i++)
        queue_close(queues[i]);
    release_stream(gc);
}
END_TEST

TEST(a_crash_file_that_is_cut_says_so_and_has_no_torn_event) {
    TimelineStream *gc = new_stream("main", 1000);
    record_series(gc, 0, 0, 1000);
    ASSERT_OK(timeline_crash_file_start("crashes"));
    size_t length;
    char *bytes = read_file(timeline_crash_file_path(), &length);
    length = (size_t)((const StoredFile *)(bytes + sizeof(RegionHeader)))->size;
    write_file("cut", bytes, length);
    uint64_t seed = 2;
    while (length > 2048) {
        length -= length % 4096 != 0 && length % 4096 < 2000 ? length % 4096
                                                             : 1 + test_random(&seed, 2000);
        ck_assert_int_eq(truncate("cut", (off_t)length), 0);
        TimelineTrace *trace = read_trace("cut");
        ck_assert_msg(timeline_trace_was_cut(trace), "a cut at %zu went unseen", length);
        free(describe_trace(trace, true));
        timeline_trace_free(trace);
    }
    free(bytes);
    release_stream(gc);
}
END_TEST

TEST(reading_a_crash_file_survives_each_allocation_failing) {
    fail_allocation(-1);
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineIsolate *isolate = record_sample();
    long alive = live_allocations();
    bool failed = true;
    for (long index = 0; failed; index++) {
        fail_allocation(index);
        TimelineTrace *trace = timeline_trace_read(timeline_crash_file_path());
        failed = allocation_failed();
        ck_assert(failed == !trace);
        timeline_trace_free(trace);
        ck_assert_int_eq(live_allocations(), alive);
    }
    timeline_isolate_release(isolate);
}
END_TEST
