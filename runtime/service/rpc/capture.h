/* What a request reads: running isolates and ended ones, or else the file that is being served. */
#ifndef TIMELINE_SERVICE_CAPTURE_H
#define TIMELINE_SERVICE_CAPTURE_H

#include "runtime/service/rpc/ended.h"
#include "runtime/trace/trace.h"

#include <timeline_service.h>

typedef struct Extent {
    uint64_t first, last;  /* both 0 if there are no events */
    uint64_t first_finish; /* a ring that has wrapped is whole only from here on */
    bool has_events, has_unfinished;
} Extent;

typedef struct Capture {
    uint32_t isolate; /* 0 for all */
    const TimelineTrace **traces;
    size_t count;
    TimelineTrace *running; /* traces[0] if it is not NULL; the rest have ended */
    EndedTrace **ended;
    size_t ended_count;
    TimelineTrace **views; /* the same as `traces`, if capture_narrow made them */
    Extent extent;         /* filled in for a capture that a client holds */
} Capture;

/* Ended isolates are there whole, whatever the options. Returns NULL on failure. */
Capture *capture_take(TimelineRpc *rpc, uint32_t isolate, const TimelineSnapshotOptions *options);

/* Wraps a trace, and frees it even on failure. */
Capture *capture_of_trace(TimelineTrace *trace);

/* A view of the events that touch a window. `whole` must outlive it. Returns NULL on failure. */
Capture *capture_narrow(const Capture *whole, uint64_t from, uint64_t to);

void capture_free(Capture *capture);

Extent extent_of_traces(const TimelineTrace *const *traces, size_t count);

bool holds_events(const TimelineTrace *trace);

#endif
