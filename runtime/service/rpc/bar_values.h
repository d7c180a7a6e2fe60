/* Bars and their texts as JSON. Each returns a new reference, or NULL without memory. */
#ifndef TIMELINE_SERVICE_BAR_VALUES_H
#define TIMELINE_SERVICE_BAR_VALUES_H

#include "runtime/model/index/bars.h"
#include "runtime/query/slowest/slowest.h"
#include "runtime/service/rpc/request.h"

/* A text that was cut when it was recorded ends in an ellipsis. */
json_t *describe_name(TimelineText text);
json_t *describe_bar(const Request *request, const TimelineTrace *trace, const Bar *bar);

/* As a bar that has no lane and no depth. */
json_t *describe_loose_bar(const Request *request, const TimelineTrace *trace, const Bar *bar);

/* A whole operation, with where its time went. */
json_t *describe_slow(const Request *request, const SlowOperation *slow);

#endif
