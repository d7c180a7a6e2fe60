#include "runtime/base/hints.h"
#include "runtime/service/rpc/rpc.h"
#include "tests/service/calls.h"

#include <inttypes.h>
#include <libwebsockets.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *events_in(TimelineClient *client, const char *window) {
    return at(call(client, "getVMTimeline", "%s", window), "result.traceEvents");
}

TEST(a_window_has_the_spans_that_overlap_it) {
    static const struct {
        const char *window;
        size_t count;
    } cases[] = {
        {"{'timeOriginMicros':150,'timeExtentMicros':0}", 1},
        {"{'timeOriginMicros':'0','timeExtentMicros':'100'}", 1},
        {"{'timeOriginMicros':0,'timeExtentMicros':99}", 0},
        {"{'timeOriginMicros':200,'timeExtentMicros':5}", 1},
        {"{'timeOriginMicros':201,'timeExtentMicros':5}", 0},
        {"{'timeOriginMicros':150,'timeExtentMicros':-5}", 0},
        {"{'timeOriginMicros':-1,'timeExtentMicros':-1}", 1},
        {"{'timeOriginMicros':900}", 1},
        {"{'timeOriginMicros':1,'timeExtentMicros':9223372036854775807}", 1},
        {"{'timeOriginMicros':-9223372036854775807,'timeExtentMicros':5}", 0},
    };
    TimelineClient *client = connect_with(NULL);
    record_timed(start_isolate("main", 0), "Old", 100500, 200500);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        ck_assert_msg(count_named(events_in(client, cases[i].window), "Old") == cases[i].count,
                      "%s", cases[i].window);
    json_t *whole = call(client, "getVMTimeline", "{}");
    ck_assert_int_eq(number_in(whole, "result.timeOriginMicros"), 100);
    ck_assert_int_eq(number_in(whole, "result.timeExtentMicros"), 100);
}
END_TEST

TEST(a_large_reply_comes_in_small_pieces) {
    TimelineClient *client = connect_with(NULL);
    record_spans(start_isolate("main", 1 << 15), "Work", 20000);
    TimelineReply *reply = NULL;
    ASSERT_OK(timeline_client_get(client, "getVMTimeline", NULL, 0, &reply));
    const char *bytes = NULL;
    size_t length = 0;
    size_t total = 0;
    while (timeline_reply_next(reply, &bytes, &length) == TIMELINE_PIECE_MORE) {
        ck_assert_uint_lt(length, 128 << 10);
        total += length;
    }
    timeline_reply_free(reply);
    ck_assert_uint_gt(total, 1000000);
    ck_assert_uint_eq(count_named(events_in(client, "{}"), "Work"), 20000);
}
END_TEST

TEST(base64_holds_the_bytes_of_the_download) {
    TimelineIsolate *isolate = start_isolate("main", 1 << 15);
    for (size_t round = 0; round < 6; round++) {
        record_spans(isolate, "Work", round * round * 301);
        /* Two dumps of a running process differ in their moments. */
        TimelineClient *client =
            connect_with(&(TimelineRpcOptions){.trace = timeline_snapshot(isolate, NULL)});
        TimelineReply *reply = NULL;
        size_t length = 0;
        ASSERT_OK(
            timeline_client_get(client, "download", (const char *[]){"format=pftrace"}, 1, &reply));
        ck_assert_str_eq(timeline_reply_file_name(reply), "trace.pftrace");
        const char *bytes = read_bytes(reply, &length);
        char *expected = malloc(2 * length + 8);
        lws_b64_encode_string(bytes, (int)length, expected, (int)(2 * length + 8));
        ck_assert(strcmp(text_in(call(client, "getPerfettoVMTimeline", "{}"), "result.trace"),
                         expected) == 0);
        free(expected);
    }
}
END_TEST

static void live_briefly(const char *name, size_t spans) {
    TimelineIsolate *isolate = start_isolate(name, 1 << 15);
    record_spans(isolate, name, spans);
    timeline_isolate_release(isolate);
}

