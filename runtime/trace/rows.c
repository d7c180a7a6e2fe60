#include "runtime/trace/rows.h"

#include "runtime/base/sort.h"

enum {

    ROW_MASK = ROWS_MAX_SLICES - 1
};

static bool spans_push(SpanHeap *heap, PlacedSlice *span) {
    if (!ARRAY_RESERVE(*heap, 1))
        return false;
    size_t at = heap->count++;
    for (; at != 0 && span->end <= heap->items[(at - 1) / 2]->end; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = span;
    return true;
}

static NEVER_INLINE PlacedSlice *spans_pop(SpanHeap *heap) {
    PlacedSlice *top = heap->items[0], *last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && heap->items[child + 1]->end < heap->items[child]->end)
            child++;
        if (last->end <= heap->items[child]->end)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

ALWAYS_INLINE bool spans_end_before(const SpanHeap *heap, uint64_t time) {
    return heap->count != 0 && heap->items[0]->end < time;
}

static void note_shared_end(const SpanHeap *open, PlacedSlice *span) {
    if (open->count != 0 && open->items[0]->end == span->end)
        span->shares_end = open->items[0]->shares_end = true;
}

/* The spans that are open at the current start, and whether any has left the row. */
typedef struct Sweep {
    SpanHeap *fixed, *movable;
    bool spilled;
    bool deep; /* some row may have more than DEPTH_PER_ROW levels */
} Sweep;

static void spill_span(Sweep *sweep, PlacedSlice *span) {
    span->row++;
    sweep->spilled = true;
}

/* Places the spans that start at one time. A hidden one among them is earlier in a joined file, so
 * viewers would misread a span that ends at that time, or that starts then and is its parent. */
static bool nest_tied_spans(Sweep *sweep, PlacedSlice *first, const PlacedSlice *end,
                            uint32_t row) {
    const PlacedSlice *past_hidden = end;
    while (past_hidden != first && !(past_hidden[-1].is_hidden && row == 0))
        past_hidden--;
    while (spans_end_before(sweep->fixed, first->start + 1))
        spans_pop(sweep->fixed);
    while (spans_end_before(sweep->movable, first->start + 1)) {
        PlacedSlice *ended = spans_pop(sweep->movable);
        if (past_hidden != first && ended->end == first->start)
            spill_span(sweep, ended);
    }
    for (PlacedSlice *span = first; span != end; span++) {
        if (span->row != row)
            continue;
        while (span->is_fixed && spans_end_before(sweep->movable, span->end))
            spill_span(sweep, spans_pop(sweep->movable));
        if (!span->is_fixed && (span < past_hidden || spans_end_before(sweep->movable, span->end) ||
                                spans_end_before(sweep->fixed, span->end))) {
            spill_span(sweep, span);
            continue;
        }
        sweep->deep |= sweep->fixed->count + sweep->movable->count >= DEPTH_PER_ROW;
        note_shared_end(sweep->fixed, span);
        note_shared_end(sweep->movable, span);
        if (!spans_push(span->is_fixed ? sweep->fixed : sweep->movable, span))
            return false;
    }
    return true;
}

/* Keeps on `row` what nests there, and sends the rest to the next. */
static bool nest_row(Sweep *sweep, PlacedSlice *slices, size_t count, uint32_t row) {
    for (PlacedSlice *first = slices, *end = first; first != slices + count; first = end) {
        while (end != slices + count && end->start == first->start)
            end++;
        if (!nest_tied_spans(sweep, first, end, row))
            return false;
    }
    return true;
}

/* `last` holds the latest span of each row. */
static bool spread_over_rows(PlacedSlice *slices, size_t count, SpanHeap *last) {
    for (PlacedSlice *span = slices; span != slices + count; span++) {
        if (span->row != ROWS_THAT_NEST)
            continue;
        span->row = spans_end_before(last, span->start + 1)
                        ? spans_pop(last)->row
                        : (ROWS_THAT_NEST + (uint32_t)last->count) & ROW_MASK;
        if (!spans_push(last, span))
            return false;
    }
    return true;
}

static bool limit_row_depth(PlacedSlice *slices, size_t count, SpanHeap *open) {
    uint32_t last_row = 0;
    for (size_t i = 0; i < count; i++)
        last_row = GREATER(last_row, (uint32_t)slices[i].row);
    uint32_t nesting_rows = LESSER(last_row + 1, ROWS_THAT_NEST);
    bool ok = true;
    for (uint32_t row = 0; row < nesting_rows; row++) {
        uint32_t before_deep_rows = last_row;
        open->count = 0;
        for (PlacedSlice *span = slices; ok && span != slices + count; span++) {
            if (span->row != row)
                continue;
            while (spans_end_before(open, span->start + 1))
                spans_pop(open);
            if (open->count >= DEPTH_PER_ROW)
                span->row = (before_deep_rows + (uint32_t)(open->count / DEPTH_PER_ROW)) & ROW_MASK;
            last_row = GREATER(last_row, (uint32_t)span->row);
            ok = spans_push(open, span);
        }
    }
    return ok;
}

static bool untangle_lane(PlacedSlice *slices, size_t count, bool limits_depth, RowHeaps *heaps) {
    Sweep sweep = {&heaps->fixed, &heaps->movable, .spilled = count > 1};
    bool ok = true;
    for (uint32_t row = 0; ok && sweep.spilled; row++) {
        sweep.fixed->count = sweep.movable->count = 0;
        sweep.spilled = false;
        ok = row < ROWS_THAT_NEST ? nest_row(&sweep, slices, count, row)
                                  : spread_over_rows(slices, count, sweep.movable);
    }
    return ok && (IS_MINIMAL || !limits_depth || !sweep.deep ||
                  limit_row_depth(slices, count, sweep.fixed));
}

static inline int compare_lanes(const PlacedSlice *a, const PlacedSlice *b) {
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->is_named, b->is_named);
    ORDER_BY(a->lane, b->lane);
    return 0;
}

/* Threads that share a named lane hand their events over in any order, so a tie between given
 * times goes by when they were recorded. */
static uint64_t when_given(const PlacedSlice *slice) {
    bool is_timed = slice->slot && (slot_flags(slice->slot) & TIMELINE_RECORD_TIMED);
    return is_timed ? slot_stamp(slice->slot) : UINT64_MAX;
}

static inline int compare_slices(const void *left, const void *right) {
    const PlacedSlice *a = left, *b = right;
    ORDER_BY(compare_lanes(a, b), 0);
    ORDER_BY(a->start, b->start);
    ORDER_BY(b->end, a->end);
    ORDER_BY(when_given(a), when_given(b));
    ORDER_BY(a->order, b->order);
    return 0;
}

bool rows_assign(PlacedSlice *slices, size_t count, bool limits_depth, RowHeaps *heaps) {
    sort_items_inline(slices, count, sizeof *slices, compare_slices);
    for (size_t first = 0, end = 0; first != count; first = end) {
        while (end != count && compare_lanes(&slices[first], &slices[end]) == 0)
            end++;
        if (!untangle_lane(slices + first, end - first, limits_depth, heaps))
            return false;
    }
    return true;
}
