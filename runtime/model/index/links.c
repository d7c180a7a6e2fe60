#include "runtime/model/index/links.h"

#include "runtime/model/tables.h"

static bool add_linked_bar(LinkedBars *bars, const Slot *event, Interval time) {
    Bar bar = {.time = time, .event = event, .is_open = event_is_open(event)};
    bars->count++;
    bars->longest.limit = MAX_LINKED_BARS;
    return longest_excludes(&bars->longest, &bar) || longest_add(&bars->longest, &bar, true);
}

/* ---- Pieces ---- */

typedef struct PieceSearch {
    SpanVisitor visitor;
    Links *links;
    Interval starts;
    uint64_t first_start;
    const Slot *like;
    bool has_last;
} PieceSearch;

static bool is_piece_of(const PieceSearch *search, const Operation *operation) {
    const Slot *event = operation->event;
    return operation->kind == OPERATION_SPAN && operation->elapsed.from == search->first_start &&
           event->head >> SLOT_STREAM_SHIFT == search->like->head >> SLOT_STREAM_SHIFT &&
           slot_isolate(event) == slot_isolate(search->like);
}

static bool note_piece(SpanVisitor *self, NestedSpan *span, const Operation *operation) {
    PieceSearch *search = (PieceSearch *)self;
    Links *links = search->links;
    if (span->time.from < search->starts.from || span->time.from >= search->starts.to ||
        !is_piece_of(search, operation))
        return true;
    search->has_last |= !operation->is_open;
    if (operation->elapsed.to > links->operation.elapsed.to) {
        links->operation = *operation;
        links->operation.event = event_copies_add(&links->copies, operation->event);
    }
    return links->operation.event && add_linked_bar(&links->pieces, operation->event, span->time);
}

/* Nothing says where a span's next piece lies, so this looks twice as far each time. */
static bool find_pieces(Links *links, const Model *model, const Bar *bar) {
    PieceSearch search = {.visitor = {.enter = note_piece, .leave = span_leave_unseen},
                          .links = links,
                          .starts = {links->operation.elapsed.from, bar->time.to + 1},
                          .first_start = links->operation.elapsed.from,
                          .like = bar->event};
    TimeRange at_start = {search.first_start, search.first_start};
    for (const Operation *each = NULL; (each = model_next_operation(model, each, at_start));) {
        if (is_piece_of(&search, each))
            links->operation = *each;
    }
    while (!search.has_last && search.starts.from <= model->extent.to) {
        search.visitor.range =
            (TimeRange){search.starts.from - (search.starts.from != 0), search.starts.to};
        if (!model_walk_pieces(model, &search.visitor))
            return false;
        search.starts = (Interval){search.starts.to, 2 * search.starts.to - search.first_start};
    }
    return true;
}

static bool find_operation(Links *links, const Model *model, const Bar *bar) {
    if (slot_kind(bar->event) == TIMELINE_KIND_SPAN) {
        pieces_describe(model, bar->event, &links->operation);
        bool is_piece =
            links->operation.is_asleep || links->operation.elapsed.from != event_start(bar->event);
        return !is_piece || find_pieces(links, model, bar);
    }
    if (bar->depth != NO_DEPTH)
        links->operation =
            (Operation){.event = bar->event,
                        .async_end = bar->async_end,
                        .elapsed = bar->time,
                        .total_ns = interval_length(bar->time),
                        .kind = slot_kind(bar->event) == TIMELINE_KIND_FRAME ? OPERATION_FRAME
                                                                             : OPERATION_ASYNC,
                        .is_open = bar->is_open};
    return true;
}

/* ---- Arrows ---- */

typedef struct ArrowSearch {
    Layout layout; /* the model's, with arrows of its own */
    SegmentCursor cursor;
} ArrowSearch;

/* The event lasts until the next call. */
static const Slot *event_of_end(ArrowSearch *search, const ArrowEnd *end) {
    return end->slice & SLICE_PLACED ? search->layout.placed.items[end->slice & ~SLICE_PLACED].slot
                                     : segment_cursor_seek(&search->cursor, end->slice);
}

static bool add_far_ends(Links *links, const Model *model, ArrowSearch *search,
                         const ArrowEnd *near) {
    for (size_t i = 0; i < search->layout.arrows.count; i++) {
        const ArrowEnd *far = &search->layout.arrows.items[i];
        const ArrowEnd *source = near->is_source ? near : far,
                       *target = near->is_source ? far : near;
        if (far->is_source == near->is_source || target->id - source->id >= source->count)
            continue;
        const Slot *event = event_of_end(search, far);
        uint64_t start = event_start(event);
        uint64_t end =
            event_is_open(event) ? model_open_until(model, event, start) : event_end(event);
        if (!add_linked_bar(far->is_source ? &links->sources : &links->targets, event,
                            (Interval){start, end}))
            return false;
    }
    return true;
}

static bool find_arrows(Links *links, const Model *model, const Slot *slice) {
    if (!event_is_slice(slice) || !next_flow_cell(slice, &(size_t){0}))
        return true;
    ArrowSearch *search = heap_allocate_zeroed(1, sizeof *search);
    if (!search)
        return false;
    search->layout = model->tables->layout;
    search->cursor.segments = &search->layout.segments;
    bool ok = arrows_connect(&search->layout, 0, slice);
    for (size_t i = 0; ok && i < search->layout.arrows.count; i++) {
        const ArrowEnd *end = &search->layout.arrows.items[i];
        const Slot *event = event_of_end(search, end);
        if (event->head == slice->head && event->owner == slice->owner &&
            event->start == slice->start && event->value == slice->value)
            ok = add_far_ends(links, model, search, end);
    }
    heap_free(search->layout.arrows.items);
    heap_free(search);
    return ok;
}

/* ---- The whole ---- */

bool links_find(Links *links, const Model *model, const Bar *bar) {
    bool ok = find_operation(links, model, bar) && find_arrows(links, model, bar->event);
    LinkedBars *lists[] = {&links->pieces, &links->sources, &links->targets};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        sort_items(lists[i]->longest.bars.items, lists[i]->longest.bars.count, sizeof(Bar),
                   bar_compare_starts);
    return ok;
}

void links_free(Links *links) {
    longest_free(&links->pieces.longest);
    longest_free(&links->sources.longest);
    longest_free(&links->targets.longest);
    event_copies_free(&links->copies);
}