TEST(ended_isolates_are_kept_until_cleared) {
    TimelineClient *client = connect_with(NULL);
    live_briefly("Brief", 3);
    live_briefly("Silent", 0);
    record_spans(start_isolate("main", 0), "Work", 1);
    ck_assert_uint_eq(size_in(call(client, "getVM", "{}"), "result.isolates"), 1);
    ck_assert_str_eq(
        text_in(call(client, "getIsolate", "{'isolateId':'isolates/1'}"), "result.kind"),
        "Collected");
    ck_assert_uint_eq(count_named(events_in(client, "{}"), "Brief"), 3);
    ck_assert_uint_eq(count_named(events_in(client, "{'isolateId':'isolates/1'}"), "Brief"), 3);
    ck_assert_uint_eq(
        count_named(events_in(client, "{'timeOriginMicros':0,'timeExtentMicros':1}"), "Brief"), 0);
    json_t *status = call(client, "getTimelineStatus", "{}");
    ck_assert_uint_eq(size_in(status, "result.isolates"), 2);
    ck_assert(json_is_true(at(status, "result.isolates.1.ended")));

    TimelineReply *under_way = NULL;
    ASSERT_OK(timeline_client_get(client, "getVMTimeline", NULL, 0, &under_way));
    call(client, "clearVMTimeline", "{}");
    ck_assert_uint_eq(count_named(events_in(client, "{}"), "Brief"), 0);
    ck_assert_uint_eq(count_named(at(read_json(under_way), "result.traceEvents"), "Brief"), 3);
}
END_TEST

TEST(the_oldest_ended_isolates_make_room) {
    TimelineClient *client = connect_with(&(TimelineRpcOptions){.ended_bytes = 256 << 10});
    live_briefly("First", 100);
    for (int i = 0; i < 200; i++)
        live_briefly("Middle", 100);
    live_briefly("Last", 100);
    live_briefly("Huge", 20000);
    json_t *ended = at(call(client, "getTimelineStatus", "{}"), "result.ended");
    ck_assert_int_le(number_in(ended, "bytes"), 256 << 10);
    ck_assert_int_ge(number_in(ended, "count"), 20);
    ck_assert_int_eq(number_in(ended, "count") + number_in(ended, "forgotten"), 203);
    json_t *events = events_in(client, "{}");
    ck_assert_uint_eq(count_named(events, "First") + count_named(events, "Huge"), 0);
    ck_assert_uint_eq(count_named(events, "Last"), 100);
}
END_TEST

TEST(status_gives_fill_and_losses) {
    TimelineClient *client = connect_with(NULL);
    start_isolate("Quiet", 0);
    record_spans(start_isolate("Flooded", 1024), "Work", 10000);
    json_t *first = at(call(client, "getTimelineStatus", "{'busiestFirst':true,'limit':1}"),
                       "result.isolates.0");
    ck_assert_str_eq(text_in(first, "name"), "Flooded");
    ck_assert_int_eq(number_in(first, "kept") + number_in(first, "overwritten"), 10000);
    ck_assert_int_eq(number_in(first, "capacity"), 1024);
    ck_assert_uint_eq(size_in(first, "recordedStreams"), 5);
    json_t *filtered = call(client, "getTimelineStatus", "{'filter':'qui'}");
    ck_assert_int_eq(number_in(filtered, "result.isolateCount"), 2);
    ck_assert_uint_eq(count_named(at(filtered, "result.isolates"), "Quiet"), 1);
    ck_assert_int_eq(number_in(filtered, "result.matchCount"), 1);
}
END_TEST

TEST(the_profile_is_counted_or_else_made_from_events) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 1024);
    record_timed(isolate, "Outer", 100, 200);
    record_timed(isolate, "Inner", 110, 140);
    json_t *profile = at(call(client, "getProfile", "{}"), "result");
    ck_assert_str_eq(text_in(profile, "source"), "events");
    ck_assert_int_eq(number_in(profile, "nodes.0.selfNanos"), 70);
    ck_assert_int_eq(number_in(profile, "nodes.0.parent"), -1);
    ck_assert_int_eq(number_in(profile, "nodes.1.parent"), 0);
    ck_assert(json_is_true(at(call(client, "getProfile", "{'limit':1}"), "result.truncated")));
    ASSERT_OK(timeline_profile_start(isolate, 0));
    record_spans(isolate, "Work", 5000);
    profile = at(call(client, "getProfile", "{}"), "result");
    ck_assert_str_eq(text_in(profile, "source"), "counted");
    ck_assert_int_eq(number_in(profile, "nodes.0.count"), 5000);
}
END_TEST

