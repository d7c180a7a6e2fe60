/* A request while it is being answered: its parameters and its errors. */
#ifndef TIMELINE_SERVICE_REQUEST_H
#define TIMELINE_SERVICE_REQUEST_H

#include "runtime/service/rpc/turns.h"

#include <timeline_service.h>

#include <jansson.h>

#define RPC_ERRORS(X)                                                                              \
    X(RPC_PARSE_ERROR, -32700, "Parse error")                                                      \
    X(RPC_INVALID_REQUEST, -32600, "Invalid request")                                              \
    X(RPC_METHOD_NOT_FOUND, -32601, "Method not found")                                            \
    X(RPC_INVALID_PARAMS, -32602, "Invalid params")                                                \
    X(RPC_INTERNAL_ERROR, -32603, "Internal error")                                                \
    X(RPC_CANCELLED, -32800, "Query cancelled")                                                    \
    X(RPC_FEATURE_DISABLED, 100, "Feature is disabled")                                            \
    X(RPC_ALREADY_SUBSCRIBED, 103, "Stream already subscribed")                                    \
    X(RPC_NOT_SUBSCRIBED, 104, "Stream not subscribed")

typedef enum RpcError {
#define X(name, code, message) name,
    RPC_ERRORS(X)
#undef X
} RpcError;

typedef struct Request {
    TimelineClient *client;
    TimelineRpc *rpc;
    const char *method;
    json_t *id, *params;
    bool over_http;
    Task *task; /* of a method that reads a trace */

    /* What "isolateId" names, or else the tenant's isolate, or else 0 and TIMELINE_ALL_ISOLATES.
     * `isolate` is borrowed; it is NULL for one that is not running, and while serving a file. */
    uint32_t isolate_id;
    TimelineIsolate *isolate;

    /* A method returns its result; or sets one of these and returns NULL; or just returns NULL,
     * which reports the last error. */
    json_t *error;
    TimelineReply *reply;
} Request;

/* Gives the request a zeroed task, under the name in its parameter "query". */
void request_enlist(Request *request, Task *task);

/* These return NULL. With no format, the error has no details. */
json_t *request_fail(Request *request, RpcError error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
json_t *request_fail_on_param(Request *request, const char *name);

/* Wraps a result, which it consumes, or an error, as the answer to the request. */
json_t *request_envelope(const Request *request, const char *key, json_t *value);

/* These leave the value alone if the parameter is absent, and fail the request if it is bad.
 * Over HTTP every parameter is text, so an integer or a truth may be given as text. */
bool param_integer(Request *request, const char *name, int64_t min, int64_t max, int64_t *value);
bool param_bool(Request *request, const char *name, bool *value);
bool param_string(Request *request, const char *name, const char **value);

/* The index of the parameter's text among `choices`, which end with NULL. */
bool param_choice(Request *request, const char *name, const char *const *choices, size_t *index);

/* Fails the request if the parameter is absent. */
bool param_required(Request *request, const char *name);

/* Whether it is a string that C can read whole: one with no NUL in it. */
bool is_plain_string(const json_t *value);

/* Reads a whole decimal integer. */
bool parse_integer(const char *text, int64_t *value);

#endif
