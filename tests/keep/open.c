/* Open operations: their caps, their corner cases, and dumps that race with them. */
#include "tests/keep/operations.h"

#include "tests/support/events.h"

#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/queues/queue.h"
#include "runtime/trace/restore.h"

#include <pthread.h>
#include <unistd.h>

static Findings findings_of(TimelineStream *stream, size_t count) {
    return findings_in(timeline_snapshot(timeline_stream_isolate(stream), NULL), count);
}

static void leak_operations(TimelineStream *stream, size_t count) {
    for (size_t i = 0; i < count; i++)
        (void)TIMELINE_ASYNC_BEGIN(stream, "Operation", "n", i);
    record_noise(stream, 1000);
}

/* Returns how many of so many leaked operations a dump has. It must count the rest. */
static size_t count_held(TimelineStream *stream, size_t leaked) {
    TimelineTrace *trace = timeline_snapshot(timeline_stream_isolate(stream), NULL);
    ck_assert(trace);
    uint64_t past_caps = trace->losses.open_operations;
    Findings findings = findings_in(trace, leaked);
    size_t held = 0;
    for (size_t i = 0; i < leaked; i++)
        held += findings.of[i].begins;
    ck_assert_uint_eq(held + past_caps, leaked);
    ck_assert_uint_eq(findings.offered, leaked + 1000);
    findings_free(&findings);
    return held;
}

TEST(isolates_that_leak_operations_leave_room_for_others) {
    enum {
        LEAKERS = 12
    };
    TimelineStream *leakers[LEAKERS];
    size_t total = 0;
    for (size_t i = 0; i < LEAKERS; i++) {
        size_t leaked = 1000 + (110000U >> i);
        leakers[i] = new_stream("leaker", 64);
        leak_operations(leakers[i], leaked);
        size_t held = count_held(leakers[i], leaked);
        ck_assert_uint_ge(held, BEGINS_OWN_ROOM + (100000U >> i));
        ck_assert_uint_lt(held, leaked);
        total += held;
    }
    ck_assert_uint_le(total, BEGINS_SHARED_ROOM + LEAKERS * BEGINS_OWN_ROOM);
    for (size_t i = 0; i < LEAKERS; i++)
        release_stream(leakers[i]);
    TimelineStream *next = new_stream("next", 64);
    leak_operations(next, 100000);
    ck_assert_uint_eq(count_held(next, 100000), 100000);
    release_stream(next);
}
END_TEST

TEST(the_records_of_ended_operations_and_isolates_are_used_again) {
    for (int i = 0; i < 3000; i++) {
        TimelineStream *gc = new_stream("brief", 64);
        for (int j = 0; j < 10; j++) {
            TIMELINE_FRAME(gc, "Frames");
            (void)TIMELINE_ASYNC_BEGIN(gc, "Leaked");
            TIMELINE_ASYNC_END(gc, TIMELINE_ASYNC_BEGIN(gc, "Ended"));
        }
        release_stream(gc);
    }
    ck_assert_uint_lt(slab_counts(&span_slab).made, 2000);
}
END_TEST

static void emit_at(TimelineStream *stream, TimelineKind kind, uint64_t time, size_t number) {
    timeline_emit(stream,
                  &(TimelineEventSpec){.kind = kind,
                                       .name = "Operation",
                                       .args = &(TimelineArg){"n", timeline_uint(number), 0},
                                       .arg_count = 1,
                                       .value = timeline_uint(7),
                                       .timed = true,
                                       .start = time});
}

TEST(given_times_decide_what_is_open_whatever_their_order) {
    TimelineStream *gc = new_stream("main", 64);
    emit_at(gc, TIMELINE_KIND_ASYNC_END, 200, 0);
    emit_at(gc, TIMELINE_KIND_ASYNC_BEGIN, 100, 0);
    emit_at(gc, TIMELINE_KIND_ASYNC_BEGIN, 300, 1);
    emit_at(gc, TIMELINE_KIND_ASYNC_BEGIN, 500, 2);
    emit_at(gc, TIMELINE_KIND_ASYNC_END, 400, 1);
    emit_at(gc, TIMELINE_KIND_FRAME, 900, 3);
    emit_at(gc, TIMELINE_KIND_FRAME, 800, 4);
    record_noise(gc, 1000);
    Findings findings = findings_of(gc, 5);
    for (size_t i = 0; i < 5; i++)
        ck_assert_uint_eq(findings.of[i].begins, i == 2 || i == 3);
    ck_assert_uint_eq(findings.of[2].start, 500);
    findings_free(&findings);
    release_stream(gc);
}
END_TEST

