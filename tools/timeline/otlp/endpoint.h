/* Posts requests to an OTLP/HTTP endpoint, and says what its answers mean. */
#ifndef TIMELINE_TOOL_OTLP_ENDPOINT_H
#define TIMELINE_TOOL_OTLP_ENDPOINT_H

#include "runtime/formats/drawing/canvas.h"

#define ENDPOINT_OPTION                                                                            \
    {                                                                                              \
        "endpoint", 0, "URL",                                                                      \
            "in place of OTEL_EXPORTER_OTLP_ENDPOINT; the\ndefault is http://localhost:4318"       \
    }

typedef struct Endpoint Endpoint;

typedef enum Verdict {
    VERDICT_TAKEN,     /* though it may have rejected some spans, or warned */
    VERDICT_TRY_AGAIN, /* it is down, slow or busy */
    VERDICT_NO_TRUST,  /* TLS has failed, so it has not seen the request */
    VERDICT_TOO_LARGE,
    VERDICT_BAD_SETTING, /* the same request may succeed once something is put right */
    VERDICT_BAD_DATA
} Verdict;

typedef struct Reply {
    Verdict verdict;
    bool may_blame_body; /* it failed in a way that another body might not */
    uint64_t rejected_spans;
    uint64_t retry_after_ns; /* as the endpoint asks; else 0 */
    char reason[512];        /* it has no secret, and is "" after a plain success */
} Reply;

/* Reads the standard variables; `base_url` is --endpoint, or NULL. It connects to nothing yet. On
 * failure it prints why, and returns NULL. */
Endpoint *endpoint_open(const char *base_url);
void endpoint_close(Endpoint *endpoint);

/* Its scheme, host and port alone, as any other part of a URL may be a secret. */
const char *endpoint_name(const Endpoint *endpoint);

/* Tries once. One thread at a time may call it. */
Reply endpoint_post(Endpoint *endpoint, const OutputBuffer *request);

/* Posts a request with no spans, and returns whether the endpoint seems ready for some. One that
 * calls it bad data has at least read it. */
bool endpoint_probe(Endpoint *endpoint, Reply *reply);

/* Any thread may call it. A post then gives up within about a second. */
void endpoint_cancel(Endpoint *endpoint);

/* Prints what an endpoint that took a request of so many spans has said of it, if anything. */
void note_partial_success(const Endpoint *endpoint, const Reply *reply, uint64_t spans);

/* How long to wait after so many failures in a row, of which `reply` is the last. */
uint64_t reply_backoff_ns(const Reply *reply, unsigned failures);

#endif
