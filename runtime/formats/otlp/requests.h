/* Gathers spans into OTLP export requests of a bounded size. Requests that are joined end to end
 * make one request, which is all that an .otlp file is. */
#ifndef TIMELINE_RUNTIME_FORMATS_OTLP_REQUESTS_H
#define TIMELINE_RUNTIME_FORMATS_OTLP_REQUESTS_H

#include "runtime/formats/drawing/canvas.h"

enum {
    OTLP_REQUEST_BYTES = 1000 * 1000 /* before compression; nginx by default takes 1 MiB */
};

/* Set `take`, and zero the rest. Each call that returns false has set the last error. */
typedef struct OtlpRequests {
    /* It gets each request that is ready, which has at least one span. */
    bool (*take)(struct OtlpRequests *self, const OutputBuffer *request, uint64_t spans);

    /* All the fields of a ResourceSpans and of its ScopeSpans, but for what those list. They apply
     * to the spans that are added until otlp_requests_end_scope. */
    OutputBuffer resource, scope;

    OutputBuffer request;
    size_t resource_body, scope_body; /* where those messages start in it; 0 while none is open */
    uint64_t spans;
} OtlpRequests;

/* `field` is a span with its tag and its length. */
bool otlp_requests_add(OtlpRequests *requests, const char *field, size_t length);

/* It empties `scope`. */
void otlp_requests_end_scope(OtlpRequests *requests);

/* It looks no deeper than the lengths of the spans. */
bool otlp_request_is_whole(const char *bytes, size_t length);

/* Adds the spans of a request of any size, as any program writes it. `name` is for messages. */
bool otlp_requests_add_all(OtlpRequests *requests, const char *bytes, size_t length,
                           const char *name);

/* Hands over what is left. */
bool otlp_requests_flush(OtlpRequests *requests);
void otlp_requests_free(OtlpRequests *requests);

#endif
