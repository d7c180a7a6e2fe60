#include "runtime/recorder/process.h"
#include "tests/service/calls.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TEST(ids_come_back_with_their_type) {
    TimelineClient *client = connect_with(NULL);
    ck_assert_str_eq(printed(send_text(client, "{\"id\":0,\"method\":\"getVersion\"}"), NULL),
                     "{'jsonrpc':'2.0','id':0,'result':{'type':'Version','major':4,'minor':21}}");
    ck_assert_str_eq(
        text_in(send_text(client, "{\"id\":\"}}\",\"method\":\"getVMTimeline\"}"), "id"), "}}");
}
END_TEST

TEST(a_request_with_no_id_is_run_and_not_answered) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    ck_assert_ptr_null(send_text(
        client, "{\"method\":\"setVMTimelineFlags\",\"params\":{\"recordedStreams\":[]}}"));
    ck_assert_uint_eq(timeline_enabled_streams(isolate), 0);
    ck_assert_ptr_null(send_text(client, "{\"method\":\"nonsense\"}"));
}
END_TEST

TEST(malformed_requests_get_the_protocols_errors) {
    static const struct {
        const char *text;
        int code;
        const char *words;
    } cases[] = {
        {"", -32700, "Parse error"},
        {"{\"id\":1,", -32700, "at byte 8"},
        {"\xff\xfe", -32700, "Parse error"},
        {"[]", -32600, "one JSON object"},
        {"{\"id\":1}", -32600, "'method'"},
        {"{\"id\":{},\"method\":\"getVM\"}", -32600, "'id'"},
        {"{\"id\":1,\"method\":\"getVM\",\"params\":[1]}", -32600, "'params'"},
        {"{\"id\":1,\"method\":\"bogus\"}", -32601, "'method':'bogus'"},
    };
    TimelineClient *client = connect_with(NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_error(send_text(client, cases[i].text), cases[i].code, cases[i].words);
}
END_TEST

TEST(sound_json_that_cannot_be_used_is_refused_under_its_id) {
    static const struct {
        const char *params;
        int code;
        const char *words;
    } cases[] = {
        {"{'name':'a\\u0000b'}", -32602, "'name' parameter"},
        {"{'limit':'1\\u0000'}", -32602, "'limit' parameter"},
        {"{'a\\u0000\\u0000':1,'\\u0000':2}", -32600, "NUL byte in object key"},
        {"{'limit':99999999999999999999}", -32600, "too big integer"},
        {"{'fromNanos':-99999999999999999999,'toNanos':1e999}", -32600, "too big negative integer"},
    };
    TimelineClient *client = connect_with(NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        json_t *reply = call(client, "getSpans", "%s", cases[i].params);
        assert_error(reply, cases[i].code, cases[i].words);
        ck_assert_int_eq(number_in(reply, "id"), 1);
    }
    assert_error(call(client, "getVM\\u0000x", "{}"), -32600, "NUL");
    assert_error(call(client, "setVMTimelineFlags", "{'recordedStreams':['GC\\u0000x']}"), -32602,
                 "recordedStreams");
    json_t *reply = send_text(client, "{\"id\":\"a\\u0000\",\"method\":\"getVersion\"}");
    ck_assert_str_eq(printed(reply, "id"), "'a\\u0000'");
    ck_assert_str_eq(text_in(reply, "result.type"), "Version");
}
END_TEST

TEST(the_group_that_the_vm_lists_holds_the_isolates_that_the_client_may_see) {
    TimelineClient *client = connect_with(NULL);
    start_isolate("one", 0);
    start_isolate("other", 0);
    const char *id = text_in(call(client, "getVM", "{}"), "result.isolateGroups.0.id");
    json_t *group = call(client, "getIsolateGroup", "{'isolateGroupId':'%s'}", id);
    ck_assert_str_eq(text_in(group, "result.type"), "IsolateGroup");
    ck_assert_uint_eq(size_in(group, "result.isolates"), 2);
    group = call(connect_again(&(TimelineClientOptions){.tenant = 2}), "getIsolateGroup",
                 "{'isolateGroupId':'%s'}", id);
    ck_assert_uint_eq(size_in(group, "result.isolates"), 1);
    ck_assert_str_eq(text_in(group, "result.isolates.0.name"), "other");
    group = call(client, "getIsolateGroup", "{'isolateGroupId':'isolateGroups/7'}");
    ck_assert_str_eq(text_in(group, "result.kind"), "Expired");
    assert_error(call(client, "getIsolateGroup", "{'isolateGroupId':'main'}"), -32602, "main");
}
END_TEST

TEST(bad_parameters_are_named) {
    TimelineClient *client = connect_with(NULL);
    assert_error(call(client, "getIsolate", "{}"), -32602, "expects the 'isolateId'");
    assert_error(call(client, "getIsolate", "{'isolateId':'main'}"), -32602,
                 "'isolateId' parameter: main");
    assert_error(call(client, "getVMTimeline", "{'timeOriginMicros':1.5}"), -32602,
                 "parameter: 1.5");
    assert_error(call(client, "getVMTimeline", "{'timeExtentMicros':null}"), -32602,
                 "timeExtentMicros");
    assert_error(call(client, "setVMTimelineFlags", "{}"), -32602, "recordedStreams");
    assert_error(call(client, "setVMTimelineFlags", "{'recordedStreams':[1]}"), -32602,
                 "recordedStreams");
    assert_error(call(client, "setVMTimelineFlags", "{'recordedStreams':['GD']}"), -32602, "GD");
    assert_error(call(client, "streamListen", "{'streamId':'Bogus'}"), -32602, "Bogus");
    assert_error(call(client, "getSpans", "{'limit':0}"), -32602, "limit");
    assert_error(call(client, "download", "{}"), 100, "HTTP");
}
END_TEST

TEST(huge_and_deep_requests_are_refused) {
    TimelineClient *client = connect_with(NULL);
    char *text = calloc(TIMELINE_MAX_REQUEST_BYTES + 2, 1);
    memset(text, '[', TIMELINE_MAX_REQUEST_BYTES);
    assert_error(send_text(client, text), -32700, "depth");
    text[TIMELINE_MAX_REQUEST_BYTES] = '[';
    assert_error(send_text(client, text), -32600, "at most");
    free(text);
}
END_TEST

TEST(isolates_are_listed_with_names_made_valid) {
    TimelineClient *client = connect_with(&(TimelineRpcOptions){.name = "wren"});
    start_isolate("main", 0);
    start_isolate("bad\xff\xe2\x82 \xe2\x82\xac", 0);
    json_t *vm = call(client, "getVM", "{}");
    ck_assert_str_eq(text_in(vm, "result.name"), "wren");
    ck_assert_uint_eq(size_in(vm, "result.isolates"), 2);
    ck_assert_str_eq(text_in(vm, "result.isolates.1.name"), "bad\ufffd\ufffd\ufffd \u20ac");
    ck_assert_str_eq(
        text_in(call(client, "getIsolate", "{'isolateId':'isolates/1'}"), "result.name"), "main");
    static const char *const absent[] = {"0", "3", "4294967297"};
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++)
        ck_assert_str_eq(
            text_in(call(client, "getVMTimeline", "{'isolateId':'isolates/%s'}", absent[i]),
                    "result.kind"),
            "Collected");
}
END_TEST

