/* What fires a trigger, and what its files say of it. */
#include "tests/keep/operations.h"

#include "tests/support/events.h"

#include "runtime/model/model.h"
#include "runtime/trace/usage.h"

#include <string.h>
#include <unistd.h>

static const uint64_t millisecond = 1000000, minute = 60000 * 1000000ULL;

static TimelineTrigger *start_trigger(uint64_t longer_than, TimelineTriggerOptions options) {
    options.stream = "GC";
    options.longer_than = longer_than;
    options.format = TIMELINE_FORMAT_NATIVE;
    TimelineTrigger *trigger = timeline_trigger_start(TIMELINE_ALL_ISOLATES, "out", &options);
    ck_assert_msg(trigger, "%s", timeline_last_error());
    return trigger;
}

/* What all of a trigger's files name. */
typedef struct Named {
    size_t open, ended;
    uint64_t lost, slowest_ns;
} Named;

typedef struct CauseSearch {
    SpanVisitor visitor;
    const TriggerCause *cause;
    bool found;
} CauseSearch;

static bool is_cause(const Operation *operation, const TriggerCause *cause) {
    uint64_t elapsed = operation->elapsed.to - operation->elapsed.from;
    return operation->elapsed.from == cause->start &&
           (cause->is_open || (!operation->is_open && elapsed == cause->elapsed_ns));
}

static bool search_span(SpanVisitor *visitor, NestedSpan *span, const Operation *operation) {
    CauseSearch *search = (CauseSearch *)visitor;
    search->found |= span && is_cause(operation, search->cause);
    return true;
}

static bool leave_span(SpanVisitor *visitor, const NestedSpan *span) {
    return visitor && span;
}

static void require_whole(const Model *model, const TriggerCause *cause) {
    TimeRange range = {cause->start, cause->start + cause->elapsed_ns};
    CauseSearch search = {
        {.range = range, .enter = search_span, .leave = leave_span}, cause, false};
    REQUIRE(model_walk_spans(model, &search.visitor));
    for (size_t i = 0; i < model->operations.count; i++)
        search.found |= is_cause(&model->operations.items[i], cause);
    REQUIRE(search.found && cause->elapsed_ns > cause->limit_ns);
}

/* Deletes the files. Each must hold the operations that it names, and no frame that was never
 * recorded, which would be longer than any here. */
static Named take_files(void) {
    Named named = {0};
    while (count_files("out/*") != 0) {
        TimelineTrace *trace = read_trace(first_file("out/*"));
        Model *model = model_open(trace);
        REQUIRE(model && trace->causes.count != 0);
        const TriggerCause *slowest = trace->causes.items;
        REQUIRE(strstr(first_file("out/*"), slowest->name));
        for (const TriggerCause *cause = slowest; cause != slowest + trace->causes.count; cause++) {
            require_whole(model, cause);
            REQUIRE(cause->elapsed_ns <= slowest->elapsed_ns);
            *(cause->is_open ? &named.open : &named.ended) += 1;
        }
        for (size_t i = 0; i < model->operations.count; i++) {
            const Operation *operation = &model->operations.items[i];
            REQUIRE(operation->kind != OPERATION_FRAME || operation->is_open ||
                    operation->elapsed.to - operation->elapsed.from <= 2 * minute);
        }
        named.lost = GREATER(named.lost, trace->losses.trigger_causes);
        named.slowest_ns = GREATER(named.slowest_ns, slowest->elapsed_ns);
        model_close(model);
        Findings findings = findings_in(trace, 0);
        findings_free(&findings);
        ck_assert_int_eq(unlink(first_file("out/*")), 0);
    }
    return named;
}

static void emit_at(TimelineStream *stream, TimelineKind kind, uint64_t time) {
    timeline_emit(stream, &(TimelineEventSpec){.kind = kind,
                                               .name = "Operation",
                                               .value = timeline_uint(1),
                                               .timed = true,
                                               .start = time});
}

/* Given times lie ahead, so that nothing is open past its limit. */
TEST(spans_async_operations_and_frames_are_in_a_file_whatever_the_noise) {
    enum {
        ROUNDS = 40
    };
    TimelineStream *gc = new_stream("main", 64);
    TimelineTrigger *trigger = start_trigger(minute, (TimelineTriggerOptions){0});
    uint64_t time = timeline_now() + minute;
    for (uint64_t round = 0; round < ROUNDS; round++, time += 10 * minute) {
        TIMELINE_SPAN(gc, time, time + 2 * minute, "Span");
        emit_at(gc, TIMELINE_KIND_ASYNC_BEGIN, time);
        emit_at(gc, TIMELINE_KIND_FRAME, time);
        record_noise(gc, 1000);
        emit_at(gc, TIMELINE_KIND_ASYNC_END, time + 2 * minute);
        for (uint64_t since = 2 * minute; since < 10 * minute; since += minute)
            emit_at(gc, TIMELINE_KIND_FRAME, time + since);
        record_noise(gc, 1000);
    }
    ASSERT_OK(timeline_trigger_stop(trigger));
    Named named = take_files();
    ck_assert(named.ended == (size_t)3 * ROUNDS && named.open + named.lost == 0);
    release_stream(gc);
}
END_TEST

