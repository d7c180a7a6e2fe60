#include "tests/service/calls.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TimelineRpc *latest_rpc;

/* Still reachable when the test's process ends, so the leak checker reports only the library. */
static void *keep(void *memory) {
    static void *volatile kept[1 << 16];
    static size_t count;
    ck_assert_uint_lt(count, sizeof kept / sizeof *kept);
    kept[count++] = memory;
    return memory;
}

TimelineClient *connect_again(const TimelineClientOptions *options) {
    TimelineClient *client = timeline_client_open(latest_rpc, options);
    ck_assert_ptr_nonnull(client);
    return client;
}

TimelineClient *connect_with(const TimelineRpcOptions *options) {
    latest_rpc = keep(timeline_rpc_create(options));
    return connect_again(NULL);
}

TimelineIsolate *start_isolate(const char *name, size_t capacity) {
    return keep(
        timeline_isolate_create(name, &(TimelineOptions){.capacity = capacity, .streams = "all"}));
}

void record_spans(TimelineIsolate *isolate, const char *name, size_t count) {
    TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    TimelineLabel label = timeline_label(name);
    for (size_t i = 0; i < count; i++)
        timeline_end(timeline_begin(gc, label));
}

void record_timed(TimelineIsolate *isolate, const char *name, uint64_t start, uint64_t end) {
    timeline_emit(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC),
                  &(TimelineEventSpec){.name = name, .timed = true, .start = start, .end = end});
}

const char *read_bytes(TimelineReply *reply, size_t *length) {
    char *text = NULL;
    FILE *stream = open_memstream(&text, length);
    for (TimelinePiece piece = TIMELINE_PIECE_MORE; piece != TIMELINE_PIECE_LAST;) {
        const char *bytes = NULL;
        size_t count = 0;
        piece = timeline_reply_next(reply, &bytes, &count);
        ck_assert_int_ne(piece, TIMELINE_PIECE_FAILED);
        ck_assert_uint_eq(fwrite(bytes, 1, count, stream), count);
        if (piece == TIMELINE_PIECE_LATER)
            usleep(1000);
    }
    ck_assert_int_eq(fclose(stream), 0);
    timeline_reply_free(reply);
    return keep(text);
}

json_t *read_json(TimelineReply *reply) {
    size_t length = 0;
    const char *text = read_bytes(reply, &length);
    json_error_t error;
    json_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    ck_assert_msg(value, "%s in %.300s", error.text, text);
    return keep(value);
}

json_t *send_text(TimelineClient *client, const char *text) {
    TimelineReply *reply = NULL;
    ASSERT_OK(timeline_client_call(client, text, strlen(text), &reply));
    return reply ? read_json(reply) : NULL;
}

static char *replace(char *text, char from, char to) {
    for (char *found = text; (found = strchr(found, from)) != NULL;)
        *found = to;
    return text;
}

json_t *call(TimelineClient *client, const char *method, const char *params, ...) {
    char members[512];
    char request[1024];
    va_list arguments;
    va_start(arguments, params);
    (void)vsnprintf(members, sizeof members, params, arguments);
    va_end(arguments);
    (void)snprintf(request, sizeof request, "{'id':1,'method':'%s','params':%s}", method, members);
    return send_text(client, replace(request, '\'', '"'));
}

json_t *next_event(TimelineClient *client) {
    TimelineReply *reply = timeline_client_notification(client);
    return reply ? at(read_json(reply), "params.event") : NULL;
}

json_t *at(const json_t *value, const char *path) {
    size_t length = strcspn(path, ".");
    json_t *found = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                         : json_object_getn(value, path, length);
    return path[length] ? at(found, path + length + 1) : found;
}

const char *printed(const json_t *value, const char *path) {
    char *text = json_dumps(path ? at(value, path) : value, JSON_COMPACT | JSON_ENCODE_ANY);
    return text ? keep(replace(text, '"', '\'')) : "nothing";
}

static const json_t *typed(const json_t *value, const char *path, json_type type) {
    const json_t *found = at(value, path);
    if (!found || json_typeof(found) != type)
        ck_abort_msg("%s is missing, or of another type, in %.600s", path, printed(value, NULL));
    return found;
}

const char *text_in(const json_t *value, const char *path) {
    return json_string_value(typed(value, path, JSON_STRING));
}

json_int_t number_in(const json_t *value, const char *path) {
    return json_integer_value(typed(value, path, JSON_INTEGER));
}

size_t size_in(const json_t *value, const char *path) {
    return json_array_size(typed(value, path, JSON_ARRAY));
}

size_t count_named(const json_t *array, const char *name) {
    ck_assert(json_is_array(array));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++)
        count += strcmp(text_in(json_array_get(array, i), "name"), name) == 0;
    return count;
}

void assert_error(const json_t *reply, int code, const char *words) {
    ck_assert_int_eq(number_in(reply, "error.code"), code);
    ck_assert_msg(strstr(printed(reply, "error"), words), "no \"%s\" in %s", words,
                  printed(reply, "error"));
}

TimelineTrace *trace_of_bytes(const char *bytes, size_t length) {
    (void)unlink("received.timeline");
    FILE *file = fopen("received.timeline", "w");
    ck_assert_uint_eq(fwrite(bytes, 1, length, file), length);
    ck_assert_int_eq(fclose(file), 0);
    TimelineTrace *trace = timeline_trace_read("received.timeline");
    ck_assert_msg(trace, "%s", timeline_last_error());
    return keep(trace);
}
