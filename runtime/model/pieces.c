/* A span that is suspended is recorded as pieces, each of which states what came before it. So the
 * last is enough to know the whole. Only two kinds of file need more than that. */
#include "runtime/base/sort.h"
#include "runtime/model/tables.h"

static uint64_t find_flow(const Slot *span, TimelineType direction) {
    uint64_t flow = 0; /* the link between pieces comes after the program's own */
    size_t at = 0;
    for (const Word *cell; (cell = next_flow_cell(span, &at));)
        flow = cell_type(cell[0]) == cell_type_of(direction) ? cell[1] : flow;
    return flow;
}

static SpanPast past_by_flow(const LinkedPast *linked, uint64_t flow, uint64_t start) {
    uint32_t number = flow != 0 ? numbering_find(&linked->flows, flow, 0) : NO_NUMBER;
    return number != NO_NUMBER && linked->pasts.items[number].first_start <= start
               ? linked->pasts.items[number]
               : (SpanPast){.first_start = start};
}

void pieces_describe(const Model *model, const Slot *span, Operation *operation) {
    uint64_t start = event_start(span), end = event_end(span);
    SpanPast past;
    if (!event_read_past(span, &past))
        past = past_by_flow(&model->tables->linked, find_flow(span, TIMELINE_TYPE_FLOW_IN), start);
    uint64_t until = end == NO_END ? model_open_until(model, span, start) : end;
    *operation = (Operation){
        .event = span,
        .elapsed = {past.first_start, until},
        .total_ns = past.earlier_ns + (slot_is_asleep(span) ? 0 : until - start),
        .kind = OPERATION_SPAN,
        .is_open = slot_flags(span) & (TIMELINE_RECORD_UNFINISHED | TIMELINE_RECORD_SUSPENDED),
        .is_asleep = slot_flags(span) & TIMELINE_RECORD_SUSPENDED};
}

/* ---- Version 1 states no past, but has an arrow from each piece of a coroutine's outermost span
 * to the next. ---- */

typedef struct OlderPiece {
    uint64_t start, length, flow_in, flow_out;
} OlderPiece;

typedef ARRAY_OF(OlderPiece) OlderPieces;

static int compare_older_pieces(const void *left, const void *right) {
    const OlderPiece *a = left, *b = right;
    ORDER_BY(a->start, b->start);
    return 0;
}

static bool note_older_piece(OlderPieces *pieces, const Slot *span) {
    uint64_t flow = find_flow(span, TIMELINE_TYPE_FLOW_OUT);
    return flow == 0 || event_is_open(span) || !(slot_flags(span) & TIMELINE_RECORD_SUSPENDED) ||
           ARRAY_PUSH(*pieces, (OlderPiece){event_start(span), event_end(span) - event_start(span),
                                            find_flow(span, TIMELINE_TYPE_FLOW_IN), flow});
}

static bool link_older_pieces(LinkedPast *linked, OlderPieces *pieces) {
    sort_items(pieces->items, pieces->count, sizeof(OlderPiece), compare_older_pieces);
    if (!ARRAY_RESERVE(linked->pasts, pieces->count))
        return false;
    for (size_t i = 0; i < pieces->count; i++) {
        const OlderPiece *piece = &pieces->items[i];
        SpanPast past = past_by_flow(linked, piece->flow_in, piece->start);
        past.earlier_ns += piece->length;
        uint32_t number = numbering_add(&linked->flows, piece->flow_out, 0);
        if (number == NO_NUMBER)
            return false;
        linked->pasts.items[number] = past;
    }
    return true;
}

/* ---- A recording that was cut short never got to list the spans that slept at its end. ---- */

typedef struct LatestPiece {
    uint64_t start;
    EventPlace place;
    bool is_settled; /* the trace has its operation's end, or lists it as open */
} LatestPiece;

typedef struct LatestPieces {
    Numbering operations;
    ARRAY_OF(LatestPiece) latest;
} LatestPieces;

static bool note_latest_piece(LatestPieces *pieces, const SegmentCursor *cursor, const Slot *span,
                              SpanPast past) {
    uint32_t number = numbering_add(
        &pieces->operations, hash_mix(past.first_start, slot_label(span)), slot_isolate(span));
    if (number == NO_NUMBER ||
        (number == pieces->latest.count && !ARRAY_PUSH(pieces->latest, (LatestPiece){0})))
        return false;
    LatestPiece *latest = &pieces->latest.items[number];
    latest->is_settled |= event_is_open(span) || !(slot_flags(span) & TIMELINE_RECORD_SUSPENDED);
    if (span->start >= latest->start) {
        latest->start = span->start;
        latest->place = segment_cursor_place(cursor, span);
    }
    return true;
}

static bool list_sleepers(Model *model, const LatestPieces *pieces, SegmentCursor *cursor) {
    for (size_t i = 0; i < pieces->latest.count; i++) {
        if (pieces->latest.items[i].is_settled)
            continue;
        const Slot *span = segment_cursor_seek(cursor, pieces->latest.items[i].place);
        span = event_copies_keep(&model->tables->layout.copies, cursor, span);
        if (!span || !ARRAY_RESERVE(model->operations, 1))
            return false;
        Operation *operation = &model->operations.items[model->operations.count++];
        pieces_describe(model, span, operation);
        operation->elapsed.to = model_open_until(model, span, operation->elapsed.to);
    }
    return true;
}

bool pieces_link(Model *model) {
    ModelTables *tables = model->tables;
    for (size_t i = 0; i < tables->layout.segments.count; i++)
        tables->has_pieces |= (tables->layout.segments.items[i].contents & HOLDS_PIECES) != 0;
    bool was_cut = model->trace->was_cut;
    if (!tables->has_pieces || !(was_cut || tables->layout.has_older_pieces))
        return true;
    OlderPieces older = {0};
    LatestPieces latest = {0};
    SegmentCursor cursor = {.segments = &tables->layout.segments, .wanted = HOLDS_PIECES};
    bool ok = true;
    for (const Slot *slot; ok && (slot = segments_next_event(&cursor));) {
        SpanPast past;
        if (slot_kind(slot) != TIMELINE_KIND_SPAN)
            continue;
        if (!event_read_past(slot, &past))
            ok = note_older_piece(&older, slot);
        else if (was_cut)
            ok = note_latest_piece(&latest, &cursor, slot, past);
    }
    ok = ok && link_older_pieces(&tables->linked, &older) && list_sleepers(model, &latest, &cursor);
    heap_free(older.items);
    heap_free(latest.operations.keys);
    heap_free(latest.latest.items);
    return ok;
}
