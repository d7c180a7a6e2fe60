/* The stretch of time that getSpans and getCostliestSpans look at. Their times are nanoseconds
 * from the TimelineRpc's origin, so that JavaScript holds them exactly. */
#ifndef TIMELINE_SERVICE_RANGE_H
#define TIMELINE_SERVICE_RANGE_H

#include "runtime/service/rpc/capture.h"
#include "runtime/service/rpc/request.h"

typedef struct Range {
    Capture *capture; /* the events that touch it; free this first */
    uint64_t from, to;
    Extent whole;
} Range;

/* Reads "held", "fromNanos", "toNanos" and "lastNanos". False if the request has failed. */
bool range_read(Request *request, Range *range);

json_t *range_time(const Request *request, uint64_t time);

#endif