TEST(an_end_that_fills_an_event_still_carries_its_begin) {
    static char letters[TIMELINE_MAX_STRING];
    TimelineValue text = timeline_string_n(memset(letters, 'x', sizeof letters), sizeof letters);
    TimelineStream *gc = new_stream("main", 300);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 0, "text", text, "more", text);
    record_noise(gc, 1000);
    TIMELINE_ASYNC_END(gc, id, "n", 0, "text", text, "more", text);
    Findings findings = findings_of(gc, 1);
    ck_assert(findings.of[0].begins == 1 && findings.of[0].ends == 1);
    ck_assert(findings.of[0].flags & TIMELINE_RECORD_ARGS_CUT);
    findings_free(&findings);
    release_stream(gc);
}
END_TEST

static bool count_record(const TimelineTrace *trace, const TimelineRecord *record, void *count) {
    *(size_t *)count += trace && record;
    return true;
}

TEST(a_feed_gets_earlier_begins_and_a_sink_does_not) {
    TimelineStream *gc = new_stream("main", 64);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 0);
    (void)TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 1);
    record_noise(gc, 1000);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    size_t received = 0;
    TimelineSink *sink = timeline_sink_start(TIMELINE_ALL_ISOLATES, count_record, &received);
    TIMELINE_ASYNC_END(gc, id, "n", 0);
    (void)start_sleeper(gc, 2, NULL);
    release_stream(gc);
    for (unsigned take = 0; take < 2; take++) {
        Findings findings = findings_in(timeline_feed_take(feed), 3);
        const Found *of = findings.of;
        ck_assert_uint_eq(of[0].begins + of[0].ends + of[1].begins + of[2].asleep, 4 - 4 * take);
        findings_free(&findings);
    }
    timeline_feed_close(feed);
    ck_assert_uint_eq(timeline_sink_stop(sink), 0);
    ck_assert_uint_eq(received, 2);
}
END_TEST

TEST(each_file_of_a_rotation_has_the_operation_that_hangs) {
    TimelineStream *gc = new_stream("main", 64);
    (void)TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 0);
    TimelineRecording *recording = timeline_recording_start(
        TIMELINE_ALL_ISOLATES, "part.timeline", &(TimelineRecordingOptions){.rotate_bytes = 4096});
    record_noise(gc, 10000);
    ASSERT_OK(timeline_recording_stop(recording));
    ck_assert_uint_gt(count_files("part.*"), 2);
    while (count_files("part.*") != 0) {
        Findings findings = findings_in(read_trace(first_file("part.*")), 1);
        ck_assert_uint_eq(findings.of[0].begins, 1);
        findings_free(&findings);
        ck_assert_int_eq(unlink(first_file("part.*")), 0);
    }
    release_stream(gc);
}
END_TEST

TEST(a_rotation_that_drops_ends_does_not_repeat_their_begins_for_ever) {
    TimelineStream *gc = new_stream("main", 64);
    BeginSet series;
    Queue *queue = queue_open(TIMELINE_ALL_ISOLATES, 0, QUEUE_DROP_WHEN_FULL);
    queue_start_series(queue, &series);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 0);
    (void)TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 1);
    record_noise(gc, 1000);
    TIMELINE_ASYNC_END(gc, id, "n", 0);
    record_noise(gc, 1000);
    TimelineTrace *batch = queue_take(queue, REACH_QUEUED, false);
    for (size_t i = 0; i < batch->runs.count; i++)
        begin_set_sift(&series, slot_run_writable(&batch->runs.items[i]),
                       batch->runs.items[i].count);
    Findings findings = findings_in(queue_repeat_begins(queue, &series, batch, 100), 2);
    ck_assert(findings.of[0].begins == 0 && findings.of[1].begins == 1);
    findings_free(&findings);
    timeline_trace_free(batch);
    begin_set_free(&series);
    queue_close(queue);
    release_stream(gc);
}
END_TEST