TEST(costs_are_cut_to_the_range_and_count_recursion_once) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    record_timed(isolate, "Walk", 100, 200);
    record_timed(isolate, "Visit", 110, 190);
    record_timed(isolate, "Walk", 120, 180);
    json_int_t start = number_in(call(client, "getSpans", "{}"), "result.firstNanos");
    json_t *cut = call(client, "getCostliestSpans", "{'fromNanos':%lld,'toNanos':%lld}", start + 5,
                       start + 18);
    ck_assert_int_eq(number_in(cut, "result.spans.0.selfNanos"), 8);
    ck_assert_int_eq(number_in(cut, "result.spans.1.selfNanos"), 5);
    ck_assert_int_eq(number_in(cut, "result.spans.0.count"), 0);
    json_t *walk = at(call(client, "getCostliestSpans", "{}"), "result.spans.0");
    ck_assert_int_eq(number_in(walk, "maxStart"), start);
    ck_assert_int_eq(json_object_del(walk, "maxStart"), 0);
    ck_assert_str_eq(printed(walk, NULL),
                     "{'name':'Walk','stream':'GC','file':'','line':0,'count':2,"
                     "'totalNanos':100,'selfNanos':80,'openNanos':0,'maxNanos':100}");
}
END_TEST

TEST(an_open_span_and_its_namesake_inside_it_count_once) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    timeline_begin_named(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Walk");
    record_spans(isolate, "Walk", 1);
    json_t *picture = call(client, "getSpans", "{}");
    json_t *walk = at(call(client, "getCostliestSpans", "{'held':true}"), "result.spans.0");
    ck_assert_int_eq(number_in(walk, "totalNanos"), number_in(picture, "result.spans.0.duration"));
    ck_assert_int_eq(number_in(walk, "count"), 1);
    ck_assert_int_eq(number_in(walk, "maxNanos"), number_in(picture, "result.spans.1.duration"));
}
END_TEST

static int compare_falling(const void *left, const void *right) {
    return *(const int *)right - *(const int *)left;
}

TEST(the_picture_lists_the_longest_and_counts_the_rest) {
    enum {
        SPANS = 500
    };
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    uint64_t seed = 5;
    int lengths[SPANS];
    for (size_t i = 0; i < SPANS; i++) {
        lengths[i] = 1 + (int)test_random(&seed, 200);
        record_timed(isolate, "Work", 1000 * (i + 1), 1000 * (i + 1) + (uint64_t)lengths[i]);
    }
    qsort(lengths, SPANS, sizeof *lengths, compare_falling);
    for (size_t limit = 1; limit <= SPANS; limit += 1 + test_random(&seed, 60)) {
        json_t *picture = at(call(client, "getSpans", "{'limit':%zu}", limit), "result");
        ck_assert_uint_eq(size_in(picture, "spans"), limit);
        json_int_t difference = 0;
        for (size_t i = 0; i < limit; i++)
            difference +=
                number_in(json_array_get(at(picture, "spans"), i), "duration") - lengths[i];
        ck_assert_int_eq(difference, 0);
        json_int_t unlisted = 0;
        for (size_t i = 0; i < size_in(picture, "lanes.0.unlisted"); i++)
            unlisted += json_integer_value(json_array_get(at(picture, "lanes.0.unlisted"), i));
        ck_assert_int_eq(unlisted, SPANS - (json_int_t)limit);
    }
}
END_TEST

TEST(a_held_picture_outlives_the_ring) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 1024);
    record_spans(isolate, "Before", 5);
    call(client, "getSpans", "{}");
    record_spans(isolate, "After", 5000);
    ck_assert_uint_eq(
        count_named(at(call(client, "getSpans", "{'held':true}"), "result.spans"), "Before"), 5);
    ck_assert_uint_eq(count_named(at(call(client, "getSpans", "{}"), "result.spans"), "Before"), 0);
}
END_TEST

TEST(held_copies_are_capped) {
    TimelineClient *first = connect_with(NULL);
    TimelineClient *second = timeline_client_open(first->rpc, NULL);
    record_spans(start_isolate("main", 1024), "Work", 5);
    first->rpc->max_held_bytes = 1;
    ck_assert_int_eq(number_in(call(first, "getSpans", "{}"), "result.copy"), 0);
    first->rpc->max_held_bytes = SIZE_MAX;
    ck_assert_int_eq(number_in(call(first, "getSpans", "{}"), "result.copy"), 1);
    first->rpc->max_held_bytes = first->held_bytes * 3 / 2;
    json_t *unheld = call(second, "getSpans", "{}");
    ck_assert_int_eq(number_in(unheld, "result.copy"), 0);
    ck_assert_uint_eq(count_named(at(unheld, "result.spans"), "Work"), 5);
    ck_assert_int_eq(number_in(call(first, "getSpans", "{}"), "result.copy"), 2);
    timeline_client_close(second);
}
END_TEST