/* No copy is taken while one waits for its turn, so the ring has lost most of these by then. */
TEST_IF(SYSTEM_HAS_THREAD_COUNTERS,
        a_cause_that_the_ring_has_lost_still_says_whether_it_ran_or_waited) {
    enum {
        ROUNDS = 6
    };
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "GC,Threads"});
    TimelineStream *gc = gc_of(isolate);
    ASSERT_OK(timeline_stream_set_capacity(gc, 64));
    TimelineTrigger *trigger =
        start_trigger(millisecond, (TimelineTriggerOptions){.min_interval = minute});
    for (int round = 0; round < ROUNDS; round++) {
        TimelineEvent slow = TIMELINE_BEGIN(gc, "Slow");
        sleep_ms(3);
        timeline_end(slow);
        for (int i = 0; i < 1000; i++)
            TIMELINE_INSTANT(gc, "Noise");
    }
    ASSERT_OK(timeline_trigger_stop(trigger));
    size_t measured = 0;
    while (count_files("out/*") != 0) {
        TimelineTrace *trace = read_trace(first_file("out/*"));
        SlotCursor cursor = {.trace = trace};
        for (const Slot *slot; (slot = slot_cursor_next(&cursor));)
            measured += slot_usage(slot).known != 0;
        timeline_trace_free(trace);
        ck_assert_int_eq(unlink(first_file("out/*")), 0);
    }
    ck_assert_uint_ge(measured, ROUNDS);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_coroutine_fires_by_its_elapsed_time_and_not_for_each_piece) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineTrigger *trigger = start_trigger(millisecond, (TimelineTriggerOptions){0});
    TimelineEvent spans[2];
    TimelineSuspension busy = start_sleeper(gc, 0, &spans[0]),
                       idle = start_sleeper(gc, 1, &spans[1]);
    TimelineSuspension abandoned = start_sleeper(gc, 2, NULL);
    for (int turn = 0; turn < 4; turn++) {
        TimelineMark mark = timeline_mark(timeline_stream_isolate(gc));
        timeline_resume(busy);
        sleep_ms(2);
        if (turn == 3)
            timeline_end(spans[0]);
        busy = timeline_suspend(mark);
    }
    timeline_end(spans[1]);
    timeline_abandon(idle);
    timeline_abandon(abandoned);
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert_uint_eq(take_files().ended, 3);
    release_stream(gc);
}
END_TEST

TEST(a_threshold_leaves_out_nothing_that_fires) {
    TimelineStream *gc = new_stream("main", 0);
    timeline_stream_set_threshold(gc, 10 * minute);
    TimelineTrigger *trigger = start_trigger(millisecond, (TimelineTriggerOptions){0});
    TimelineTrigger *patient = start_trigger(minute, (TimelineTriggerOptions){0});
    TimelineEvent resumed, asleep;
    TimelineSuspension suspension = start_sleeper(gc, 0, &resumed);
    TimelineSuspension idle = start_sleeper(gc, 1, &asleep);
    TimelineEvent running = TIMELINE_BEGIN(gc, "Running");
    sleep_ms(2);
    timeline_end(running);
    timeline_resume(suspension);
    timeline_end(resumed);
    timeline_end(asleep);
    timeline_abandon(idle);
    uint64_t now = timeline_now();
    TIMELINE_SPAN(gc, now, now + 2 * millisecond, "Given");
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert_uint_eq(take_files().ended, 4);
    timeline_end(TIMELINE_BEGIN(gc, "Quick"));
    TimelineTrace *trace = timeline_snapshot(timeline_stream_isolate(gc), NULL);
    ck_assert_uint_eq(trace->isolates.items->kept, 4);
    timeline_trace_free(trace);
    ASSERT_OK(timeline_trigger_stop(patient));
    release_stream(gc);
}
END_TEST

static size_t count_causes_in_files(void) {
    glob_t found;
    if (glob("out/*", 0, NULL, &found) != 0)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        TimelineTrace *trace = read_trace(found.gl_pathv[i]);
        count += trace->causes.count;
        timeline_trace_free(trace);
    }
    globfree(&found);
    return count;
}