static const char *switch_to(TimelineClient *client, const char *list) {
    ck_assert_str_eq(
        text_in(call(client, "setVMTimelineFlags", "{'recordedStreams':%s}", list), "result.type"),
        "Success");
    return printed(call(client, "getVMTimelineFlags", "{}"), "result.recordedStreams");
}

TEST(dart_is_another_name_for_script) {
    TimelineClient *client = connect_with(NULL);
    ck_assert_str_eq(switch_to(client, "['Dart','Embedder','GC']"), "['Embedder','GC']");
    ck_assert_str_eq(switch_to(client, "['Dart']"), "[]");
    ASSERT_OK(timeline_declare_stream("Script", NULL));
    ck_assert_str_eq(switch_to(client, "'[dart, gc]'"), "['GC','Script']");
    ASSERT_OK(timeline_declare_stream("Dart", NULL));
    ck_assert_str_eq(switch_to(client, "['Dart']"), "['Dart']");
}
END_TEST

TEST(one_isolate_is_switched_and_cleared_alone) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *one = start_isolate("one", 0);
    TimelineIsolate *other = start_isolate("other", 0);
    record_spans(one, "Work", 2);
    record_spans(other, "Work", 3);
    call(client, "setVMTimelineFlags", "{'isolateId':'isolates/1','recordedStreams':['API']}");
    ck_assert_uint_eq(timeline_enabled_streams(one), 1);
    ck_assert_uint_eq(timeline_enabled_streams(other), 31);
    call(client, "clearVMTimeline", "{'isolateId':'isolates/1'}");
    ck_assert_uint_eq(
        count_named(at(call(client, "getVMTimeline", "{}"), "result.traceEvents"), "Work"), 3);
}
END_TEST