TEST(a_copy_past_the_cap_keeps_the_latest_events) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 1 << 19);
    record_spans(isolate, "Early", 100000);
    record_spans(isolate, "Late", 100000);
    call(client, "getSpans", "{'limit':1}");
    size_t cap = client->rpc->max_held_bytes = client->held_bytes / 2;
    json_t *picture = call(client, "getSpans", "{'limit':1}");
    ck_assert(json_is_true(at(picture, "result.isPartial")));
    ck_assert_int_eq(number_in(picture, "result.copy"), 2);
    ck_assert_uint_le(client->held_bytes, cap);
    timeline_clear(TIMELINE_ALL_ISOLATES);
    json_t *rows = at(call(client, "getCostliestSpans", "{'held':true}"), "result.spans");
    ck_assert_uint_eq(count_named(rows, "Early"), 0);
    ck_assert_uint_eq(count_named(rows, "Late"), 1);
}
END_TEST

TEST(a_flame_graph_keeps_its_widest_boxes_however_many_stacks_there_are) {
    TimelineClient *client = connect_with(NULL);
    TimelineStream *gc =
        timeline_builtin_stream(start_isolate("main", 1 << 21), TIMELINE_STREAM_GC);
    TimelineLabel names[1010];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%zu", i);
        names[i] = timeline_label(name);
    }
    TimelineEvent deep[5];
    for (size_t i = 0; i < COUNT_OF(deep); i++)
        deep[i] = TIMELINE_BEGIN(gc, "Deep");
    usleep(100000);
    for (size_t i = COUNT_OF(deep); i-- != 0;)
        timeline_end(deep[i]);
    for (size_t outer = 0; outer < COUNT_OF(names); outer++) {
        TimelineEvent span = timeline_begin(gc, names[outer]);
        for (size_t inner = 0; inner < COUNT_OF(names); inner++)
            timeline_end(timeline_begin(gc, names[inner]));
        timeline_end(span);
        if (outer == 20) {
            json_t *graph = at(call(client, "getFlameGraph", "{}"), "result");
            ck_assert(json_is_true(at(graph, "truncated")));
            ck_assert_uint_eq(count_named(at(graph, "nodes"), "Deep"), COUNT_OF(deep));
        }
    }
    json_t *graph = at(call(client, "getFlameGraph", "{}"), "result");
    ck_assert(json_is_true(at(graph, "truncated")));
    ck_assert_uint_eq(count_named(at(graph, "nodes"), "Deep"), COUNT_OF(deep));
    ck_assert_int_gt(number_in(graph, "leftOutWeight"), 0);
}
END_TEST

TEST(a_copy_is_shared_only_under_the_same_token) {
    TimelineClient *owner = connect_with(NULL);
    TimelineClient *tenant =
        timeline_client_open(owner->rpc, &(TimelineClientOptions){.tenant = 1});
    record_spans(start_isolate("main", 1024), "Work", 5);
    ck_assert_int_eq(number_in(call(owner, "getSpans", "{}"), "result.copy"), 1);
    timeline_clear(TIMELINE_ALL_ISOLATES);
    ck_assert_uint_eq(count_named(events_in(owner, "{'copy':1}"), "Work"), 5);
    assert_error(call(tenant, "getVMTimeline", "{'copy':1}"), -32602, "that copy");
    call(owner, "getSpans", "{}");
    assert_error(call(owner, "getVMTimeline", "{'copy':1}"), -32602, "that copy");
    timeline_client_close(tenant);
}
END_TEST

