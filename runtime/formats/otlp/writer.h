/* A trace's operations as OpenTelemetry spans. docs/fleet.md says what becomes of what. */
#ifndef TIMELINE_RUNTIME_FORMATS_OTLP_WRITER_H
#define TIMELINE_RUNTIME_FORMATS_OTLP_WRITER_H

#include "runtime/formats/otlp/attributes.h"
#include "runtime/formats/otlp/requests.h"
#include "runtime/model/ancestry.h"

typedef struct OtlpOptions {
    TreeChoice choice;          /* with TREES_INTERRUPTED, what is open has failed */
    const Attributes *resource; /* the sender's */
    int64_t undated_end_ns;     /* since 1970: when a trace that has no date is taken to end */
    size_t most_events;         /* as for ancestry_find */

    /* It may be NULL. It is told of each span just added that is past a trigger's limit, and so may
     * be open in one file and ended in a later one. One that may yet end has begun a request. */
    bool (*meet_slow_span)(OtlpRequests *requests, uint64_t span_id, bool may_end);
} OtlpOptions;

typedef struct OtlpCounts {
    uint64_t spans, undated_spans;
    uint64_t lone_points, bad_traceparents; /* as in an Ancestry */
    uint64_t dropped;                       /* events and attributes that did not fit their span */
} OtlpCounts;

/* Adds the spans to `requests`, which the caller flushes. False, with the last error set, on
 * failure. */
bool otlp_write(const TimelineTrace *trace, const OtlpOptions *options, OtlpRequests *requests,
                OtlpCounts *counts);

#endif