TEST(what_hangs_fires_once_while_it_is_open_and_once_at_its_end) {
    TimelineStream *gc = new_stream("main", 64);
    TimelineTrigger *trigger =
        start_trigger(millisecond, (TimelineTriggerOptions){.min_interval = 1});
    TimelineEvent sleeping, resumed;
    (void)start_sleeper(gc, 0, &sleeping);
    uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Async");
    TIMELINE_FRAME(gc, "Frames");
    TimelineEvent running = TIMELINE_BEGIN(gc, "Running");
    timeline_resume(start_sleeper(gc, 1, &resumed));
    record_noise(gc, 1000);
    AWAIT(count_causes_in_files() >= 5);
    TimelineEvent later = TIMELINE_BEGIN(gc, "Later"); /* the looks that find it pass the others */
    AWAIT(count_causes_in_files() >= 6);
    Named named = take_files();
    ck_assert(named.open == 6 && named.ended == 0);
    timeline_end(later);
    timeline_end(resumed);
    timeline_end(running);
    timeline_end(sleeping);
    TIMELINE_ASYNC_END(gc, id);
    TIMELINE_FRAME(gc, "Frames");
    timeline_stream_set_enabled(gc, false); /* or the new frame might hang too */
    ASSERT_OK(timeline_trigger_stop(trigger));
    named = take_files();
    ck_assert(named.open == 0 && named.ended == 6);
    release_stream(gc);
}
END_TEST

TEST(what_is_open_past_its_limit_fires_as_its_isolate_or_its_trigger_ends) {
    TimelineTrigger *trigger = start_trigger(millisecond, (TimelineTriggerOptions){0});
    TimelineStream *ends = new_stream("ends", 0), *stays = new_stream("stays", 0);
    (void)TIMELINE_ASYNC_BEGIN(ends, "First");
    (void)TIMELINE_ASYNC_BEGIN(stays, "Second");
    sleep_ms(2);
    ASSERT_OK(timeline_isolate_shutdown(timeline_stream_isolate(ends)));
    ASSERT_OK(timeline_trigger_stop(trigger));
    ck_assert_uint_eq(take_files().open, 2);
    release_stream(ends);
    release_stream(stays);
}
END_TEST

TEST(a_storm_is_counted_and_cannot_hide_the_slowest) {
    enum {
        STORM = 20000
    };
    TimelineStream *gc = new_stream("main", 64);
    TimelineTrigger *trigger =
        start_trigger(10, (TimelineTriggerOptions){.min_interval = 60 * minute});
    for (uint64_t i = 0; i < STORM; i++)
        TIMELINE_SPAN(gc, 1000 * i, 1000 * i + (i == STORM - 100 ? 900 : 20), "Span");
    ASSERT_OK(timeline_trigger_stop(trigger));
    Named named = take_files();
    ck_assert(named.lost != 0 && named.ended + named.lost == STORM && named.slowest_ns == 900);
    release_stream(gc);
}
END_TEST

TEST(each_slow_span_of_brief_isolates_is_in_a_file_or_counted) {
    enum {
        ISOLATES = 200
    };
    TimelineTrigger *trigger =
        start_trigger(10, (TimelineTriggerOptions){.min_interval = millisecond, .max_files = 3});
    uint64_t seed = 3;
    for (uint64_t i = 0; i < ISOLATES; i++) {
        TimelineStream *gc = new_stream("brief", 64);
        TIMELINE_SPAN(gc, 1000, 1020 + test_random(&seed, 1000), "Span");
        usleep(test_random(&seed, 200));
        release_stream(gc);
    }
    ASSERT_OK(timeline_trigger_stop(trigger));
    Named named = take_files();
    ck_assert_uint_eq(named.ended + named.lost, ISOLATES);
}
END_TEST

static TimelineStatus configure_trigger(const char *rules) {
    return timeline_configure(&(TimelineSettings){.trigger = rules, .dir = "out"});
}

TEST(the_setting_takes_several_rules) {
    ASSERT_FAILS(configure_trigger("GC:1ms,API"), TIMELINE_ERROR_ARGUMENT,
                 "\"API\" is not STREAM:");
    ASSERT_FAILS(configure_trigger("GC:1ms,CG:1s"), TIMELINE_ERROR_ARGUMENT, "\"CG\"");
    ASSERT_FAILS(configure_trigger("GC:1,API:1s"), TIMELINE_ERROR_ARGUMENT, "\"1\" is not a dur");
    ASSERT_FAILS(configure_trigger("GC:1ms,"), TIMELINE_ERROR_ARGUMENT, "is not STREAM:");
    ASSERT_OK(configure_trigger("gc:1h, API:3m ,GC:1m"));
    TimelineIsolate *isolate = timeline_isolate_create("main", &(TimelineOptions){.directory = ""});
    TIMELINE_SPAN(timeline_stream(isolate, "API"), 1, 2 * minute, "Quick");
    TIMELINE_SPAN(timeline_stream(isolate, "GC"), 1, 2 * minute, "Pause");
    AWAIT(count_files("out/trigger-main-Pause-*.json") == 1);
    TIMELINE_SPAN(timeline_stream(isolate, "API"), 1, 4 * minute, "Call/1");
    ASSERT_OK(timeline_configure_finish());
    ck_assert(count_files("out/trigger-main-Call_1-*.json") == 1 && count_files("out/*") == 2);
    timeline_isolate_release(isolate);
}
END_TEST
