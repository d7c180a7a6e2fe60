#include "tests/service/calls.h"

#include <string.h>
#include <unistd.h>

static void count_wake(void *wakes) {
    ++*(int *)wakes;
}

TEST(listeners_hear_of_isolates_and_switches) {
    int wakes = 0;
    TimelineClient *deaf = connect_with(NULL);
    TimelineClient *client =
        connect_again(&(TimelineClientOptions){.wake = count_wake, .context = &wakes});
    assert_error(call(client, "streamCancel", "{'streamId':'Isolate'}"), 104, "not subscribed");
    call(client, "streamListen", "{'streamId':'Isolate'}");
    assert_error(call(client, "streamListen", "{'streamId':'Isolate'}"), 103, "already");
    timeline_isolate_release(start_isolate("brief", 0));
    ck_assert_int_eq(wakes, 1);
    ck_assert_str_eq(text_in(next_event(client), "kind"), "IsolateStart");
    ck_assert_str_eq(text_in(next_event(client), "kind"), "IsolateRunnable");
    ck_assert_str_eq(text_in(next_event(client), "isolate.name"), "brief");
    ck_assert_ptr_null(next_event(client));
    ck_assert(!timeline_client_needs_polling(client));

    call(client, "streamListen", "{'streamId':'Timeline'}");
    ck_assert(timeline_client_needs_polling(client));
    ASSERT_OK(timeline_set_streams(TIMELINE_ALL_ISOLATES, "GC"));
    ck_assert_str_eq(printed(next_event(client), "updatedStreams"), "['GC']");
    ck_assert_ptr_null(next_event(deaf));
    call(client, "streamCancel", "{'streamId':'Timeline'}");
    ck_assert(!timeline_client_needs_polling(client));
}
END_TEST

TEST(a_slow_listener_is_told_how_many_isolate_events_it_missed) {
    enum {
        ISOLATES = 6000
    };
    TimelineClient *client = connect_with(NULL);
    call(client, "streamListen", "{'streamId':'Isolate'}");
    for (int i = 0; i < ISOLATES; i++)
        timeline_isolate_release(timeline_isolate_create("brief", NULL));
    json_int_t missed = number_in(next_event(client), "missedEvents");
    json_int_t heard = 0;
    for (TimelineReply *reply; (reply = timeline_client_notification(client)) != NULL; heard++)
        timeline_reply_free(reply);
    ck_assert_int_eq(heard, 16384);
    ck_assert_int_eq(heard + missed, 3 * ISOLATES);
}
END_TEST

TEST(a_slow_listener_is_told_how_many_timeline_events_it_missed) {
    enum {
        SPANS = 200000
    };
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    call(client, "streamListen", "{'streamId':'Timeline'}");
    record_spans(isolate, "Work", SPANS);
    json_int_t missed = 0;
    json_int_t heard = 0;
    for (int idle = 0; missed + heard < SPANS && idle < 1000;) {
        json_t *event = next_event(client);
        if (event) {
            missed += number_in(event, "missedEvents");
            heard += (json_int_t)count_named(at(event, "timelineEvents"), "Work");
        } else {
            idle++;
            usleep(1000);
        }
    }
    ck_assert_int_gt(missed, 0);
    ck_assert_int_eq(missed + heard, SPANS);
}
END_TEST

static TimelineReply *start_recording(TimelineClient *client, const char *param,
                                      const char *other) {
    TimelineReply *reply = NULL;
    ASSERT_OK(timeline_client_get(client, "record", (const char *[]){param, other}, 2, &reply));
    return reply;
}

static uint64_t events_of_whole_file(TimelineReply *recording) {
    size_t length = 0;
    const char *bytes = read_bytes(recording, &length);
    TimelineTrace *trace = trace_of_bytes(bytes, length);
    ck_assert(!timeline_trace_was_cut(trace));
    return timeline_trace_isolate(trace, 0)->kept;
}

TEST(a_recording_ends_by_name_by_time_or_with_its_isolate) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 1024);
    record_spans(isolate, "Before", 7);
    TimelineReply *named = start_recording(client, "name=mine", "compress=false");
    TimelineReply *timed = start_recording(client, "name=", "durationMicros=1000");
    TimelineReply *bound = start_recording(client, "name=", "isolateId=isolates/1");
    record_spans(isolate, "Work", 5000);
    ck_assert_uint_eq(events_of_whole_file(timed), 5000);
    assert_error(call(client, "stopRecording", "{'name':'yours'}"), -32602, "yours");
    assert_error(call(connect_again(&(TimelineClientOptions){.tenant = 1}), "stopRecording",
                      "{'name':'mine'}"),
                 -32602, "mine");
    call(client, "stopRecording", "{'name':'mine'}");
    ck_assert_uint_eq(events_of_whole_file(named), 5000);
    record_spans(isolate, "Work", 1);
    timeline_isolate_release(isolate);
    ck_assert_uint_eq(events_of_whole_file(bound), 5001);
}
END_TEST

