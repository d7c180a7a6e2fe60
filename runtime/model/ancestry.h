/* Which operation each one is a part of, across suspensions and threads. That makes the trees that
 * distributed tracing knows. docs/fleet.md states the rules. */
#ifndef TIMELINE_RUNTIME_MODEL_ANCESTRY_H
#define TIMELINE_RUNTIME_MODEL_ANCESTRY_H

#include "runtime/base/numbering.h"
#include "runtime/model/model.h"
#include "runtime/model/segments.h"
#include "runtime/model/traceparent.h"
#include "runtime/trace/usage.h"

/* A choice brings all that is inside what it names, and what leads from there up to the root. */
typedef enum TreeChoice {
    TREES_ALL,
    TREES_TRACED,     /* the operations that have a traceparent */
    TREES_SLOW,       /* those that fired a trigger */
    TREES_INTERRUPTED /* those that are open; the outer ones that have no traceparent come bare */
} TreeChoice;

/* An operation in its tree. Each index is NO_NUMBER where there is nothing. */
typedef struct Relative {
    Operation operation;
    uint32_t parent, root; /* a root has no parent, and is its own root */
    uint32_t traceparent;  /* its own, which makes it a root */
    uint32_t cause;        /* in the trace's causes */
    uint32_t usage;        /* of its measured pieces together */
    uint32_t first_point;
    uint32_t as_request, task_of; /* among the requests that start tasks */
    bool is_chosen, brings_contents;
    bool is_in_task; /* it has TASK_KEY, or an ancestor below its root has */
} Relative;

/* An instant or a log message of an operation. */
typedef struct Point {
    const Slot *event;
    uint32_t next; /* in order of time */
} Point;

typedef struct Ancestry {
    ARRAY_OF(Relative) relatives;
    ARRAY_OF(uint32_t) in_trees; /* the relatives that have a root, each after its parent */
    ARRAY_OF(Traceparent) traceparents;
    ARRAY_OF(Usage) usages;
    ARRAY_OF(Point) points;
    uint64_t lone_points; /* counters, allocations, and instants that are in no operation */
    uint64_t bad_traceparents;
    uint64_t horizon; /* what ended before this time was left out to save memory; else 0 */
    EventCopies copies;
} Ancestry;

/* Give it a zeroed ancestry. Unless `most_events` is 0, it takes only so many of the latest, and
 * the operations that were open as a trigger's cause began. False if out of memory; either way,
 * free it before the model. */
bool ancestry_find(Ancestry *ancestry, const Model *model, TreeChoice choice, size_t most_events);
void ancestry_free(Ancestry *ancestry);

#endif
