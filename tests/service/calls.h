/* Calling the RPC layer as a VM's own server would. What these return lasts until the test ends. */
#ifndef TIMELINE_TESTS_SERVICE_CALLS_H
#define TIMELINE_TESTS_SERVICE_CALLS_H

#include "tests/support/test.h"

#include <jansson.h>
#include <timeline_service.h>

/* A client of a new TimelineRpc, which `latest_rpc` then names. */
TimelineClient *connect_with(const TimelineRpcOptions *options);
TimelineClient *connect_again(const TimelineClientOptions *options);
extern TimelineRpc *latest_rpc;

/* An isolate with every stream on. */
TimelineIsolate *start_isolate(const char *name, size_t capacity);
void record_spans(TimelineIsolate *isolate, const char *name, size_t count);
void record_timed(TimelineIsolate *isolate, const char *name, uint64_t start, uint64_t end);

/* These consume the reply. */
const char *read_bytes(TimelineReply *reply, size_t *length);
json_t *read_json(TimelineReply *reply);

/* The whole reply to a text, or NULL if there is none. */
json_t *send_text(TimelineClient *client, const char *text);

/* `params` is JSON with ' for ", and printf's conversions. */
json_t *call(TimelineClient *client, const char *method, const char *params, ...)
    __attribute__((format(printf, 3, 4)));

/* The next notification's event, or NULL. */
json_t *next_event(TimelineClient *client);

/* Follows a path such as "result.isolates.0.name". */
json_t *at(const json_t *value, const char *path);
const char *text_in(const json_t *value, const char *path);
json_int_t number_in(const json_t *value, const char *path);
size_t size_in(const json_t *value, const char *path);

/* The value as compact JSON with ' for ". */
const char *printed(const json_t *value, const char *path);

size_t count_named(const json_t *array, const char *name);

void assert_error(const json_t *reply, int code, const char *words);

/* Reads a native file from memory. */
TimelineTrace *trace_of_bytes(const char *bytes, size_t length);

#endif
