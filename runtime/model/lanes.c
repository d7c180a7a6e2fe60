/* Spans on one lane must nest. One that would cross another goes to the next lane, and so on.
 * Each lane costs a pass, so after the first few a span takes any lane that is empty. */
#include "runtime/model/depths.h"
#include "runtime/model/layout.h"

enum {
    LANES_THAT_NEST = 8
};

/* A heap of spans, the first to end on top. */
typedef ARRAY_OF(Entry *) SpanHeap;

static uint64_t ends_at(const Entry *span) {
    return ~span->tie;
}

static bool spans_push(SpanHeap *heap, Entry *span) {
    if (!ARRAY_RESERVE(*heap, 1))
        return false;
    size_t at = heap->count++;
    for (; at != 0 && ends_at(span) <= ends_at(heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = span;
    return true;
}

static NEVER_INLINE Entry *spans_pop(SpanHeap *heap) {
    Entry *top = heap->items[0], *last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count &&
            ends_at(heap->items[child + 1]) < ends_at(heap->items[child]))
            child++;
        if (ends_at(last) <= ends_at(heap->items[child]))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

ALWAYS_INLINE bool spans_end_before(const SpanHeap *heap, uint64_t time) {
    return heap->count != 0 && ends_at(heap->items[0]) < time;
}

static void note_shared_end(const SpanHeap *open, Entry *span) {
    if (open->count != 0 && ends_at(open->items[0]) == ends_at(span))
        span->shares_end = open->items[0]->shares_end = true;
}

/* The spans that are open at the current start, and whether any has left the lane. */
typedef struct Sweep {
    SpanHeap fixed, movable;
    bool spilled;
    bool deep; /* some lane may have more than DEPTH_PER_LANE levels */
} Sweep;

static void spill_span(Sweep *sweep, Entry *span) {
    span->link++;
    sweep->spilled = true;
}

/* Places the spans that start at one time. A hidden one among them is earlier in a joined file, so
 * viewers would misread a span that ends at that time, or that starts then and is its parent. */
static bool nest_tied_spans(Sweep *sweep, Entry *first, const Entry *end, uint32_t lane) {
    const Entry *past_hidden = end;
    while (past_hidden != first && !(past_hidden[-1].hidden && lane == 0))
        past_hidden--;
    while (spans_end_before(&sweep->fixed, first->time + 1))
        spans_pop(&sweep->fixed);
    while (spans_end_before(&sweep->movable, first->time + 1)) {
        Entry *ended = spans_pop(&sweep->movable);
        if (past_hidden != first && ends_at(ended) == first->time)
            spill_span(sweep, ended);
    }
    for (Entry *span = first; span != end; span++) {
        if (span->link != lane)
            continue;
        while (span->fixed && spans_end_before(&sweep->movable, ends_at(span)))
            spill_span(sweep, spans_pop(&sweep->movable));
        if (!span->fixed &&
            (span < past_hidden || spans_end_before(&sweep->movable, ends_at(span)) ||
             spans_end_before(&sweep->fixed, ends_at(span)))) {
            spill_span(sweep, span);
            continue;
        }
        sweep->deep |= sweep->fixed.count + sweep->movable.count >= DEPTH_PER_LANE;
        note_shared_end(&sweep->fixed, span);
        note_shared_end(&sweep->movable, span);
        if (!spans_push(span->fixed ? &sweep->fixed : &sweep->movable, span))
            return false;
    }
    return true;
}

/* Keeps on `lane` what nests there, and sends the rest to the next. */
static bool nest_lane(Sweep *sweep, Entry *entries, size_t count, uint32_t lane) {
    for (Entry *first = entries, *end = first; first != entries + count; first = end) {
        while (end != entries + count && end->time == first->time)
            end++;
        if (!nest_tied_spans(sweep, first, end, lane))
            return false;
    }
    return true;
}

/* `last` holds the latest span of each lane. */
static bool spread_over_lanes(Entry *entries, size_t count, SpanHeap *last) {
    for (Entry *span = entries; span != entries + count; span++) {
        if (span->link != LANES_THAT_NEST)
            continue;
        span->link = spans_end_before(last, span->time + 1)
                         ? spans_pop(last)->link
                         : LANES_THAT_NEST + (uint32_t)last->count;
        if (!spans_push(last, span))
            return false;
    }
    return true;
}

static bool limit_lane_depth(Entry *entries, size_t count) {
    uint32_t last_lane = 0;
    for (size_t i = 0; i < count; i++)
        last_lane = GREATER(last_lane, entries[i].link);
    uint32_t nesting_lanes = LESSER(last_lane + 1, LANES_THAT_NEST);
    SpanHeap open = {0};
    bool ok = true;
    for (uint32_t lane = 0; lane < nesting_lanes; lane++) {
        uint32_t before_deep_lanes = last_lane;
        open.count = 0;
        for (Entry *span = entries; ok && span != entries + count; span++) {
            if (span->link != lane)
                continue;
            while (spans_end_before(&open, span->time + 1))
                spans_pop(&open);
            if (open.count >= DEPTH_PER_LANE)
                span->link = before_deep_lanes + (uint32_t)(open.count / DEPTH_PER_LANE);
            last_lane = GREATER(last_lane, span->link);
            ok = spans_push(&open, span);
        }
    }
    heap_free(open.items);
    return ok;
}

bool lanes_untangle(Entry *entries, size_t count, bool limits_depth) {
    for (size_t i = 0; i < count; i++)
        entries[i].link = 0;
    Sweep sweep = {.spilled = count > 1};
    bool ok = true;
    for (uint32_t lane = 0; ok && sweep.spilled; lane++) {
        sweep.fixed.count = sweep.movable.count = 0;
        sweep.spilled = false;
        ok = lane < LANES_THAT_NEST ? nest_lane(&sweep, entries, count, lane)
                                    : spread_over_lanes(entries, count, &sweep.movable);
    }
    heap_free(sweep.fixed.items);
    heap_free(sweep.movable.items);
    return ok && (!limits_depth || !sweep.deep || limit_lane_depth(entries, count));
}
