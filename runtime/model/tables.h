/* What a model keeps beside what it shows, for its walks. */
#ifndef TIMELINE_RUNTIME_MODEL_TABLES_H
#define TIMELINE_RUNTIME_MODEL_TABLES_H

#include "runtime/base/numbering.h"
#include "runtime/model/envelopes.h"
#include "runtime/model/layout.h"
#include "runtime/model/model.h"

/* A walk meets a lane's spans by falling rank and, within one rank, by rising start. That is the
 * reverse of how a thread records them, and puts each parent before its children. An empty span
 * outranks those that end when it does, since it is not inside them. */
static inline uint64_t span_rank(uint64_t start, uint64_t end) {
    return end == NO_END ? UINT64_MAX : 2 * end + (start == end);
}

/* A span that does not lie in that order: it is open, has given times, or comes from a second ring.
 */
typedef struct StraySpan {
    const Slot *slot;
    uint64_t rank, start;
    uint32_t lane;
    uint32_t order; /* of two with the same times, the lesser is outside */
} StraySpan;

/* One that is open ends after every time. */
static inline Interval stray_time(const StraySpan *stray) {
    return (Interval){stray->start, stray->rank / 2};
}

/* The `order` of the spans that are no strays. */
#define ORDER_IN_PLACE (UINT32_C(1) << 31)

/* What came before each resumed piece, in files that do not state it. */
typedef struct LinkedPast {
    Numbering pieces; /* by start and thread */
    ARRAY_OF(SpanPast) pasts;
} LinkedPast;

typedef struct ModelTables {
    Layout layout;
    Numbering lane_numbers;
    ARRAY_OF(StraySpan) strays; /* by falling lane, then the reverse of how a walk meets them */
    ARRAY_OF(EventPlace) late;  /* the strays that only their place tells apart, in order */
    Envelopes segment_times, stray_times, operation_times;
    FinishedAsync finished;
    LinkedPast linked;
    bool has_pieces;
} ModelTables;

/* The index of a slice's lane, on that row; NO_LANE if there is none. */
uint32_t model_find_lane(const Model *model, const Slot *slice, uint32_t row);

/* When an event that is open, and started at `start`, ends. */
static inline uint64_t model_open_until(const Model *model, const Slot *event, uint64_t start) {
    uint64_t moment = coverage_of_isolate(&model->coverage, slot_isolate(event))->moment;
    return GREATER(moment, start);
}

/* pieces.c puts together the operation that a span's event is the latest piece of. */
void pieces_describe(const Model *model, const Slot *span, Operation *operation);

/* It also links the pieces that state no past, and lists the spans that a cut file left asleep. */
bool pieces_link(Model *model);

#endif
