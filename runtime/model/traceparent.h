/* The argument that joins an operation to a distributed trace, as W3C Trace Context defines it. */
#ifndef TIMELINE_RUNTIME_MODEL_TRACEPARENT_H
#define TIMELINE_RUNTIME_MODEL_TRACEPARENT_H

#include <timeline/trace.h>

#define TRACEPARENT_KEY "traceparent"

/* A request has a number, unique in its isolate, under the first key. The spans of the tasks and
 * threads that it starts have that number under the second. */
#define REQUEST_KEY "timeline.request"
#define TASK_KEY "timeline.task"

typedef struct Traceparent {
    uint8_t trace_id[16], span_id[8];
    uint8_t flags;
} Traceparent;

/* False unless it is valid. Blanks around it are ignored, as in a header. */
bool traceparent_read(TimelineText text, Traceparent *traceparent);

#endif
