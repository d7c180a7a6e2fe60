#include "runtime/query/nesting.h"

#include "runtime/base/hints.h"
#include "runtime/base/numbering.h"

#include <string.h>

/* Each round costs a pass. The exporter nests as many of a lane's rows, and then no more. */
enum {
    NESTING_ROUNDS = 8
};

typedef struct NestingLane {
    SpanList spans;
    bool wanted, named;
} NestingLane;

typedef struct Nesting {
    SpanVisitor *visitor;
    Numbering lane_numbers;
    ARRAY_OF(NestingLane) lanes;
    SpanList scratch;
    ARRAY_OF(NestedSpan) open;
} Nesting;

static NestingLane *nesting_find_lane(Nesting *nesting, uint64_t owner, TimelineLabel name) {
    uint32_t number = numbering_add(&nesting->lane_numbers, name ? (uint32_t)owner : owner, name);
    if (number == nesting->lanes.count) {
        SpanVisitor *visitor = nesting->visitor;
        NestingLane lane = {.named = name != 0};
        lane.wanted = !visitor->wants_lane ||
                      visitor->wants_lane(visitor, (uint32_t)owner,
                                          name ? name : (uint32_t)(owner >> 32), lane.named);
        if (!ARRAY_PUSH(nesting->lanes, lane))
            return NULL;
    }
    return number == NO_NUMBER ? NULL : &nesting->lanes.items[number];
}

static bool nesting_gather(Nesting *nesting, const TimelineTrace *trace) {
    SlotCursor cursor = {.trace = trace};
    NestingLane *lane = NULL;
    uint64_t owner = 0;
    TimelineLabel name = 0;
    for (const Slot *slot; (slot = slot_cursor_next(&cursor));) {
        slots_prefetch(slot);
        if (slot_kind(slot) != TIMELINE_KIND_SPAN || !window_holds(&trace->window, slot))
            continue;
        if (!lane || slot->owner != owner || slot_lane(slot) != name) {
            owner = slot->owner;
            name = slot_lane(slot);
            lane = nesting_find_lane(nesting, owner, name);
            if (!lane)
                return false;
        }
        if (lane->wanted && !ARRAY_PUSH(lane->spans, slot))
            return false;
    }
    return true;
}

static inline bool span_precedes(const Slot *a, const Slot *b) {
    return a->start != b->start ? a->start < b->start : span_slot_end(a) > span_slot_end(b);
}

/* Spans are recorded as they end, children first. Passing them backwards through a stack sorts
 * each such run by start, in linear time, and leaves a sorted one as it is. Most lanes are one run,
 * and need no more. */
static bool sort_lane(const Slot **spans, size_t count, SpanList *stack) {
    size_t placed = count;
    size_t depth = 0;
    bool is_sorted = true;
    for (size_t i = count; i-- > 0;) {
        spans_prefetch(spans, count, i - PREFETCH_SPANS);
        const Slot *span = spans[i];
        while (depth != 0 && !span_precedes(stack->items[depth - 1], span))
            spans[--placed] = stack->items[--depth];
        is_sorted &= placed == count || !span_precedes(spans[placed], span);
        if (depth == stack->room &&
            !heap_grow(&stack->items, &stack->room, depth, 1, sizeof *spans))
            return false;
        stack->items[depth++] = span;
    }
    while (depth != 0)
        spans[--placed] = stack->items[--depth];
    return is_sorted || spans_sort(spans, count, stack);
}

static size_t sorted_run_end(const Slot *const *spans, size_t at, size_t count) {
    while (++at < count && !span_precedes(spans[at], spans[at - 1]))
        spans_prefetch(spans, count, at + PREFETCH_SPANS);
    return at;
}

/* Merges neighbouring sorted runs, again and again until one is left. */
bool spans_sort(const Slot **spans, size_t count, SpanList *scratch) {
    for (size_t first = 0;;) {
        size_t right = sorted_run_end(spans, first, count);
        if (right >= count) {
            if (first == 0)
                return true;
            first = 0;
            continue;
        }
        size_t end = sorted_run_end(spans, right, count);
        size_t left_count = right - first;
        if (!ARRAY_RESERVE(*scratch, left_count))
            return false;
        const Slot **left = memcpy(scratch->items, spans + first, left_count * sizeof *spans);
        for (const Slot **left_end = left + left_count; left != left_end;) {
            bool take_right = right < end && span_precedes(spans[right], *left);
            spans[first++] = take_right ? spans[right++] : *left++;
        }
        first = end;
    }
}

/* Leaves the spans that have ended by `time`. The bottom of the stack is a root that stays. */
static inline bool nesting_leave_before(Nesting *nesting, uint64_t time) {
    SpanVisitor *visitor = nesting->visitor;
    for (; nesting->open.count > 1; nesting->open.count--) {
        NestedSpan *span = &nesting->open.items[nesting->open.count - 1];
        if (time < span->end)
            break;
        if (slot_flags(span->slot) & TIMELINE_RECORD_UNFINISHED)
            continue;
        span->start = GREATER(span->start, visitor->from);
        span->end = LESSER(span->end, visitor->to);
        span[-1].inside_ns += nested_span_total_ns(span);
        if (!visitor->leave(visitor, span))
            return false;
    }
    return true;
}

static bool nesting_enter(Nesting *nesting, const Slot *slot) {
    if (!ARRAY_RESERVE(nesting->open, 1))
        return false;
    NestedSpan *span = &nesting->open.items[nesting->open.count++];
    *span = span[-1];
    span->slot = slot;
    span->start = slot->start;
    span->inside_ns = 0;
    if (!(slot_flags(slot) & TIMELINE_RECORD_UNFINISHED))
        span->end = span_slot_end(slot);
    return nesting->visitor->enter(nesting->visitor, span);
}

static bool nesting_visit_lane(Nesting *nesting, const Slot **spans, size_t count, bool named) {
    if (!sort_lane(spans, count, &nesting->scratch))
        return false;
    const SpanVisitor *visitor = nesting->visitor;
    for (size_t round = 0; count != 0; round++) {
        size_t crossing = 0;
        for (size_t i = 0; i < count && spans[i]->start <= visitor->to; i++) {
            spans_prefetch(spans, count, i + PREFETCH_SPANS);
            if (span_slot_end(spans[i]) < visitor->from)
                continue;
            if (!nesting_leave_before(nesting,
                                      round < NESTING_ROUNDS ? spans[i]->start : UINT64_MAX))
                return false;
            if (named && span_slot_end(spans[i]) > nesting->open.items[nesting->open.count - 1].end)
                spans[crossing++] = spans[i];
            else if (!nesting_enter(nesting, spans[i]))
                return false;
        }
        if (!nesting_leave_before(nesting, UINT64_MAX))
            return false;
        count = crossing;
    }
    return true;
}

bool nesting_walk(const TimelineTrace *trace, SpanVisitor *visitor) {
    Nesting nesting = {.visitor = visitor};
    bool ok = ARRAY_PUSH(nesting.open, (NestedSpan){.end = UINT64_MAX}) &&
              nesting_gather(&nesting, trace);
    for (size_t i = 0; i < nesting.lanes.count; i++) {
        NestingLane lane = nesting.lanes.items[i];
        ok = ok && nesting_visit_lane(&nesting, lane.spans.items, lane.spans.count, lane.named);
        heap_free(lane.spans.items);
    }
    heap_free(nesting.lane_numbers.keys);
    heap_free(nesting.lanes.items);
    heap_free(nesting.scratch.items);
    heap_free(nesting.open.items);
    return ok;
}