static char *echo(const char *params, TimelineIsolate *isolate, void *context) {
    char *result = NULL;
    if (strstr(params, "fail")) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "it was asked to fail");
        return NULL;
    }
    if (strstr(params, "babble"))
        return strdup("{");
    ++*(int *)context;
    ck_assert_int_gt(
        asprintf(&result, "{\"got\":%s,\"in\":%u}", params, timeline_isolate_id(isolate)), 0);
    return result;
}

TEST(a_vm_adds_methods_of_its_own) {
    TimelineClient *client = connect_with(NULL);
    start_isolate("main", 0);
    int calls = 0;
    ASSERT_OK(timeline_rpc_add_method(latest_rpc, "ext.echo", echo, &calls, NULL));
    ASSERT_FAILS(timeline_rpc_add_method(latest_rpc, "ext.echo", echo, NULL, NULL),
                 TIMELINE_ERROR_ARGUMENT, "already");
    ASSERT_FAILS(timeline_rpc_add_method(latest_rpc, "getVM", echo, NULL, NULL),
                 TIMELINE_ERROR_ARGUMENT, "already");
    ck_assert_str_eq(printed(call(client, "ext.echo", "{'a':[1]}"), "result"),
                     "{'got':{'a':[1]},'in':0}");
    ck_assert_int_eq(number_in(call(client, "ext.echo", "{'isolateId':'isolates/1'}"), "result.in"),
                     1);
    assert_error(call(client, "ext.echo", "{'fail':1}"), -32603, "it was asked to fail");
    assert_error(call(client, "ext.echo", "{'babble':1}"), -32603, "JSON object");
    ck_assert_int_eq(calls, 2);
}
END_TEST