TEST(a_file_is_served_in_place_of_the_process) {
    record_spans(start_isolate("one", 0), "One", 1);
    record_spans(start_isolate("other", 0), "Other", 2);
    TimelineTrace *trace = timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL);
    TimelineIsolate *later = start_isolate("later", 0);
    TimelineClient *client = connect_with(&(TimelineRpcOptions){.trace = trace});
    ck_assert_uint_eq(size_in(call(client, "getVM", "{}"), "result.isolates"), 2);
    json_t *events = events_in(client, "{'isolateId':'isolates/2'}");
    ck_assert_uint_eq(count_named(events, "Other"), 2);
    ck_assert_uint_eq(count_named(events, "One"), 0);
    ck_assert_int_eq(number_in(call(client, "getSpans", "{}"), "result.firstNanos"), 0);
    assert_error(call(client, "clearVMTimeline", "{}"), 100, "shows a file");
    call(client, "setVMTimelineFlags", "{'recordedStreams':[]}");
    ck_assert_uint_eq(timeline_enabled_streams(later), 31);
    timeline_client_close(client);
    timeline_trace_free(trace);
}
END_TEST

TEST(a_counter_enters_a_range_with_its_latest_value) {
    TimelineClient *client = connect_with(NULL);
    TimelineStream *gc = timeline_builtin_stream(start_isolate("main", 0), TIMELINE_STREAM_GC);
    TIMELINE_COUNTER(gc, "Heap", 9);
    TIMELINE_COUNTER(gc, "Heap", 7);
    timeline_end(TIMELINE_BEGIN(gc, "Later"));
    json_t *reply = call(client, "getSpans", "{'lastNanos':1}");
    ck_assert_str_eq(text_in(reply, "result.counters.0.name"), "Heap");
    ck_assert_str_eq(printed(reply, "result.counters.0.values.0"), "7.0");
    ck_assert_int_eq(number_in(reply, "result.offLanes"), 0);
}
END_TEST

TEST(the_picture_has_operations_as_the_model_pairs_them) {
    TimelineClient *client = connect_with(NULL);
    TimelineStream *gc = timeline_builtin_stream(start_isolate("main", 0), TIMELINE_STREAM_GC);
    uint64_t first = TIMELINE_ASYNC_BEGIN(gc, "Fetch", "path", "/a");
    TIMELINE_ASYNC_BEGIN(gc, "Stuck");
    TIMELINE_FRAME(gc, "Screen");
    TIMELINE_ASYNC_END(gc, first, "status", 200);
    TIMELINE_FRAME(gc, "Screen");
    json_int_t before = number_in(call(client, "getSpans", "{}"), "result.lastNanos");
    json_t *picture = at(call(client, "getSpans", "{}"), "result");
    json_t *totals = at(call(client, "getCostliestSpans", "{'held':true}"), "result");
    ck_assert_uint_eq(size_in(picture, "spans"), 4);
    ck_assert_str_eq(printed(picture, "spans.0.args"), "[['path','/a'],['status','200']]");
    ck_assert_int_eq(number_in(picture, "spans.0.duration"),
                     number_in(totals, "async.1.totalNanos"));
    ck_assert_int_eq(number_in(picture, "spans.1.duration"),
                     number_in(totals, "async.0.openNanos"));
    ck_assert_int_eq(number_in(picture, "spans.1.depth"), 1);
    ck_assert(json_is_true(at(picture, "spans.1.unfinished")));
    ck_assert_int_gt(number_in(picture, "spans.1.start") + number_in(picture, "spans.1.duration"),
                     before);
    ck_assert_int_eq(number_in(picture, "spans.2.duration"),
                     number_in(totals, "frames.0.maxNanos"));
    ck_assert_str_eq(text_in(picture, "lanes.0.kind"), "async");
    ck_assert_str_eq(text_in(picture, "lanes.1.kind"), "frames");
    ck_assert_uint_eq(size_in(call(client, "getSpans", "{'name':'Fetch'}"), "result.spans"), 1);
}
END_TEST

TEST(a_span_that_hangs_lasts_until_the_question) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    timeline_begin_named(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Deadlocked");
    uint64_t begun = timeline_now();
    record_spans(isolate, "Work", 1);
    call(client, "getVM", "{}");
    json_int_t waited = (json_int_t)(timeline_now() - begun);
    json_t *picture = call(client, "getSpans", "{}");
    ck_assert(json_is_true(at(picture, "result.spans.0.unfinished")));
    ck_assert_int_ge(number_in(picture, "result.spans.0.duration"), waited);
    json_t *nodes = at(call(client, "getProfile", "{}"), "result.nodes");
    ck_assert_int_ge(number_in(nodes, "0.totalNanos"), waited);
    ck_assert_int_eq(number_in(nodes, "0.selfNanos") + number_in(nodes, "1.totalNanos"),
                     number_in(nodes, "0.totalNanos"));
}
END_TEST
