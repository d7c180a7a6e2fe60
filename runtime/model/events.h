/* What one whole event says by itself. */
#ifndef TIMELINE_RUNTIME_MODEL_EVENTS_H
#define TIMELINE_RUNTIME_MODEL_EVENTS_H

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"
#include "runtime/trace/trace.h"

/* Viewers hold times as signed numbers, and add to them. */
#define LATEST_TIME (UINT64_C(1) << 62)

/* The bits of a head that hold its flags. */
#define EVENT_FLAG_BITS ((UINT64_C(1) << SLOT_EXTRA_SHIFT) - (UINT64_C(1) << SLOT_FLAGS_SHIFT))

/* Whether a slot is a whole span that has no cells and no flags, as most do. */
static inline bool slot_is_plain_span(const Slot *slot) {
    return (slot->head & ((1 << SLOT_STREAM_SHIFT) - 1)) ==
           slot_make_head(TIMELINE_KIND_SPAN, 0, 0);
}

/* The same for an event of any kind. */
static inline bool slot_is_bare(const Slot *slot) {
    const uint64_t kind_bits = UINT64_C(0xf) << SLOT_KIND_SHIFT;
    return (slot->head & ((1 << SLOT_STREAM_SHIFT) - 1) & ~kind_bits) == slot_make_head(0, 0, 0);
}

static inline uint64_t event_start(const Slot *slot) {
    return LESSER(slot->start, LATEST_TIME);
}

/* Never before the start. */
static inline uint64_t event_end(const Slot *slot) {
    if (slot_kind(slot) != TIMELINE_KIND_SPAN)
        return event_start(slot);
    if (event_is_open(slot))
        return NO_END;
    uint64_t end = GREATER(slot->value, slot->start);
    return LESSER(end, LATEST_TIME);
}

enum {
    SLICE_KINDS = 1 << TIMELINE_KIND_SPAN | 1 << TIMELINE_KIND_INSTANT | 1 << TIMELINE_KIND_LOG,
    ASYNC_KINDS = 1 << TIMELINE_KIND_ASYNC_BEGIN | 1 << TIMELINE_KIND_ASYNC_INSTANT |
                  1 << TIMELINE_KIND_ASYNC_END,
    LINKED_KINDS = ASYNC_KINDS | 1 << TIMELINE_KIND_FRAME,
    POOL_KINDS = 1 << TIMELINE_KIND_ALLOCATE | 1 << TIMELINE_KIND_FREE,
    COUNTER_KINDS = 1 << TIMELINE_KIND_COUNTER | 1 << SLOT_KIND_COUNTER_UINT |
                    1 << SLOT_KIND_COUNTER_DOUBLE | POOL_KINDS,
    SAMPLED_KINDS = 1 << SLOT_KIND_SAMPLE | 1 << SLOT_KIND_SCRIPT_STACK |
                    1 << SLOT_KIND_SAMPLED_BLOCK | 1 << SLOT_KIND_SAMPLED_FREE,
    POINT_KINDS = 1 << TIMELINE_KIND_INSTANT | 1 << TIMELINE_KIND_LOG |
                  1 << TIMELINE_KIND_ASYNC_INSTANT | COUNTER_KINDS
};

static inline bool event_is_of(const Slot *slot, unsigned kinds) {
    return kinds >> slot_kind(slot) & 1;
}

/* Slices are what lies on a lane: pieces of spans, instants and logs. Only they have arrows. */
static inline bool event_is_slice(const Slot *slot) {
    return event_is_of(slot, SLICE_KINDS) && !slot_is_asleep(slot);
}

/* A sleeping span goes with these, since it too is open and on no lane. */
static inline bool event_is_async(const Slot *slot) {
    return event_is_of(slot, ASYNC_KINDS) || slot_is_asleep(slot);
}

/* Whether its meaning depends on other events: its partner, or those on its lane that it may cross.
 */
static inline bool event_is_linked(const Slot *slot) {
    if (LIKELY(slot_flags(slot) == 0))
        return event_is_of(slot, LINKED_KINDS);
    unsigned timed_kinds = slot_flags(slot) & TIMELINE_RECORD_TIMED ? SLICE_KINDS : 0;
    return event_is_of(slot, LINKED_KINDS | timed_kinds) || slot_is_asleep(slot);
}

/* The label of a slice's named lane, or NULL on its thread's own. */
static inline const Label *event_lane_label(const TimelineTrace *trace, const Slot *slot) {
    if (!(slot_flags(slot) & TIMELINE_RECORD_TIMED) || slot_size(slot) == 1)
        return NULL;
    Word first = slot_cells(slot)[0];
    return cell_type(first) == CELL_TIMED && cell_key(first) != 0
               ? trace_find_label(trace, cell_key(first))
               : NULL;
}

/* Named lanes are known by this, since one name may have several labels. */
static inline uint64_t label_name_hash(const Label *label) {
    return hash_text((TimelineText){label->text, label->name_length, false});
}

static inline bool cell_is_flow(uint64_t cell) {
    return cell_type(cell) == cell_type_of(TIMELINE_TYPE_FLOW_OUT) ||
           cell_type(cell) == cell_type_of(TIMELINE_TYPE_FLOW_IN);
}

/* The first cell from word `*at` on that has a flow's id, or NULL. Moves `*at` past it. */
ALWAYS_INLINE const Word *next_flow_cell(const Slot *slot, size_t *at) {
    for (size_t words = (size_t)(slot_size(slot) - 1) * SLOT_WORDS; *at < words;) {
        const Word *cell = slot_cells(slot) + *at;
        *at += cell_size(cell[0]);
        if (cell_is_flow(cell[0]) && cell[1] != 0)
            return cell;
    }
    return NULL;
}

/* What came before one piece of a span. */
typedef struct SpanPast {
    uint64_t first_start;
    uint64_t earlier_ns, asleep_ns; /* in its pieces since then, and between them */
} SpanPast;

/* False for a span that states none. For a sleeping span, all of its pieces are past. */
static inline bool event_read_past(const Slot *span, SpanPast *past) {
    const Word *first_start = slot_find_cell(span, CELL_FIRST_START);
    const Word *earlier = first_start ? slot_find_cell(span, CELL_EARLIER_NS) : NULL;
    if (!earlier)
        return false;
    uint64_t until = slot_is_asleep(span) ? GREATER(span->value, span->start) : span->start;
    past->first_start = LESSER(first_start[1], event_start(span));
    uint64_t since = LESSER(until, LATEST_TIME) - past->first_start;
    past->earlier_ns = LESSER(earlier[1], since);
    past->asleep_ns = since - past->earlier_ns;
    return true;
}

#endif
