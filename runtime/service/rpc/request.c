#include "runtime/service/rpc/request.h"

#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

json_t *request_fail(Request *request, RpcError error, const char *format, ...) {
    static const struct {
        int code;
        const char *message;
    } errors[] = {
#define X(name, code, message) {code, message},
        RPC_ERRORS(X)
#undef X
    };
    json_t *answer =
        json_pack("{si ss}", "code", errors[error].code, "message", errors[error].message);
    if (format) {
        char details[512];
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(details, sizeof details, format, arguments);
        va_end(arguments);
        json_t *echo = request->method
                           ? json_pack("{so sO}", "method", value_string(request->method), "params",
                                       request->params)
                           : NULL;
        answer = value_merge(answer, json_pack("{s{so so*}}", "data", "details",
                                               value_string(details), "request", echo));
    }
    json_decref(request->error);
    request->error = answer;
    return NULL;
}

bool is_plain_string(const json_t *value) {
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

json_t *request_fail_on_param(Request *request, const char *name) {
    const json_t *value = json_object_get(request->params, name);
    char printed[128] = "";
    if (!is_plain_string(value) &&
        json_dumpb(value, printed, sizeof printed - 1, JSON_ENCODE_ANY) >= sizeof printed)
        memcpy(printed, "...", sizeof "...");
    return request_fail(request, RPC_INVALID_PARAMS, "%s: invalid '%s' parameter: %s",
                        request->method, name,
                        is_plain_string(value) ? json_string_value(value) : printed);
}

json_t *request_envelope(const Request *request, const char *key, json_t *value) {
    return json_pack("{ss sO? so}", "jsonrpc", "2.0", "id", request->id, key, value);
}

bool parse_integer(const char *text, int64_t *value) {
    const char *digits = text + (*text == '-');
    if (!*digits || digits[strspn(digits, "0123456789")] != '\0')
        return false;
    errno = 0;
    *value = strtoimax(text, NULL, 10);
    return errno == 0;
}

static bool check(Request *request, const char *name, bool valid) {
    if (!valid)
        request_fail_on_param(request, name);
    return valid;
}

bool param_integer(Request *request, const char *name, int64_t min, int64_t max, int64_t *value) {
    const json_t *given = json_object_get(request->params, name);
    if (!given)
        return true;
    *value = json_integer_value(given);
    bool is_integer = json_is_integer(given) ||
                      (is_plain_string(given) && parse_integer(json_string_value(given), value));
    return check(request, name, is_integer && min <= *value && *value <= max);
}

static bool is_text(const json_t *value, const char *text) {
    return is_plain_string(value) && strcmp(json_string_value(value), text) == 0;
}

bool param_bool(Request *request, const char *name, bool *value) {
    const json_t *given = json_object_get(request->params, name);
    if (!given)
        return true;
    *value = json_is_true(given) || is_text(given, "true");
    return check(request, name, *value || json_is_false(given) || is_text(given, "false"));
}

bool param_string(Request *request, const char *name, const char **value) {
    const json_t *given = json_object_get(request->params, name);
    if (json_is_string(given))
        *value = json_string_value(given);
    return check(request, name, !given || is_plain_string(given));
}

bool param_choice(Request *request, const char *name, const char *const *choices, size_t *index) {
    const char *text = choices[*index];
    if (!param_string(request, name, &text))
        return false;
    for (*index = 0; choices[*index]; ++*index) {
        if (strcmp(choices[*index], text) == 0)
            return true;
    }
    request_fail_on_param(request, name);
    return false;
}

bool param_required(Request *request, const char *name) {
    if (json_object_get(request->params, name))
        return true;
    request_fail(request, RPC_INVALID_PARAMS, "%s expects the '%s' parameter", request->method,
                 name);
    return false;
}

void request_enlist(Request *request, Task *task) {
    task->turns = &request->rpc->turns;
    task->name = json_string_value(json_object_get(request->params, "query"));
    task->tenant = request->client->options.tenant;
    request->task = task;
    task_enlist(task);
}
