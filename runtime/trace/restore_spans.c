/* Finds the latest state of each span that has been seen open. */
#include "runtime/base/sort.h"
#include "runtime/trace/restore.h"

typedef struct OpenSpan {
    uint64_t first_start;
    const Slot *copy;   /* it identifies the span */
    const Slot *latest; /* a copy or a suspended piece; NULL once the trace has the span's end */
} OpenSpan;

typedef struct OpenSpans {
    OpenSpan *items;
    size_t count, room;
    uint64_t until;
} OpenSpans;

static OpenSpan open_span_of(const Slot *event) {
    return (OpenSpan){slot_first_start(event), event, event};
}

/* Two threads may begin spans of one name in the same nanosecond. So the thread is part of a span's
 * identity, unless the span may have changed threads. */
static bool may_have_moved(const Slot *event) {
    return (slot_flags(event) & TIMELINE_RECORD_TIMED) || slot_find_cell(event, CELL_FIRST_START);
}

static int compare_identities(const OpenSpan *a, const OpenSpan *b, bool by_thread) {
    if (a->first_start != b->first_start)
        return COMPARE(a->first_start, b->first_start);
    if (slot_isolate(a->copy) != slot_isolate(b->copy))
        return COMPARE(slot_isolate(a->copy), slot_isolate(b->copy));
    int by_name = COMPARE(a->copy->head >> SLOT_STREAM_SHIFT, b->copy->head >> SLOT_STREAM_SHIFT);
    return by_name != 0 || !by_thread ? by_name : COMPARE(a->copy->owner, b->copy->owner);
}

static int compare_open_spans(const void *left, const void *right) {
    const OpenSpan *a = left, *b = right;
    int order = compare_identities(a, b, true);
    return order != 0 ? order : COMPARE(a->copy, b->copy);
}

static bool is_unfinished(const Slot *event) {
    return (slot_flags(event) & TIMELINE_RECORD_UNFINISHED) != 0;
}

/* How long the span had run, by the end of a finished piece or the start of an open one. */
static uint64_t running_ns(const Slot *event) {
    const Word *earlier = slot_find_cell(event, CELL_EARLIER_NS);
    return (earlier ? earlier[1] : 0) + (is_unfinished(event) ? 0 : event->value - event->start);
}

/* When the span was resumed or suspended, and so came into the event's state. */
static uint64_t state_since(const Slot *event) {
    return slot_flags(event) & TIMELINE_RECORD_SUSPENDED ? event->value : event->start;
}

static bool is_later(const Slot *event, const Slot *other) {
    return state_since(event) != state_since(other) ? state_since(event) > state_since(other)
                                                    : running_ns(event) > running_ns(other);
}

/* The best is the latest state before `until`. Failing that, it is the earliest. */
static bool is_better(const Slot *event, const Slot *other, uint64_t until) {
    bool both_in_time = state_since(event) < until && state_since(other) < until;
    return both_in_time ? is_later(event, other) : is_later(other, event);
}

/* Lists each span once, in order. Of two copies in one state, the later may have more arguments. */
static bool list_open_spans(OpenSpans *spans, const TimelineTrace *trace, const SlotArray *copies) {
    for (size_t at = 0; at < copies->count; at += slot_size(&copies->items[at])) {
        const Slot *copy = &copies->items[at];
        if (slot_kind(copy) == TIMELINE_KIND_SPAN && slot_first_start(copy) < spans->until &&
            trace_find_isolate(trace, slot_isolate(copy)) &&
            !ARRAY_PUSH(*spans, open_span_of(copy)))
            return false;
    }
    sort_items(spans->items, spans->count, sizeof *spans->items, compare_open_spans);
    size_t count = LESSER(spans->count, 1);
    for (size_t i = 1; i < spans->count; i++) {
        OpenSpan *kept = &spans->items[count - 1], next = spans->items[i];
        bool by_thread = !may_have_moved(kept->latest) && !may_have_moved(next.copy);
        if (compare_identities(kept, &next, by_thread) != 0)
            spans->items[count++] = next;
        else if (!is_better(kept->latest, next.latest, spans->until))
            kept->latest = next.latest;
    }
    spans->count = count;
    return true;
}

static OpenSpan *find_open_span(const OpenSpans *spans, const Slot *event) {
    OpenSpan wanted = open_span_of(event);
    if (wanted.first_start > spans->items[spans->count - 1].first_start)
        return NULL;
    bool by_thread = !may_have_moved(event);
    for (size_t low = 0, high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_identities(&wanted, &spans->items[middle], by_thread);
        if (order == 0)
            return &spans->items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

static void learn_from_run(const OpenSpans *spans, const SlotRun *run) {
    for (const Slot *at = run->slots; at != run->slots + run->count; at += slot_size(at)) {
        OpenSpan *span = slot_kind(at) == TIMELINE_KIND_SPAN ? find_open_span(spans, at) : NULL;
        if (!span || !span->latest)
            continue;
        if (is_unfinished(at) || !(slot_flags(at) & TIMELINE_RECORD_SUSPENDED))
            span->latest = NULL;
        else if (is_better(at, span->latest, spans->until))
            span->latest = at;
    }
}

/* Turns the copy of a suspended piece into the span's state just after it. From a state that began
 * too late it makes the sleep before that, of which only the running time is known. */
static void put_to_sleep(Slot *piece, uint64_t first_start, uint64_t until) {
    uint64_t ran = running_ns(piece);
    if (state_since(piece) >= until) {
        ran = LESSER(ran, until - 1 - first_start);
        piece->value = first_start + ran;
    }
    Word *cells = (Word *)(piece + 1);
    size_t words = (size_t)(slot_size(piece) - 1) * SLOT_WORDS;
    for (size_t at = 0; at < words; at += cell_size(cells[at])) {
        if (cell_type(cells[at]) == CELL_EARLIER_NS)
            cells[at + 1] = ran;
        if (cell_type(cells[at]) == CELL_ABANDONED)
            cells[at] = CELL_PADDING;
    }
    cells_erase_flows(cells, words);
    piece->head |= slot_make_flags(TIMELINE_RECORD_UNFINISHED | TIMELINE_RECORD_SUSPENDED);
    piece->start = first_start;
}

static bool add_open_spans(TimelineTrace *trace, const OpenSpans *spans) {
    SlotArray events = {0};
    bool added = true;
    for (size_t i = 0; i < spans->count && added; i++) {
        const OpenSpan *span = &spans->items[i];
        size_t at = events.count;
        added = !span->latest || slot_array_add(&events, span->latest);
        if (at != events.count &&
            (!is_unfinished(span->latest) || state_since(span->latest) >= spans->until))
            put_to_sleep(&events.items[at], span->first_start, spans->until);
    }
    return slot_array_give(&events, trace) && added;
}

bool restore_spans(TimelineTrace *trace, const SlotArray *copies, uint64_t until) {
    OpenSpans spans = {.until = until};
    bool listed = list_open_spans(&spans, trace, copies);
    for (size_t i = 0; i < trace->runs.count && listed && spans.count != 0; i++)
        learn_from_run(&spans, &trace->runs.items[i]);
    bool added = listed && add_open_spans(trace, &spans);
    heap_free(spans.items);
    return added;
}
