/* Works out which span is inside which, from times alone.
 *
 * Spans nest on their lane: an isolate's thread, or its named lane. A span is inside the latest one
 * that is still open at its start. Of two that start together the longer is outside, and of two
 * that also end together, the first in the trace. On a named lane, the spans that would cross
 * others are set aside and nested among themselves, as a viewer shows them on a further row. */
#ifndef TIMELINE_RUNTIME_QUERY_NESTING_H
#define TIMELINE_RUNTIME_QUERY_NESTING_H

#include "runtime/base/hints.h"
#include "runtime/trace/decode.h"

typedef struct NestedSpan {
    const Slot *slot;
    uint64_t start, end; /* an unfinished span lasts as long as its parent, or to UINT64_MAX */
    uint64_t inside_ns;  /* taken by its finished children */
    uint32_t node, site, marks; /* the visitor's own; they start as the parent's, or as 0 */
} NestedSpan;

/* A callback that returns false ends the walk, and has set the last error. */
typedef struct SpanVisitor {
    bool (*wants_lane)(struct SpanVisitor *self, uint32_t isolate, uint32_t thread, bool named);
    bool (*enter)(struct SpanVisitor *self, NestedSpan *span);
    bool (*leave)(struct SpanVisitor *self, const NestedSpan *span); /* finished spans only */
    uint64_t from, to; /* spans are cut to these times, and left out if they do not touch them */
} SpanVisitor;

/* Visits each lane's spans in order of start. Returns false if out of memory, or stopped. */
bool nesting_walk(const TimelineTrace *trace, SpanVisitor *visitor);

typedef ARRAY_OF(const Slot *) SpanList;

/* A stable sort by start, the longer first, that is quick for a few sorted runs. `scratch` stays
 * empty, and keeps its room. False if out of memory. */
bool spans_sort(const Slot **spans, size_t count, SpanList *scratch);

/* Slots lie far apart, so a pass over a list would otherwise wait for memory at each. An index
 * outside the list does nothing. */
ALWAYS_INLINE void spans_prefetch(const Slot *const *spans, size_t count, size_t index) {
    if (index < count)
        __builtin_prefetch(spans[index]);
}

enum {
    PREFETCH_SPANS = 48
};

/* The same for a pass over a run: the processor does not fetch ahead across pages. */
ALWAYS_INLINE void slots_prefetch(const Slot *slot) {
    __builtin_prefetch((const void *)((uintptr_t)slot + 4096));
}

/* Never before the start; UINT64_MAX for an unfinished span. */
static inline uint64_t span_slot_end(const Slot *span) {
    if (slot_flags(span) & TIMELINE_RECORD_UNFINISHED)
        return UINT64_MAX;
    return span->value > span->start ? span->value : span->start;
}

static inline uint64_t nested_span_total_ns(const NestedSpan *span) {
    return span->end - span->start;
}

/* Children that overlap can take more time than their parent has. */
static inline uint64_t nested_span_self_ns(const NestedSpan *span) {
    uint64_t total = nested_span_total_ns(span);
    return total > span->inside_ns ? total - span->inside_ns : 0;
}

/* The label of an event's named lane; 0 on a thread's own. */
static inline TimelineLabel slot_lane(const Slot *slot) {
    bool timed = (slot_flags(slot) & TIMELINE_RECORD_TIMED) && slot_size(slot) > 1;
    return timed && cell_type(slot_cells(slot)[0]) == CELL_TIMED ? cell_key(slot_cells(slot)[0])
                                                                 : 0;
}

#endif
