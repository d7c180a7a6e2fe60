/* From a request's text to its reply. */
#include "runtime/service/rpc/jobs.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/reply.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline/companions.h>

enum {
    REQUEST_SYNTAX = JSON_DECODE_ANY | JSON_ALLOW_NUL,
    MAX_BLANKED_TOKENS = 16 /* each costs a parse */
};

const Method *builtin_method(const char *name) {
    static const Method methods[] = {
#define X(name, function, rules) {name, function, rules},
        BUILTIN_METHODS(X)
#undef X
    };
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        if (strcmp(methods[i].name, name) == 0)
            return &methods[i];
    }
    return NULL;
}

static const CustomMethod *custom_method(const Request *request) {
    const CustomMethod *method = rpc_find_custom_method(request->rpc, request->method);
    return method && (method->for_tenants || !request->client->options.tenant) ? method : NULL;
}

typedef struct CustomCall {
    const CustomMethod *method;
    const char *params;
    TimelineIsolate *isolate;
    char *result;
    char error[512];
} CustomCall;

/* This may be another thread than the request's, with a last error of its own. */
static void call_custom_method(void *context) {
    CustomCall *call = context;
    timeline_fail(TIMELINE_ERROR_ARGUMENT, "%s failed", call->method->name);
    call->result = call->method->run(call->params, call->isolate, call->method->context);
    (void)snprintf(call->error, sizeof call->error, "%s", timeline_last_error());
}

static json_t *run_custom_method(Request *request) {
    const CustomMethod *method = custom_method(request);
    char *params = value_print(json_incref(request->params));
    if (!params)
        return NULL;
    CustomCall call = {.method = method,
                       .params = params,
                       .isolate = request->isolate_id ? request->isolate : NULL};
    timeline_call_host_(call_custom_method, &call);
    free(params);
    char *text = call.result;
    if (!text) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "%s", call.error);
        return NULL;
    }
    json_t *result = json_loads(text, JSON_ALLOW_NUL, NULL);
    free(text);
    if (json_is_object(result))
        return result;
    json_decref(result);
    return request_fail(request, RPC_INTERNAL_ERROR, "%s did not return a JSON object",
                        method->name);
}

/* A tenant that names another isolate learns nothing of it: it gets a number that none has. */
static bool read_isolate_number(Request *request, int64_t *number) {
    static const char prefix[] = "isolates/";
    uint32_t tenant = request->client->options.tenant;
    const char *text = NULL;
    *number = tenant;
    if (!param_string(request, "isolateId", &text))
        return false;
    if (!text)
        return true;
    if (strncmp(text, prefix, sizeof prefix - 1) != 0 ||
        !parse_integer(text + sizeof prefix - 1, number) || *number < 0) {
        request_fail_on_param(request, "isolateId");
        return false;
    }
    if (*number == 0 || (tenant && *number != tenant))
        *number = INT64_MAX;
    return true;
}

static json_t *run_on_isolate(Request *request, const Method *method) {
    TimelineRpc *rpc = request->rpc;
    int64_t number = 0;
    if (!read_isolate_number(request, &number))
        return NULL;
    if (number > UINT32_MAX)
        return value_collected();
    uint32_t id = request->isolate_id = (uint32_t)number;
    if (rpc->file)
        return id == 0 || trace_find_isolate(rpc->file, id) ? method->run(request)
                                                            : value_collected();
    request->isolate = id ? timeline_isolate_borrow(id) : TIMELINE_ALL_ISOLATES;
    if (request->isolate) {
        json_t *result = method->run(request);
        if (id)
            timeline_isolate_give_back(request->isolate);
        return result;
    }
    /* A client may go on reading what it holds, and a tenant its own isolate, however empty. */
    const View *held = request->client->held;
    bool readable = ended_has(&rpc->ended, id) || (held && held->capture->isolate == id) ||
                    !json_object_get(request->params, "isolateId");
    return readable && (method->rules & METHOD_READS_ENDED) ? method->run(request)
                                                            : value_collected();
}

