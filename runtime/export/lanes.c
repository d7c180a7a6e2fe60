/* Spans on one lane must nest. One that would cross another goes to the next lane, and so on.
 * Each lane costs a pass, so after the first few a span takes any lane that is empty. */
#include "runtime/export/layout.h"

enum {
    LANES_THAT_NEST = 8
};

/* A heap of spans, the first to end on top. */
typedef ARRAY_OF(Entry *) SpanHeap;

static uint64_t span_end(const Entry *span) {
    return ~span->tie;
}

static bool spans_push(SpanHeap *heap, Entry *span) {
    if (!ARRAY_RESERVE(*heap, 1))
        return false;
    size_t at = heap->count++;
    for (; at != 0 && span_end(span) <= span_end(heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = span;
    return true;
}

static Entry *spans_pop(SpanHeap *heap) {
    Entry *top = heap->items[0], *last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count &&
            span_end(heap->items[child + 1]) < span_end(heap->items[child]))
            child++;
        if (span_end(last) <= span_end(heap->items[child]))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

static bool spans_end_before(const SpanHeap *heap, uint64_t time) {
    return heap->count != 0 && span_end(heap->items[0]) < time;
}

static void note_shared_end(const SpanHeap *open, Entry *span) {
    if (open->count != 0 && span_end(open->items[0]) == span_end(span))
        span->shares_end = open->items[0]->shares_end = true;
}

/* Keeps on `lane` what nests there, and sends the rest to the next. Returns false if out of
 * memory. `fixed` and `movable` hold the spans that are open at the current start. */
static bool nest_lane(Entry *entries, size_t count, uint32_t lane, SpanHeap *fixed,
                      SpanHeap *movable, bool *spilled) {
    for (Entry *span = entries; span != entries + count; span++) {
        if (span->link != lane)
            continue;
        /* A hidden span is earlier in a joined file, so even a tie with it would be misread. */
        while (spans_end_before(movable, span->time + !span->hidden))
            spans_pop(movable);
        while (spans_end_before(fixed, span->time + 1))
            spans_pop(fixed);
        while (span->fixed &&
               (spans_end_before(movable, span_end(span)) ||
                (span->hidden && movable->count != 0 && movable->items[0]->time == span->time))) {
            spans_pop(movable)->link++;
            *spilled = true;
        }
        if (!span->fixed && (spans_end_before(movable, span_end(span)) ||
                             spans_end_before(fixed, span_end(span)))) {
            span->link++;
            *spilled = true;
            continue;
        }
        note_shared_end(fixed, span);
        note_shared_end(movable, span);
        if (!spans_push(span->fixed ? fixed : movable, span))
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

bool lanes_untangle(Entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++)
        entries[i].link = 0;
    SpanHeap fixed = {0}, movable = {0};
    bool ok = true, spilled = count > 1;
    for (uint32_t lane = 0; ok && spilled; lane++) {
        fixed.count = movable.count = 0;
        spilled = false;
        ok = lane < LANES_THAT_NEST ? nest_lane(entries, count, lane, &fixed, &movable, &spilled)
                                    : spread_over_lanes(entries, count, &movable);
    }
    heap_free(fixed.items);
    heap_free(movable.items);
    return ok;
}
