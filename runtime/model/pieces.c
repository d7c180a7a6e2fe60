/* A span that is suspended is recorded as pieces, each of which states what came before it. So the
 * last is enough to know the whole. Only two kinds of file need more than that. */
#include "runtime/base/sort.h"
#include "runtime/model/tables.h"

/* No two spans of a thread start at one time. */
typedef struct PieceStart {
    uint64_t time;
    uint32_t thread;
    TimelineLabel label;
} PieceStart;

static PieceStart start_of_piece(const Slot *span) {
    return (PieceStart){event_start(span), slot_thread(span), slot_label(span)};
}

static uint64_t find_flow(const Slot *span, TimelineType direction) {
    uint64_t flow = 0; /* the link between pieces comes after the program's own */
    size_t at = 0;
    for (const Word *cell; (cell = next_flow_cell(span, &at));)
        flow = cell_type(cell[0]) == cell_type_of(direction) ? cell[1] : flow;
    return flow;
}

static SpanPast linked_past(const LinkedPast *linked, PieceStart piece) {
    uint32_t number = numbering_find(&linked->pieces, piece.time, piece.thread);
    return number != NO_NUMBER ? linked->pasts.items[number]
                               : (SpanPast){.first_start = piece.time};
}

void pieces_describe(const Model *model, const Slot *span, Operation *operation) {
    uint64_t start = event_start(span), end = event_end(span);
    SpanPast past;
    if (!event_read_past(span, &past))
        past = linked_past(&model->tables->linked, start_of_piece(span));
    uint64_t until = end == NO_END ? model_open_until(model, span, start) : end;
    *operation = (Operation){
        .event = span,
        .elapsed = {past.first_start, until},
        .total_ns = past.earlier_ns + (slot_is_asleep(span) ? 0 : until - start),
        .kind = OPERATION_SPAN,
        .is_open = slot_flags(span) & (TIMELINE_RECORD_UNFINISHED | TIMELINE_RECORD_SUSPENDED),
        .is_asleep = slot_flags(span) & TIMELINE_RECORD_SUSPENDED};
}

/* ---- Version 1 states no past. It has an arrow from each piece of a coroutine's outermost span
 * to the next. The spans inside are suspended just before that one, and resume just after. ---- */

typedef struct SuspendedPiece {
    PieceStart start, next; /* the time of `next` is 0 until that piece is found */
    uint64_t end, flow_out;
} SuspendedPiece;

typedef struct OlderPieces {
    ARRAY_OF(SuspendedPiece) suspended;
    ARRAY_OF(PieceStart) starts; /* of every span, since nothing tells a last piece from the rest */
    Numbering flows;
    ARRAY_OF(PieceStart) flow_targets;
} OlderPieces;

static bool note_older_piece(OlderPieces *pieces, const Slot *span) {
    PieceStart start = start_of_piece(span);
    uint64_t flow = find_flow(span, TIMELINE_TYPE_FLOW_IN);
    if (flow != 0) {
        uint32_t number = numbering_add(&pieces->flows, flow, 0);
        if (number == NO_NUMBER || !ARRAY_REACH(pieces->flow_targets, number))
            return false;
        pieces->flow_targets.items[number] = start;
    }
    return ARRAY_PUSH(pieces->starts, start) &&
           (event_is_open(span) || !(slot_flags(span) & TIMELINE_RECORD_SUSPENDED) ||
            ARRAY_PUSH(pieces->suspended,
                       (SuspendedPiece){.start = start,
                                        .end = event_end(span),
                                        .flow_out = find_flow(span, TIMELINE_TYPE_FLOW_OUT)}));
}

static int compare_piece_starts(const void *left, const void *right) {
    const PieceStart *a = left, *b = right;
    ORDER_BY(a->thread, b->thread);
    return COMPARE(a->time, b->time);
}

static int compare_ends_on_threads(const void *left, const void *right) {
    const SuspendedPiece *a = left, *b = right;
    ORDER_BY(a->start.thread, b->start.thread);
    return COMPARE(a->end, b->end);
}

static int compare_start_times(const void *left, const void *right) {
    const SuspendedPiece *a = left, *b = right;
    return COMPARE(a->start.time, b->start.time);
}

/* Pairs an outermost piece, and those that were suspended with it, with the ones that resumed. */
static void find_next_pieces(const OlderPieces *pieces, SuspendedPiece *piece, PieceStart target) {
    size_t at = LOWER_BOUND(pieces->starts, &target, compare_piece_starts);
    for (; at != pieces->starts.count; at++, piece--) {
        PieceStart next = pieces->starts.items[at];
        if (next.thread != target.thread || next.label != piece->start.label ||
            next.time < piece->end)
            return;
        piece->next = next;
        if (piece == pieces->suspended.items || piece[-1].flow_out != 0 ||
            piece[-1].start.thread != piece->start.thread ||
            piece[-1].start.time < piece->start.time)
            return;
    }
}

static bool link_older_pieces(LinkedPast *linked, OlderPieces *pieces) {
    SuspendedPiece *suspended = pieces->suspended.items;
    size_t count = pieces->suspended.count;
    sort_items(pieces->starts.items, pieces->starts.count, sizeof(PieceStart),
               compare_piece_starts);
    sort_items(suspended, count, sizeof *suspended, compare_ends_on_threads);
    for (size_t i = 0; i < count; i++) {
        uint32_t flow = numbering_find(&pieces->flows, suspended[i].flow_out, 0);
        if (flow < pieces->flow_targets.count)
            find_next_pieces(pieces, &suspended[i], pieces->flow_targets.items[flow]);
    }
    sort_items(suspended, count, sizeof *suspended, compare_start_times);
    for (size_t i = 0; i < count; i++) {
        const SuspendedPiece *piece = &suspended[i];
        if (piece->next.time == 0)
            continue;
        SpanPast past = linked_past(linked, piece->start);
        past.earlier_ns += piece->end - piece->start.time;
        uint32_t number = numbering_add(&linked->pieces, piece->next.time, piece->next.thread);
        if (number == NO_NUMBER || !ARRAY_REACH(linked->pasts, number))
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
    bool is_older = tables->layout.has_older_pieces;
    SegmentCursor cursor = {.segments = &tables->layout.segments,
                            .wanted = HOLDS_PIECES | (is_older ? HOLDS_SPANS : 0)};
    bool ok = true;
    for (const Slot *slot; ok && (slot = segments_next_event(&cursor));) {
        SpanPast past;
        if (slot_kind(slot) != TIMELINE_KIND_SPAN)
            continue;
        if (!event_read_past(slot, &past))
            ok = !is_older || note_older_piece(&older, slot);
        else if (was_cut)
            ok = note_latest_piece(&latest, &cursor, slot, past);
    }
    ok = ok && link_older_pieces(&tables->linked, &older) && list_sleepers(model, &latest, &cursor);
    heap_free(older.suspended.items);
    heap_free(older.starts.items);
    heap_free(older.flows.keys);
    heap_free(older.flow_targets.items);
    heap_free(latest.operations.keys);
    heap_free(latest.latest.items);
    return ok;
}