static TimelineStatus make_reply(Request *request, json_t *result, TimelineReply **reply) {
    if (!result && !request->reply && !request->error)
        request_fail(request, RPC_INTERNAL_ERROR, "%s", timeline_last_error());
    if (request->reply)
        *reply = request->reply;
    else if (result)
        *reply = reply_of_json(request_envelope(request, "result", result));
    else
        *reply = reply_of_json(request_envelope(request, "error", request->error));
    return *reply ? TIMELINE_OK : TIMELINE_ERROR_MEMORY;
}

static json_t *run_method(Request *request, const Method *method) {
    /* Building JSON fails only for want of memory, and leaves no message of its own. */
    rpc_out_of_memory();
    return method->rules & METHOD_TAKES_ISOLATE ? run_on_isolate(request, method)
                                                : method->run(request);
}

static bool takes_turns(const Request *request, const Method *method) {
    return method->rules & (METHOD_TAKES_TURNS | (request->rpc->file ? METHOD_TELLS_TIME : 0));
}

static json_t *run_in_turns(Request *request, const Method *method) {
    task_take_turn(request->task);
    json_t *result = task_advance(request->task, 0) && view_open_file(request)
                         ? run_method(request, method)
                         : NULL;
    task_give_turn(request->task);
    if (request->error || task_advance(request->task, 0))
        return result;
    json_decref(result);
    return request_fail(request, RPC_CANCELLED, NULL);
}

static json_t *run_dump(Request *request, const Method *method) {
    return task_begin_dump(request->task) ? run_method(request, method)
                                          : request_fail(request, RPC_CANCELLED, NULL);
}

static TimelineReply *answer_in_job(Request *request) {
    const Method *method = builtin_method(request->method);
    TimelineReply *reply = NULL;
    json_t *result =
        takes_turns(request, method) ? run_in_turns(request, method) : run_dump(request, method);
    (void)make_reply(request, result, &reply);
    return reply;
}

static json_t *run_long_method(Request *request, const Method *method) {
    if (request->client->takes_jobs) {
        request->method = method->name;
        rpc_out_of_memory();
        /* With no id, nobody wants the answer. */
        request->reply = request->id ? job_start(request, answer_in_job) : NULL;
        return NULL;
    }
    if (!takes_turns(request, method))
        return run_method(request, method);
    Task task = {.turns = NULL};
    request_enlist(request, &task);
    json_t *result = run_in_turns(request, method);
    task_delist(&task);
    request->task = NULL;
    return result;
}

static json_t *run(Request *request) {
    static const Method custom = {NULL, run_custom_method, METHOD_TAKES_ISOLATE};
    const char *name = request->method;
    const Method *method = builtin_method(name);
    if (!method && !custom_method(request))
        return request_fail(request, RPC_METHOD_NOT_FOUND, "there is no method called '%s'", name);
    if (!method)
        method = &custom;
    if ((method->rules & METHOD_NEEDS_HTTP) && !request->over_http)
        return request_fail(request, RPC_FEATURE_DISABLED, "%s needs an HTTP GET", name);
    if ((method->rules & METHOD_NEEDS_CONNECTION) && request->over_http)
        return request_fail(request, RPC_FEATURE_DISABLED, "%s needs a WebSocket", name);
    if ((method->rules & METHOD_NEEDS_PROCESS) && request->rpc->file)
        return request_fail(request, RPC_FEATURE_DISABLED,
                            "%s needs a running process, and this service shows a file", name);
    return takes_turns(request, method) || (method->rules & METHOD_DUMPS)
               ? run_long_method(request, method)
               : run_method(request, method);
}

/* Returns what is wrong with the message, or NULL. */
static const char *read_envelope(Request *request, const json_t *message) {
    if (!json_is_object(message))
        return "a request is one JSON object";
    json_t *id = json_object_get(message, "id");
    if (id && !json_is_string(id) && !json_is_number(id) && !json_is_null(id))
        return "'id' must be a string or a number";
    request->id = id;
    const json_t *method = json_object_get(message, "method");
    if (!is_plain_string(method))
        return "'method' must be a string with no NUL";
    json_t *params = json_object_get(message, "params");
    if (params && !json_is_object(params) && !json_is_null(params))
        return "'params' must be an object";
    request->method = json_string_value(method);
    request->params = json_is_object(params) ? json_incref(params) : json_object();
    return NULL;
}