TEST(a_tenant_sees_and_switches_its_own_isolate_alone) {
    static const char *const methods[] = {"getVM",      "getVMTimeline", "getTimelineStatus",
                                          "getProfile", "getSpans",      "getCostliestSpans"};
    connect_with(NULL);
    TimelineIsolate *mine = start_isolate("mine", 0);
    TimelineIsolate *secret = start_isolate("secret", 0);
    TimelineIsolate *ended = start_isolate("secret too", 0);
    TimelineClient *tenant = connect_again(&(TimelineClientOptions){.tenant = 1});
    call(tenant, "streamListen", "{'streamId':'Isolate'}");
    record_spans(mine, "mine", 1);
    record_spans(secret, "secret", 1);
    record_spans(ended, "secret", 1);
    timeline_isolate_release(ended);
    ck_assert_ptr_null(next_event(tenant));
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        const char *reply = printed(call(tenant, methods[i], "{}"), "result");
        ck_assert_msg(strstr(reply, "mine") && !strstr(reply, "secret"), "%s gave %s", methods[i],
                      reply);
        for (int other = 2; other <= 3; other++)
            ck_assert_str_eq(text_in(call(tenant, methods[i], "{'isolateId':'isolates/%d'}", other),
                                     "result.kind"),
                             "Collected");
    }
    TimelineReply *file = NULL;
    size_t length = 0;
    ASSERT_OK(
        timeline_client_get(tenant, "download", (const char *[]){"format=timeline"}, 1, &file));
    const char *bytes = read_bytes(file, &length);
    ck_assert(memmem(bytes, length, "mine", 4) && !memmem(bytes, length, "secret", 6));

    ck_assert_str_eq(switch_to(tenant, "['API']"), "['API']");
    call(tenant, "clearVMTimeline", "{}");
    ck_assert_uint_eq(timeline_enabled_streams(secret), 31);
    ck_assert_int_eq(
        number_in(call(connect_again(NULL), "getTimelineStatus", "{}"), "result.total.kept"), 2);

    int calls = 0;
    ASSERT_OK(timeline_rpc_add_method(latest_rpc, "private", echo, &calls, NULL));
    ASSERT_OK(timeline_rpc_add_method(latest_rpc, "public", echo, &calls,
                                      &(TimelineMethodOptions){.for_tenants = true}));
    assert_error(call(tenant, "private", "{}"), -32601, "private");
    ck_assert_int_eq(number_in(call(tenant, "public", "{}"), "result.in"), 1);
}
END_TEST

static bool file_holds(TimelineClient *client, const char *method, const char *param,
                       const char *text) {
    TimelineReply *file = NULL;
    size_t length = 0;
    ASSERT_OK(timeline_client_get(client, method, &param, 1, &file));
    ck_assert_ptr_nonnull(timeline_reply_file_name(file));
    const char *bytes = read_bytes(file, &length);
    return memmem(bytes, length, text, strlen(text)) != NULL;
}

static void assert_only_the_owner_learns(const char *text) {
    static const char *const formats[] = {"format=timeline", "format=json", "format=pftrace"};
    TimelineClient *tenant = connect_again(&(TimelineClientOptions){.tenant = 1});
    ck_assert(file_holds(tenant, "download", formats[0], "mine"));
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        ck_assert_msg(!file_holds(tenant, "download", formats[i], text), "%s has %s", formats[i],
                      text);
    ck_assert_ptr_null(strstr(printed(call(tenant, "getVMTimeline", "{}"), NULL), text));
    ck_assert_msg(file_holds(connect_again(NULL), "download", formats[0], text), "no %s", text);
}

static void *record_in_secret(void *isolate) {
    timeline_set_thread_name("secret thread");
    record_spans(isolate, "Work", 1);
    return NULL;
}

TEST(a_tenant_learns_nothing_of_the_process_or_of_other_threads) {
    ASSERT_OK(process_set_tags("zone=secret"));
    TimelineClient *owner = connect_with(NULL);
    TimelineIsolate *mine = start_isolate("mine", 0);
    record_spans(mine, "Work", 1);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, record_in_secret, start_isolate("other", 0)), 0);
    pthread_join(thread, NULL);
    assert_only_the_owner_learns("secret");
    assert_only_the_owner_learns(program_invocation_name);
    ck_assert(file_holds(owner, "record", "durationMicros=1", "zone=secret"));
    ck_assert(!file_holds(connect_again(&(TimelineClientOptions){.tenant = 1}), "record",
                          "durationMicros=1", "secret"));
    TimelineTrace *file = timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL);
    timeline_isolate_release(mine);
    assert_only_the_owner_learns("zone=secret");
    connect_with(&(TimelineRpcOptions){.trace = file});
    assert_only_the_owner_learns("secret");
}
END_TEST
