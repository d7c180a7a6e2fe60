/* What a request reads: running isolates and ended ones, or else the file that is being served. */
#ifndef TIMELINE_SERVICE_CAPTURE_H
#define TIMELINE_SERVICE_CAPTURE_H

#include "runtime/service/rpc/ended.h"
#include "runtime/service/rpc/request.h"
#include "runtime/trace/trace.h"

#include <timeline_service.h>

typedef struct Capture {
    uint32_t isolate; /* 0 for all */
    const TimelineTrace **traces;
    size_t count;
    TimelineTrace *running; /* traces[0] if it is not NULL; the rest have ended */
    EndedTrace **ended;
    size_t ended_count;
    TimelineTrace *tenants_part; /* what a tenant gets in place of its ended trace */
    atomic_uint other_holders;
} Capture;

/* Takes the request's isolate, or all, with nothing that its client may not know. Ended isolates
 * are there whole, whatever the options. Returns NULL on failure. */
Capture *capture_take(const Request *request, const TimelineSnapshotOptions *options);

/* One isolate of a file, or all for 0. It hides nothing from tenants. */
Capture *capture_of_file(const TimelineTrace *file, uint32_t isolate, bool counts_only);

/* Wraps a trace, and frees it even on failure. */
Capture *capture_of_trace(TimelineTrace *trace);

/* Returns the capture, which then lasts until one more capture_free. */
Capture *capture_share(Capture *capture);
void capture_free(Capture *capture);

bool holds_events(const TimelineTrace *trace);

#endif