/* Overwrites the token that ends at error->position, if it is sound JSON that jansson cannot hold:
 * a number out of range, or a key with a NUL. Returns whether it was. */
static bool blank_token(char *text, const json_error_t *error) {
    static const char null[] = {'n', 'u', 'l', 'l'}, nul_escape[] = "\\u0000";
    char *end = text + error->position;
    if (json_error_code(error) == json_error_numeric_overflow) {
        while (end != text && end[-1] && strchr("0123456789+-.eE", end[-1]))
            *--end = ' ';
        memcpy(end, null, sizeof null); /* no such number is shorter than 1e309 */
        return true;
    }
    if (json_error_code(error) != json_error_null_byte_in_key)
        return false;
    do
        end--;
    while (strncmp(end, nul_escape, strlen(nul_escape)) != 0);
    end[strlen(nul_escape) - 1] = '1';
    return true;
}

/* A client waits for the reply with its id, so read what can be read of a request that failed. */
static json_t *salvage(const char *request, size_t length, json_error_t error) {
    char *text = calloc(length + 1, 1);
    json_t *message = NULL;
    if (text)
        memcpy(text, request, length);
    for (int i = 0; text && !message && i < MAX_BLANKED_TOKENS && blank_token(text, &error); i++)
        message = json_loadb(text, length, REQUEST_SYNTAX, &error);
    free(text);
    return message;
}

static TimelineStatus refuse_missing_client(void) {
    return timeline_fail(TIMELINE_ERROR_ARGUMENT, "a request needs a client and its text");
}

TimelineStatus timeline_client_call(TimelineClient *client, const char *request, size_t length,
                                    TimelineReply **reply) {
    *reply = NULL;
    if (!client || !request)
        return refuse_missing_client();
    Request call = {.client = client, .rpc = client->rpc};
    if (length > TIMELINE_MAX_REQUEST_BYTES) {
        request_fail(&call, RPC_INVALID_REQUEST, "a request may have at most %u bytes",
                     TIMELINE_MAX_REQUEST_BYTES);
        return make_reply(&call, NULL, reply);
    }
    json_error_t syntax;
    json_t *whole = json_loadb(request, length, REQUEST_SYNTAX, &syntax);
    json_t *message = whole ? whole : salvage(request, length, syntax);
    const char *fault = message ? read_envelope(&call, message) : NULL;
    json_t *result = NULL;
    if (!whole)
        request_fail(&call, message ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR, "%s, at byte %d",
                     syntax.text, syntax.position);
    else if (fault)
        request_fail(&call, RPC_INVALID_REQUEST, "%s", fault);
    else if (call.params)
        result = run(&call);
    TimelineStatus status = make_reply(&call, result, reply);
    if (call.method && !call.id) {
        timeline_reply_free(*reply);
        *reply = NULL;
    }
    json_decref(call.params);
    json_decref(message);
    return status;
}

static json_t *read_query(const char *const *params, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        size_t key_length = strcspn(params[i], "=");
        const char *value = params[i] + key_length + (params[i][key_length] == '=');
        json_t *key = value_text(params[i], key_length);
        object =
            value_merge(object, json_pack("{so}", json_string_value(key), value_string(value)));
        json_decref(key);
    }
    return object;
}

TimelineStatus timeline_client_get(TimelineClient *client, const char *method,
                                   const char *const *params, size_t param_count,
                                   TimelineReply **reply) {
    *reply = NULL;
    if (!client || !method)
        return refuse_missing_client();
    Request call = {.client = client,
                    .rpc = client->rpc,
                    .method = method,
                    .id = json_string(""),
                    .params = read_query(params, param_count),
                    .over_http = true};
    TimelineStatus status =
        call.id && call.params ? make_reply(&call, run(&call), reply) : rpc_out_of_memory();
    json_decref(call.id);
    json_decref(call.params);
    return status;
}
