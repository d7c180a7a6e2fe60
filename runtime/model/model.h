/* What a trace means. This is the one place that pairs, nests, windows and finds coverage, so that
 * every reader gives the same answer. docs/architecture.md defines the words.
 *
 * A model reads its trace once when it opens. It keeps only the events that mean nothing alone, and
 * reads the rest again, where they lie, for each walk. It never changes, so any number of threads
 * may walk one. */
#ifndef TIMELINE_RUNTIME_MODEL_MODEL_H
#define TIMELINE_RUNTIME_MODEL_MODEL_H

#include "runtime/model/coverage.h"
#include "runtime/trace/decode.h"

#include <string.h>

/* Spans nest within a lane: an isolate's thread, or a lane that it names. A span that would cross
 * another goes to a further row, which is a lane of its own. */
typedef struct Lane {
    uint32_t isolate;
    uint32_t thread;    /* 0 on a named lane */
    TimelineLabel name; /* 0 on a thread's */
    uint32_t row;       /* from 0 */
} Lane;

typedef enum OperationKind {
    OPERATION_SPAN,
    OPERATION_ASYNC,
    OPERATION_FRAME
} OperationKind;

/* A span with all its pieces, an async begin with its end, or a frame. */
typedef struct Operation {
    /* It has the name and the arguments: a span's latest piece, an async begin or a frame's mark.
     */
    const Slot *event;
    const Slot *async_end; /* it may have more arguments; NULL for other kinds, and while open */
    Interval elapsed;      /* from its first start to its last end, or to the model's moment */
    uint64_t total_ns;     /* the sum of its pieces */
    OperationKind kind;
    bool is_open;
    bool is_asleep; /* it is open, and suspended */
} Operation;

/* Spans with given times may start together, so the name counts too, as far as the cause has it. */
static inline bool operation_is_cause(const TimelineTrace *trace, const Operation *operation,
                                      const TriggerCause *cause) {
    const Slot *event = operation->event;
    if (operation->elapsed.from != cause->start || slot_isolate(event) != cause->isolate ||
        slot_stream(event) != cause->stream)
        return false;
    TimelineText name = decode_name(trace, event);
    return strncmp(name.bytes, cause->name, LESSER(name.length, sizeof cause->name / 2)) == 0;
}

typedef struct Model {
    const TimelineTrace *trace;
    uint64_t events; /* in the trace's window */

    /* The time of the dump, the stop or the crash, or else of the latest event. */
    uint64_t moment;

    /* From the earliest start of an event to the latest end. What is open ends at the moment. */
    Interval extent;
    Coverage coverage;
    ARRAY_OF(Lane) lanes; /* those that have spans, instants or logs */

    /* Every async operation, by isolate and start; then every frame and every span that is open, by
     * start. Finished spans are too many to list: a walk meets them. */
    ARRAY_OF(Operation) operations;

    struct ModelTables *tables;
} Model;

/* Returns NULL on failure. The trace must outlive the model. */
Model *model_open(const TimelineTrace *trace);
void model_close(Model *model);

/* The same for query_run alone, in far less memory if there are many async operations. Those that
 * have ended may be missing from `operations`, and only model_walk_operations meets them. */
Model *model_open_for_sums(const TimelineTrace *trace);

bool model_has_operations(const Model *model);

/* The times that a question is about. What ends exactly at `to` is in it, and what ends at `from`
 * is not, so that the answers for adjoining ranges add up. A range from the start of the model's
 * extent, or before, has what is empty there too. */
typedef Interval TimeRange;

/* What one operation, or one piece of a span, adds to the answers about a range. */
typedef struct Measures {
    /* Its time in the range, less any in which its stream lost events. */
    uint64_t total_ns;

    /* Less, too, what is directly inside it, and any time in which another stream of its isolate
     * lost events. */
    uint64_t self_ns;

    /* Its operation ended here: in the range, and at no time of loss. Only then does it add to
     * counts and percentiles, with its whole elapsed time. */
    bool is_counted;
} Measures;

/* For one of model->operations that is no span. */
Measures model_measure(const Model *model, const Operation *operation, TimeRange range);

/* The next of model->operations that touches the range, or NULL. Start with `after` as NULL. */
const Operation *model_next_operation(const Model *model, const Operation *after, TimeRange range);

/* Visits those, and any that model_open_for_sums left out, in no promised order. Each lasts only
 * for the call. Returns false if it was stopped. */
typedef bool (*OperationFn)(void *context, const Operation *operation);
bool model_walk_operations(const Model *model, TimeRange range, OperationFn visit, void *context);

/* One piece of a span, as a walk meets it. Most spans have just one. */
typedef struct NestedSpan {
    Interval time; /* of the piece, whatever the range; one that is open ends at the moment */
    uint32_t lane, depth; /* an index in model->lanes; 0 if it is outermost */
    Measures measures;    /* `self_ns` is known only when it is left */

    /* The visitor's own. They start as the parent's, or as 0. */
    uint32_t node, site, bits;
} NestedSpan;

/* A callback that returns false ends the walk, and has set the last error. */
typedef struct SpanVisitor {
    TimeRange range;
    bool (*wants_lane)(struct SpanVisitor *self, const Lane *lane); /* NULL wants all */

    /* `operation` is the span up to the end of this piece, and is open if a later piece follows. It
     * and its event last only until this returns. */
    bool (*enter)(struct SpanVisitor *self, NestedSpan *span, const Operation *operation);
    bool (*leave)(struct SpanVisitor *self, const NestedSpan *span);
} SpanVisitor;

static inline bool span_leave_unseen(SpanVisitor *self, const NestedSpan *span) {
    (void)self, (void)span;
    return true;
}

/* Visits the pieces that touch the range, and reads little else of the trace. A piece is entered
 * before those inside it and left after them. Siblings come latest first, since spans are recorded
 * as they end, and lanes take turns. Returns false if out of memory, or stopped. */
bool model_walk_spans(const Model *model, SpanVisitor *visitor);

/* The same, but it may pass over spans that are never suspended, so only their times and operations
 * mean anything. */
bool model_walk_pieces(const Model *model, SpanVisitor *visitor);

/* About how many slots a walk of the range's spans reports to the thread's pacer. */
uint64_t model_span_slots(const Model *model, TimeRange range);

/* Visits the events that take no time: instants, logs, counters, allocations, frees and async
 * instants. `lane` is an index in model->lanes for the first two, and otherwise NO_LANE. They come
 * in no promised order, and last only for the call. Returns false if it was stopped. */
typedef struct PointVisitor {
    TimeRange range;
    bool (*visit)(struct PointVisitor *self, const Slot *event, uint32_t lane);
    bool wants_only_logs; /* so the walk may pass over the others */
} PointVisitor;

#define NO_LANE UINT32_MAX

bool model_walk_points(const Model *model, PointVisitor *visitor);

#endif