TEST(a_recording_puts_each_isolates_streams_back) {
    TimelineClient *client = connect_with(NULL);
    ASSERT_OK(timeline_set_streams(TIMELINE_ALL_ISOLATES, "API"));
    TimelineIsolate *plain = timeline_isolate_create("plain", NULL);
    TimelineIsolate *loud = start_isolate("loud", 0);
    TimelineReply *recording = start_recording(client, "name=", "recordedStreams=[GC]");
    ck_assert_uint_eq(timeline_enabled_streams(TIMELINE_ALL_ISOLATES), 1 << TIMELINE_STREAM_GC);
    TimelineIsolate *newcomer =
        timeline_isolate_create("new", &(TimelineOptions){.streams = "Compiler"});
    assert_error(read_json(start_recording(client, "isolateId=isolates/1", "recordedStreams=API")),
                 100, "another recording");
    timeline_reply_free(recording); /* as when the client is killed */
    ck_assert_uint_eq(timeline_enabled_streams(plain), 1);
    ck_assert_uint_eq(timeline_enabled_streams(loud), 31);
    ck_assert_uint_eq(timeline_enabled_streams(newcomer), 3);
    ck_assert_uint_eq(timeline_enabled_streams(timeline_isolate_create("later", NULL)), 1);
    assert_error(read_json(start_recording(client, "name=", "recordedStreams=GD")), -32602, "GD");
}
END_TEST

/* How many more clients of this tenant, or of the owner for 0, can listen to the timeline. */
static int add_listeners(uint32_t tenant) {
    for (int count = 0;; count++) {
        json_t *reply = call(connect_again(&(TimelineClientOptions){.tenant = tenant}),
                             "streamListen", "{'streamId':'Timeline'}");
        if (json_object_get(reply, "error")) {
            assert_error(reply, 100, "too many");
            return count;
        }
    }
}

TEST(tenants_leave_feeds_for_the_owner_and_clients_leave_some_for_the_host) {
    TimelineClient *owner = connect_with(NULL);
    TimelineReply *recording = start_recording(owner, "name=", "compress=false");
    for (uint32_t tenant = 1; tenant <= 9; tenant++) {
        start_isolate("tenant", 0);
        ck_assert_int_eq(add_listeners(tenant), tenant <= 8 ? 4 : 0);
    }
    ck_assert_int_eq(add_listeners(0), 15);
    assert_error(read_json(start_recording(owner, "name=", "compress=false")), 100, "too many");
    timeline_reply_free(recording);
    ck_assert_int_eq(add_listeners(0), 1);
    TimelineFeed *hosts[16];
    for (size_t i = 0; i < 16; i++)
        ck_assert_ptr_nonnull(hosts[i] = timeline_feed_open(TIMELINE_ALL_ISOLATES, 1));
    for (size_t i = 0; i < 16; i++)
        timeline_feed_close(hosts[i]);
}
END_TEST

TEST(a_tenants_recording_gives_its_streams_up_to_the_owners) {
    TimelineClient *owner = connect_with(NULL);
    TimelineClient *tenant = connect_again(&(TimelineClientOptions){.tenant = 1});
    TimelineIsolate *isolate = start_isolate("main", 0);
    TimelineReply *tenants = start_recording(tenant, "name=", "recordedStreams=API");
    TimelineReply *owners = start_recording(owner, "name=", "recordedStreams=GC");
    ck_assert_ptr_nonnull(timeline_reply_file_name(owners));
    assert_error(read_json(start_recording(tenant, "name=", "recordedStreams=API")), 100,
                 "another recording");
    timeline_reply_free(tenants);
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 1 << TIMELINE_STREAM_GC);
    timeline_reply_free(owners);
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 31);
}
END_TEST

TEST(an_owners_recording_that_fails_leaves_a_tenants_alone) {
    TimelineClient *owner = connect_with(NULL);
    TimelineClient *tenant = connect_again(&(TimelineClientOptions){.tenant = 1});
    TimelineIsolate *isolate = start_isolate("main", 0);
    TimelineReply *tenants = start_recording(tenant, "name=", "recordedStreams=API");
    assert_error(read_json(start_recording(owner, "name=", "recordedStreams=GD")), -32602, "GD");
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 1 << TIMELINE_STREAM_API);
    add_listeners(0);
    assert_error(read_json(start_recording(owner, "name=", "recordedStreams=GC")), 100, "too many");
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 1 << TIMELINE_STREAM_API);
    timeline_reply_free(tenants);
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 31);
}
END_TEST
