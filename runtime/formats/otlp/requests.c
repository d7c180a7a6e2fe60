#include "runtime/formats/otlp/requests.h"

#include "runtime/formats/otlp/schema.h"
#include "runtime/formats/perfetto/reading/decoder.h"

enum {
    FRAMING_BYTES = 8, /* the tags and lengths of the two messages around a span */
    LISTED_FIELD = 2
};
_Static_assert((int)OTLP_RESOURCE_SPANS_SCOPE_SPANS == LISTED_FIELD &&
                   (int)OTLP_SCOPE_SPANS_SPAN == LISTED_FIELD,
               "both messages list their parts in one field");

static size_t open_message(OutputBuffer *request, uint32_t field, const OutputBuffer *fields) {
    size_t body = (size_t)(wire_open(request->items + request->count, field) - request->items);
    if (fields->count != 0)
        memcpy(request->items + body, fields->items, fields->count);
    request->count = body + fields->count;
    return body;
}

static void close_messages(OtlpRequests *requests) {
    if (requests->scope_body == 0)
        return;
    char *first = requests->request.items;
    char *end = wire_close(first + requests->scope_body, first + requests->request.count);
    requests->request.count = (size_t)(wire_close(first + requests->resource_body, end) - first);
    requests->resource_body = requests->scope_body = 0;
}

void otlp_requests_end_scope(OtlpRequests *requests) {
    close_messages(requests);
    requests->scope.count = 0;
}

bool otlp_requests_flush(OtlpRequests *requests) {
    close_messages(requests);
    bool ok = requests->spans == 0 || requests->take(requests, &requests->request, requests->spans);
    requests->request.count = requests->spans = 0;
    return ok;
}

bool otlp_requests_add(OtlpRequests *requests, const char *field, size_t length) {
    OutputBuffer *request = &requests->request;
    size_t alone = FRAMING_BYTES + requests->resource.count + requests->scope.count + length;
    if (alone > OTLP_REQUEST_BYTES) {
        timeline_fail(TIMELINE_ERROR_FORMAT,
                      "a span takes %zu bytes with its resource, and a request holds at most %d",
                      alone, OTLP_REQUEST_BYTES);
        return false;
    }
    size_t added = requests->scope_body != 0 ? FRAMING_BYTES + length : alone;
    if ((request->count + added > OTLP_REQUEST_BYTES && !otlp_requests_flush(requests)) ||
        !ARRAY_RESERVE(*request, alone))
        return false;
    if (requests->scope_body == 0) {
        requests->resource_body =
            open_message(request, OTLP_REQUEST_RESOURCE_SPANS, &requests->resource);
        requests->scope_body = open_message(request, LISTED_FIELD, &requests->scope);
    }
    memcpy(request->items + request->count, field, length);
    request->count += length;
    requests->spans++;
    return true;
}

void otlp_requests_free(OtlpRequests *requests) {
    heap_free(requests->resource.items);
    heap_free(requests->scope.items);
    heap_free(requests->request.items);
}

/* ---- Requests that are already written ---- */

static bool copy_unlisted_fields(Message message, OutputBuffer *copy) {
    copy->count = 0;
    Field field;
    for (const char *start = message.at; message_next(&message, &field); start = message.at) {
        size_t length = (size_t)(message.at - start);
        if (field.number == LISTED_FIELD)
            continue;
        if (!ARRAY_RESERVE(*copy, length))
            return false;
        memcpy(copy->items + copy->count, start, length);
        copy->count += length;
    }
    return true;
}

/* With NULL for `requests`, this and the next only look for damage. */
static bool add_scope_spans(OtlpRequests *requests, Message scope) {
    bool ok = !requests || copy_unlisted_fields(scope, &requests->scope);
    Field field;
    for (const char *start = scope.at; ok && message_next(&scope, &field); start = scope.at) {
        if (requests && field.number == LISTED_FIELD)
            ok = otlp_requests_add(requests, start, (size_t)(scope.at - start));
    }
    if (requests)
        otlp_requests_end_scope(requests);
    return ok;
}

static bool add_resource_spans(OtlpRequests *requests, Message request) {
    bool ok = true;
    for (Field resource; ok && message_next(&request, &resource);) {
        *request.is_damaged |= resource.number != OTLP_REQUEST_RESOURCE_SPANS;
        ok = !requests || copy_unlisted_fields(resource.body, &requests->resource);
        for (Field scope; ok && message_next(&resource.body, &scope);)
            ok = scope.number != LISTED_FIELD || add_scope_spans(requests, scope.body);
    }
    return ok;
}

bool otlp_request_is_whole(const char *bytes, size_t length) {
    bool is_damaged = false;
    if (length != 0)
        add_resource_spans(NULL, (Message){bytes, bytes + length, &is_damaged});
    return !is_damaged;
}

bool otlp_requests_add_all(OtlpRequests *requests, const char *bytes, size_t length,
                           const char *name) {
    if (otlp_request_is_whole(bytes, length))
        return length == 0 ||
               add_resource_spans(requests, (Message){bytes, bytes + length, &(bool){false}});
    timeline_fail(TIMELINE_ERROR_FORMAT, "%s is not an OTLP request in protobuf, or is cut short",
                  name);
    return false;
}
