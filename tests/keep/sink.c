/* Sinks and feeds. */
#include "runtime/trace/trace.h"
#include "tests/keep/events.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Receiver {
    Census census;
    TimelineStream *stream;
    _Atomic(TimelineSink *) sink;
    atomic_uint calls;
    atomic_bool may_go_on;
} Receiver;

static void start_sink(Receiver *receiver, TimelineRecordFn receive) {
    receiver->stream = new_stream("main", 64);
    receiver->sink =
        timeline_sink_start(timeline_stream_isolate(receiver->stream), receive, receiver);
    ck_assert_msg(receiver->sink, "%s", timeline_last_error());
}

static bool receive_when_let(const TimelineTrace *trace, const TimelineRecord *record,
                             void *context) {
    Receiver *receiver = context;
    receiver->calls++;
    AWAIT(receiver->may_go_on);
    return census_add_record(trace, record, &receiver->census);
}

TEST(a_sink_gets_each_finished_event_without_waiting_for_more) {
    Receiver receiver = {.may_go_on = true};
    start_sink(&receiver, receive_when_let);
    TimelineEvent open = TIMELINE_BEGIN(receiver.stream, "Open");
    record_series(receiver.stream, 3, 0, 2);
    AWAIT(receiver.calls == 2);
    record_on_threads(receiver.stream, 3, 5000);
    ck_assert_uint_eq(timeline_sink_stop(receiver.sink), 0);
    for (int i = 0; i < 3; i++)
        assert_series(&receiver.census.series[i], 0, 5000);
    ck_assert_uint_eq(receiver.calls, 15002);
    timeline_end(open);
    release_stream(receiver.stream);
}
END_TEST

TEST(a_stalled_sink_delays_nobody_and_is_told_what_it_missed) {
    Receiver receiver = {0};
    start_sink(&receiver, receive_when_let);
    record_on_threads(receiver.stream, 2, 200000);
    receiver.may_go_on = true;
    uint64_t missed = timeline_sink_stop(receiver.sink);
    ck_assert_uint_gt(missed, 0);
    ck_assert_uint_eq(missed + receiver.census.finished, 400000);
    release_stream(receiver.stream);
}
END_TEST

static bool receive_and_call_back(const TimelineTrace *trace, const TimelineRecord *record,
                                  void *context) {
    (void)trace, (void)record;
    Receiver *receiver = context;
    TimelineIsolate *isolate = timeline_stream_isolate(receiver->stream);
    TIMELINE_INSTANT(receiver->stream, "Echo");
    if (receiver->calls++ % 100 == 0) {
        timeline_set_thread_name("sink");
        timeline_trace_free(timeline_snapshot(isolate, NULL));
        timeline_clear(isolate);
        timeline_set_streams(isolate, "all");
        timeline_isolate_release(timeline_isolate_create("inner", NULL));
    }
    return true;
}

TEST(a_sink_may_record_dump_clear_and_switch) {
    Receiver receiver = {0};
    start_sink(&receiver, receive_and_call_back);
    TimelineRecording *recording =
        timeline_recording_start(TIMELINE_ALL_ISOLATES, "a.timeline", NULL);
    record_series(receiver.stream, 0, 0, 2000);
    AWAIT(receiver.calls > 4000);
    ck_assert_uint_eq(timeline_sink_stop(receiver.sink), 0);
    ASSERT_OK(timeline_recording_stop(recording));
    ck_assert_uint_eq(census_of_file("a.timeline").finished, 2000 + receiver.calls);
    release_stream(receiver.stream);
}
END_TEST

static bool receive_one(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    (void)trace, (void)record;
    Receiver *receiver = context;
    bool stops = receiver->may_go_on;
    if (stops)
        timeline_sink_stop(receiver->sink);
    receiver->calls++;
    return stops;
}

TEST(a_sink_ends_when_it_returns_false_or_stops_itself) {
    static Receiver refusing, stopping = {.may_go_on = true};
    fail_allocation(-1);
    start_sink(&refusing, receive_one);
    start_sink(&stopping, receive_one);
    record_series(refusing.stream, 0, 0, 1000);
    record_series(stopping.stream, 0, 0, 1000);
    AWAIT(refusing.calls != 0 && stopping.calls != 0);
    timeline_sink_stop(refusing.sink);
    release_stream(refusing.stream);
    release_stream(stopping.stream);
    AWAIT(live_allocations() == 0);
    ck_assert(refusing.calls == 1 && stopping.calls == 1);
}
END_TEST

TEST(a_sink_or_feed_needs_its_arguments) {
    ck_assert_ptr_null(timeline_sink_start(TIMELINE_ALL_ISOLATES, NULL, NULL));
    test_assert_error_has("function");
    ck_assert_ptr_null(timeline_sink_start(NULL, receive_one, NULL));
    ck_assert_ptr_null(timeline_feed_open(NULL, 0));
    ck_assert_ptr_null(timeline_feed_take(NULL));
    ck_assert_uint_eq(timeline_sink_stop(NULL), 0);
    timeline_feed_close(NULL);
}
END_TEST