static void *begin_operation_one(void *stream) {
    (void)TIMELINE_ASYNC_BEGIN(stream, "Operation", "n", 1);
    (void)start_sleeper(stream, 2, NULL);
    return NULL;
}

static void *record_some_noise(void *stream) {
    record_noise(stream, 10);
    return NULL;
}

/* A crash file gets such a begin from a recording that has written only the end. */
TEST(a_begin_whose_end_was_cleared_does_not_seem_open) {
    TimelineStream *gc = new_stream("main", 64);
    (void)TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 0);
    TimelineTrace *trace = timeline_snapshot(timeline_stream_isolate(gc), NULL);
    REQUIRE(trace);
    for (size_t i = 0; i < trace->runs.count; i++) {
        if (trace->runs.items[i].count != 0)
            slot_run_writable(&trace->runs.items[i])->head |= slot_make_flags(SLOT_FLAG_HELD);
    }
    uint64_t cleared_at = timeline_now() + CLOCKS_DIFFER_BY_NS;
    REQUIRE(restore_begins(trace, &(SlotArray){0}, (Interval){INT64_MAX, INT64_MAX}, &cleared_at));
    Findings findings = findings_in(trace, 1);
    ck_assert(findings.of[0].begins == 0 && findings.offered == 0);
    findings_free(&findings);
    release_stream(gc);
}
END_TEST

TEST(an_open_operation_keeps_the_name_of_its_thread) {
    TimelineStream *gc = new_stream("main", 64);
    on_another_thread(begin_operation_one, gc);
    for (int i = 0; i < 1100; i++)
        on_another_thread(record_some_noise, gc);
    Findings findings = findings_of(gc, 3);
    ck_assert(findings.of[1].begins == 1 && findings.of[2].asleep == 1);
    findings_free(&findings);
    release_stream(gc);
}
END_TEST

TEST(a_forked_child_keeps_the_begins_of_the_thread_that_forked) {
    TimelineStream *gc = new_stream("main", 64);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Operation", "n", 0);
    on_another_thread(begin_operation_one, gc);
    pid_t child = fork();
    TIMELINE_ASYNC_END(gc, id, "n", 0);
    Findings findings = findings_of(gc, 2);
    bool right = findings.of[0].begins == 1 && findings.of[0].ends == 1 &&
                 findings.of[1].begins == (child != 0);
    findings_free(&findings);
    if (child == 0)
        _exit(!right);
    ck_assert(right && wait_for(child) == 0);
    release_stream(gc);
}
END_TEST

/* ---- Dumps that race with operations as they change threads ---- */

enum {
    RACERS = 3,
    RACE_OPERATIONS = 6000,
    RACE_PLACES = 8
};

typedef struct Passed {
    size_t number;
    uint64_t id;
    TimelineEvent span;
    TimelineSuspension suspension;
} Passed;

static struct {
    TimelineStream *stream;
    Passed passed[RACE_OPERATIONS];
    bool begun[RACE_OPERATIONS]; /* released once it is recorded, for the dump that acquires it */
    Passed *places[RACE_PLACES];
    size_t next;
} race;

static void race_begin(Passed *operation, size_t number) {
    operation->number = number;
    if (number % 3 == 0)
        operation->id = TIMELINE_ASYNC_BEGIN(race.stream, "Operation", "n", number);
    else if (number % 3 == 1)
        operation->suspension = start_sleeper(race.stream, number, &operation->span);
    else
        operation->span = TIMELINE_BEGIN(race.stream, "Operation", "n", number);
    STORE_RELEASE(race.begun[number], true);
}

static void race_finish(const Passed *operation) {
    TimelineMark mark = timeline_mark(timeline_stream_isolate(race.stream));
    timeline_resume(operation->suspension);
    timeline_resume(timeline_suspend(mark));
    TIMELINE_ASYNC_END(race.stream, operation->id, "n", operation->number);
    if (operation->number % 3 == 1)
        timeline_end(operation->span);
    timeline_suspend(mark);
}

static void *end_span(void *span) {
    timeline_end(*(TimelineEvent *)span);
    return NULL;
}

static void *pass_operations(void *unused) {
    for (size_t number; (number = ADD_RELAXED(race.next, 1)) < RACE_OPERATIONS;) {
        Passed *operation = &race.passed[number];
        race_begin(operation, number);
        if (number % 3 == 2) {
            on_another_thread(end_span, &operation->span);
            continue;
        }
        operation = EXCHANGE_ACQ_REL(race.places[number % RACE_PLACES], operation);
        if (operation)
            race_finish(operation);
    }
    return unused;
}

TEST(a_dump_has_each_operation_once_while_they_change_threads) {
    static bool begun[RACE_OPERATIONS];
    race.stream = new_stream("main", 1 << 17);
    pthread_t threads[RACERS];
    for (size_t i = 0; i < RACERS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, pass_operations, NULL) == 0);
    for (bool last = false; !last;) {
        last = LOAD_RELAXED(race.next) >= RACE_OPERATIONS;
        for (size_t i = 0; i < RACE_OPERATIONS; i++)
            begun[i] = LOAD_ACQUIRE(race.begun[i]);
        Findings findings = findings_of(race.stream, RACE_OPERATIONS);
        for (size_t i = 0; i < RACE_OPERATIONS; i++) {
            const Found *found = &findings.of[i];
            unsigned forms =
                i % 3 == 0 ? found->begins : found->ends + found->running + found->asleep;
            REQUIRE(forms <= 1 && forms >= begun[i]);
        }
        REQUIRE(findings.offered == findings.kept);
        findings_free(&findings);
    }
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    release_stream(race.stream);
}
END_TEST

typedef struct Overtaken {
    TimelineStream *stream;
    uint64_t id;
    TimelineEvent span;
    Findings findings;
} Overtaken;

static void mark_frame(TimelineStream *stream, size_t number) {
    TimelineArg argument = {.key = "n", .value = timeline_uint(number)};
    timeline_emit(stream, &(TimelineEventSpec){.kind = TIMELINE_KIND_FRAME,
                                               .name = "Operation",
                                               .args = &argument,
                                               .arg_count = 1});
}

static void *dump_overtaken(void *context) {
    Overtaken *overtaken = context;
    overtaken->findings = findings_of(overtaken->stream, 6);
    return NULL;
}

static void *end_and_lap_the_ring(void *context) {
    Overtaken *overtaken = context;
    TIMELINE_ASYNC_END(overtaken->stream, overtaken->id);
    timeline_end(overtaken->span);
    mark_frame(overtaken->stream, 3);
    mark_frame(overtaken->stream, 4);
    record_noise(overtaken->stream, 1000);
    mark_frame(overtaken->stream, 5);
    return NULL;
}

/* The dump copies what is open, and then waits for this thread's writer. */
TEST(what_ends_and_is_overwritten_while_a_dump_is_held_up_does_not_seem_open) {
    Overtaken overtaken = {.stream = new_stream("main", 64)};
    overtaken.id = TIMELINE_ASYNC_BEGIN(overtaken.stream, "Operation", "n", 0);
    (void)start_sleeper(overtaken.stream, 1, &overtaken.span);
    mark_frame(overtaken.stream, 2);
    record_noise(overtaken.stream, 1000);
    Lock *lock = &this_thread.writer->lock;
    pthread_t dumper, ender;
    lock_acquire(lock);
    REQUIRE(pthread_create(&dumper, NULL, dump_overtaken, &overtaken) == 0);
    while (LOAD_RELAXED(lock->mutex.sleepers) == 0) /* Relaxed: the lock orders the rest. */
        usleep(100);
    REQUIRE(pthread_create(&ender, NULL, end_and_lap_the_ring, &overtaken) == 0);
    pthread_join(ender, NULL);
    lock_release(lock);
    pthread_join(dumper, NULL);
    for (size_t i = 0; i < overtaken.findings.count; i++) {
        const Found *found = &overtaken.findings.of[i];
        ck_assert_uint_eq(found->begins + found->asleep + found->running, i >= 4);
    }
    findings_free(&overtaken.findings);
    release_stream(overtaken.stream);
}
END_TEST