TEST(a_sink_misses_nothing_when_an_allocation_fails) {
    fail_allocation(-1);
    TimelineStream *gc = new_stream("main", 0);
    long alive = live_allocations();
    bool failed = true;
    for (long index = 0; failed; index++) {
        Census census = {0};
        fail_allocation(index);
        TimelineSink *sink = timeline_sink_start(TIMELINE_ALL_ISOLATES, census_add_record, &census);
        record_series(gc, 0, 0, 200);
        ck_assert_uint_eq(timeline_sink_stop(sink), 0);
        failed = allocation_failed();
        assert_series(&census.series[0], 0, sink ? 200 : 0);
        ck_assert_int_eq(live_allocations(), alive);
    }
    release_stream(gc);
}
END_TEST

static atomic_int refusals_left;

static void *allocate_unless_refusing(size_t size, void *context) {
    (void)context;
    return refusals_left > 0 && refusals_left-- > 0 ? NULL : malloc(size);
}

TEST(a_sink_outlasts_a_long_want_of_memory) {
    ASSERT_OK(timeline_set_allocator(
        &(TimelineAllocator){.allocate = allocate_unless_refusing, .release = release_to_malloc}));
    Receiver receiver = {.may_go_on = true};
    start_sink(&receiver, receive_when_let);
    refusals_left = 10;
    record_series(receiver.stream, 0, 0, 100);
    AWAIT(refusals_left == 0 && receiver.calls == 100);
    ck_assert_uint_eq(timeline_sink_stop(receiver.sink), 0);
    release_stream(receiver.stream);
}
END_TEST

static Census take_census(TimelineFeed *feed) {
    TimelineTrace *trace = timeline_feed_take(feed);
    Census census = {0};
    census_add_trace(&census, trace);
    timeline_trace_free(trace);
    return census;
}

TEST(a_feed_gives_what_is_new_and_counts_what_did_not_fit) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *feed = timeline_feed_open(timeline_stream_isolate(gc), 65536);
    for (uint64_t from = 0; from < 3000; from += 100) {
        record_series(gc, 0, from, 100);
        Census census = take_census(feed);
        assert_series(&census.series[0], from, 100);
    }
    ck_assert_uint_eq(take_census(feed).finished, 0);
    record_on_threads(gc, 1, 10000);
    Census census = take_census(feed);
    ck_assert(census.dropped > 0 && census.kept + census.dropped == 10000);
    timeline_feed_close(feed);
    release_stream(gc);
}
END_TEST

/* Returns how many bytes were taken; -1 on failure. */
static long take_into(FILE *file, TimelineFeed *feed, bool last) {
    const char *bytes;
    size_t length;
    long total = 0;
    do {
        if (timeline_feed_take_native(feed, last, &bytes, &length) != TIMELINE_OK)
            return -1;
        ck_assert(fwrite(bytes, 1, length, file) == length && fflush(file) == 0);
        total += (long)length;
    } while (length != 0);
    return total;
}

TEST(a_native_take_comes_in_small_pieces_and_may_be_ended_partway) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    FILE *file = fopen("a.timeline", "wbe");
    record_series(gc, 0, 0, 20000);
    const char *bytes;
    size_t length;
    ASSERT_OK(timeline_feed_take_native(feed, false, &bytes, &length));
    ck_assert(length != 0 && length <= 64 << 10 && fwrite(bytes, 1, length, file) == length);
    ck_assert_ptr_null(timeline_feed_take(feed));
    record_numbered(gc, 0, 20000);
    ck_assert_int_gt(take_into(file, feed, true), 0);
    ck_assert_int_eq(fclose(file), 0);
    Census census = census_of_file("a.timeline");
    assert_series(&census.series[0], 0, 20001);
    ck_assert(!census.was_cut);
    timeline_feed_close(feed);
    release_stream(gc);
}
END_TEST

TEST(native_takes_make_one_file_and_send_each_name_once) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    FILE *file = fopen("a.timeline", "wbe");
    TimelineEvent open = TIMELINE_BEGIN(gc, "Open");
    record_series(gc, 0, 0, 3000);
    ck_assert_int_gt(take_into(file, feed, false), 3000 * 2);
    ck_assert_int_eq(take_into(file, feed, false), 0);
    record_numbered(gc, 0, 3000);
    ck_assert_int_lt(take_into(file, feed, false),
                     sizeof(TimelineIsolateInfo) + sizeof(ThreadName));
    ck_assert_int_gt(take_into(file, feed, true), 0);
    ck_assert_int_eq(take_into(file, feed, true), 0);
    ck_assert_int_eq(fclose(file), 0);
    Census census = census_of_file("a.timeline");
    assert_series(&census.series[0], 0, 3001);
    ck_assert(census.unfinished == 1 && !census.was_cut);
    timeline_feed_close(feed);
    timeline_end(open);
    release_stream(gc);
}
END_TEST

TEST(a_native_feed_fails_or_is_whole_when_an_allocation_fails) {
    fail_allocation(-1);
    TimelineStream *gc = new_stream("main", 0);
    long alive = live_allocations();
    bool failed = true;
    for (long index = 0; failed; index++) {
        FILE *file = fopen("a.timeline", "wbe");
        fail_allocation(index);
        TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
        record_series(gc, 0, 0, 200);
        take_into(file, feed, false);
        failed = allocation_failed();
        if (take_into(file, feed, true) >= 0)
            ck_assert_uint_eq(census_of_file("a.timeline").finished, 200);
        timeline_feed_close(feed);
        ck_assert(fclose(file) == 0 && live_allocations() == alive);
    }
    release_stream(gc);
}
END_TEST
