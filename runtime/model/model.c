/* Opening a model: one pass finds the lanes, the spans that lie out of order, and the streams. */
#include "runtime/base/sort.h"
#include "runtime/model/tables.h"

/* The latest span of a lane that lies in order. */
typedef struct LaneOrder {
    uint64_t rank, start;
} LaneOrder;

enum {
    RECENT_STREAMS = 64
};

typedef struct Opening {
    SegmentReader reader;
    Model *model;
    ARRAY_OF(LaneOrder) orders; /* by lane */
    Numbering stream_numbers;
    ARRAY_OF(StreamEvents) streams;
    uint32_t recent_streams[RECENT_STREAMS]; /* guesses at an index there, by the stream's own */
} Opening;

/* ---- Lanes ---- */

typedef struct LaneKey {
    uint64_t wide;
    uint32_t narrow;
} LaneKey;

static inline LaneKey lane_key_of(const Label *name, const Slot *slice, uint32_t row) {
    if (!name)
        return (LaneKey){slice->owner, 2 * row};
    return (LaneKey){hash_mix(label_name_hash(name), slot_isolate(slice)), 2 * row + 1};
}

uint32_t model_find_lane(const Model *model, const Slot *slice, uint32_t row) {
    LaneKey key = lane_key_of(event_lane_label(model->trace, slice), slice, row);
    return numbering_find(&model->tables->lane_numbers, key.wide, key.narrow);
}

/* NO_LANE if out of memory. */
static uint32_t add_lane(Opening *opening, const Slot *slice, uint32_t row) {
    Model *model = opening->model;
    const Label *name = event_lane_label(model->trace, slice);
    LaneKey key = lane_key_of(name, slice, row);
    uint32_t number = numbering_add(&model->tables->lane_numbers, key.wide, key.narrow);
    if (number != model->lanes.count)
        return number;
    Lane lane = {slot_isolate(slice), name ? 0 : slot_thread(slice),
                 name ? cell_key(slot_cells(slice)[0]) : 0, row};
    return ARRAY_PUSH(model->lanes, lane) && ARRAY_PUSH(opening->orders, (LaneOrder){0}) ? number
                                                                                         : NO_LANE;
}

static bool add_stray(ModelTables *tables, const Slot *span, uint32_t lane, uint32_t order) {
    uint64_t start = event_start(span);
    return ARRAY_PUSH(tables->strays,
                      (StraySpan){span, span_rank(start, event_end(span)), start, lane, order});
}

static NEVER_INLINE bool add_late_span(ModelTables *tables, const SegmentCursor *cursor,
                                       const Slot *span, uint32_t lane) {
    const Slot *kept = event_copies_keep(&tables->layout.copies, cursor, span);
    uint32_t order = ORDER_IN_PLACE + 1 + (uint32_t)tables->late.count % (ORDER_IN_PLACE - 1);
    return kept && add_stray(tables, kept, lane, order) &&
           ARRAY_PUSH(tables->late, segment_cursor_place(cursor, span));
}

static inline int compare_strays(const void *left, const void *right) {
    const StraySpan *a = left, *b = right;
    ORDER_BY(b->lane, a->lane);
    ORDER_BY(a->rank, b->rank);
    ORDER_BY(b->start, a->start);
    ORDER_BY(b->order, a->order);
    return 0;
}

static bool add_placed_slices(Opening *opening) {
    ModelTables *tables = opening->model->tables;
    for (uint32_t i = 0; i < tables->layout.placed.count; i++) {
        const PlacedSlice *slice = &tables->layout.placed.items[i];
        if (slice->is_fixed)
            continue;
        uint32_t lane = add_lane(opening, slice->slot, slice->row);
        if (lane == NO_LANE || (slot_kind(slice->slot) == TIMELINE_KIND_SPAN &&
                                !add_stray(tables, slice->slot, lane, i)))
            return false;
    }
    SORT_INLINE(tables->strays, compare_strays);
    return true;
}

/* ---- The pass ---- */

static NEVER_INLINE StreamEvents *add_stream_events(Opening *opening, const Slot *slot) {
    uint32_t number =
        numbering_add(&opening->stream_numbers, slot_isolate(slot), slot_stream(slot));
    if (number == NO_NUMBER ||
        (number == opening->streams.count &&
         !ARRAY_PUSH(opening->streams, (StreamEvents){slot_isolate(slot), slot_stream(slot), 0,
                                                      UINT64_MAX, 0, NO_END, false})))
        return NULL;
    opening->recent_streams[slot_stream(slot) % RECENT_STREAMS] = number;
    return &opening->streams.items[number];
}

ALWAYS_INLINE StreamEvents *stream_events_of(Opening *opening, const Slot *slot) {
    uint32_t guess = opening->recent_streams[slot_stream(slot) % RECENT_STREAMS];
    if (LIKELY(guess < opening->streams.count)) {
        StreamEvents *stream = &opening->streams.items[guess];
        if (LIKELY(stream->stream == slot_stream(slot) && stream->isolate == slot_isolate(slot)))
            return stream;
    }
    return add_stream_events(opening, slot);
}

/* Most spans have no flags, have the size, stream and lane of the one before, and end later. This
 * does for a run of those what read_segment would, in a fifth of the time. Returns where they stop.
 */
static NEVER_INLINE const Slot *read_like_spans(const Slot *like, const Slot *end,
                                                StreamEvents *stream, LaneOrder *latest) {
    const uint64_t all_but_label = (UINT64_C(1) << SLOT_LABEL_SHIFT) - 1;
    uint64_t first = stream->first, count = 0;
    size_t size = slot_size(like);
    const Slot *before = like, *slot = like + size;
    for (; slot <= end - size && ((slot->head ^ like->head) & all_but_label) == 0 &&
           slot->owner == like->owner && slot->value > before->value &&
           slot->value <= LATEST_TIME && slot->start <= slot->value;
         before = slot, slot += size, count++)
        first = LESSER(first, slot->start);
    stream->count += count;
    stream->first = first;
    stream->last = GREATER(stream->last, before->value);
    *latest = (LaneOrder){span_rank(before->start, before->value), before->start};
    return slot;
}

static bool read_segment(SegmentReader *reader, SegmentCursor *cursor) {
    Opening *opening = (Opening *)reader;
    const TimelineWindow *window = &opening->model->trace->window;
    uint64_t owner = 0;
    uint32_t lane = NO_LANE;
    for (const Slot *slot, *at = cursor->at; (slot = slots_next_event(&at, cursor->end));) {
        uint64_t start = event_start(slot), end = event_end(slot);
        StreamEvents *stream = stream_events_of(opening, slot);
        if (UNLIKELY(!stream))
            return false;
        stream->count++;
        stream->has_spans |= slot_kind(slot) == TIMELINE_KIND_SPAN;
        stream->first = LESSER(stream->first, start);
        stream->last = GREATER(stream->last, end);
        if (UNLIKELY(stream->oldest_stamp == NO_END))
            stream->oldest_stamp = end;
        if ((!slot_is_plain_span(slot) && (event_is_linked(slot) || !event_is_slice(slot))) ||
            !window_holds(window, slot))
            continue;
        if (UNLIKELY(lane == NO_LANE || slot->owner != owner)) {
            owner = slot->owner;
            lane = add_lane(opening, slot, 0);
            if (lane == NO_LANE)
                return false;
        }
        if (slot_kind(slot) != TIMELINE_KIND_SPAN)
            continue;
        LaneOrder *latest = &opening->orders.items[lane], order = {span_rank(start, end), start};
        if (UNLIKELY(end == NO_END || order.rank < latest->rank ||
                     (order.rank == latest->rank && start >= latest->start))) {
            if (!add_late_span(opening->model->tables, cursor, slot, lane))
                return false;
            continue;
        }
        *latest = order;
        if (at != cursor->end && slot_stream(at) == slot_stream(slot) && slot_flags(slot) == 0 &&
            end == slot->value && slot->start <= end && window->rule == TIMELINE_WINDOW_NONE)
            at = read_like_spans(slot, cursor->end, stream, latest);
    }
    return true;
}

/* ---- Operations ---- */

static bool list_open_span(Model *model, const Slot *span) {
    if (!ARRAY_RESERVE(model->operations, 1))
        return false;
    pieces_describe(model, span, &model->operations.items[model->operations.count++]);
    return true;
}

/* The time may last to NO_END. */
static bool list_operation(Model *model, OperationKind kind, const Slot *first, const Slot *last,
                           Interval time) {
    uint64_t until = time.to == NO_END ? model_open_until(model, first, time.from) : time.to;
    return ARRAY_PUSH(model->operations, (Operation){.event = first,
                                                     .async_end = last,
                                                     .elapsed = {time.from, until},
                                                     .total_ns = until - time.from,
                                                     .kind = kind,
                                                     .is_open = time.to == NO_END});
}

static inline int compare_operations(const void *left, const void *right) {
    const Operation *a = left, *b = right;
    ORDER_BY(a->elapsed.from, b->elapsed.from);
    ORDER_BY(b->elapsed.to, a->elapsed.to);
    ORDER_BY(a->event->owner, b->event->owner);
    ORDER_BY(a->event->head, b->event->head);
    return 0;
}

/* They stay in the layout's order. This makes room for the other operations too. */
static bool list_async_operations(Model *model) {
    const ModelTables *tables = model->tables;
    const AsyncEvent *async = tables->layout.async.items;
    size_t count = tables->layout.frames.count;
    for (size_t i = 0; i < tables->layout.async.count; i++)
        count += async[i].begin == i;
    for (size_t i = 0; i < tables->strays.count; i++)
        count += tables->strays.items[i].rank == UINT64_MAX;
    bool ok = ARRAY_RESERVE(model->operations, count);
    for (size_t i = 0; ok && i < tables->layout.async.count; i++) {
        if (async[i].begin != i || async[i].is_hidden || async[i].is_asleep)
            continue;
        const AsyncEvent *end = async[i].end != NO_INDEX ? &async[async[i].end] : NULL;
        ok = list_operation(model, OPERATION_ASYNC, async[i].slot, end ? end->slot : NULL,
                            (Interval){async[i].time, end ? end->time : NO_END});
    }
    return ok;
}

static bool list_operations(Model *model) {
    const ModelTables *tables = model->tables;
    bool ok = list_async_operations(model);
    size_t first = model->operations.count;
    ok = ok && pieces_link(model);
    for (size_t i = 0; ok && i < tables->layout.async.count; i++) {
        const AsyncEvent *event = &tables->layout.async.items[i];
        ok = !event->is_asleep || event->is_hidden || list_open_span(model, event->slot);
    }
    for (size_t i = 0; ok && i < tables->layout.frames.count; i++) {
        const Frame *frame = &tables->layout.frames.items[i];
        ok = frame->is_hidden || list_operation(model, OPERATION_FRAME, frame->slot, NULL,
                                                (Interval){frame->start, frame->end});
    }
    for (size_t i = 0; ok && i < tables->strays.count; i++) {
        const Slot *span = tables->strays.items[i].slot;
        ok = !event_is_open(span) || list_open_span(model, span);
    }
    if (model->operations.count != first)
        sort_items_inline(model->operations.items + first, model->operations.count - first,
                          sizeof(Operation), compare_operations);
    return ok;
}

static bool add_envelopes(Model *model) {
    ModelTables *tables = model->tables;
    bool ok = true;
    for (size_t i = 0; ok && i < tables->layout.segments.count; i++) {
        const Segment *segment = &tables->layout.segments.items[i];
        ok = envelopes_add(&tables->segment_times, (Interval){segment->first, segment->last});
    }
    for (size_t i = 0; ok && i < tables->strays.count; i++)
        ok = envelopes_add(&tables->stray_times, stray_time(&tables->strays.items[i]));
    for (size_t i = 0; ok && i < model->operations.count; i++) {
        Interval elapsed = model->operations.items[i].elapsed;
        model->extent.to = GREATER(model->extent.to, elapsed.to);
        ok = envelopes_add(&tables->operation_times, elapsed);
    }
    return ok;
}

static bool model_fill(Opening *opening) {
    Model *model = opening->model;
    Layout *layout = &model->tables->layout;
    layout->traces = &model->trace;
    layout->trace_count = 1;
    if (!layout_build(layout, &opening->reader))
        return false;
    model->events = layout->events;
    model->extent = (Interval){layout->first, layout->last};
    model->moment =
        model->trace->moment != 0 ? LESSER(model->trace->moment, LATEST_TIME) : layout->last;
    return coverage_find(&model->coverage, model->trace, model->moment, opening->streams.items,
                         opening->streams.count) &&
           add_placed_slices(opening) && list_operations(model) && add_envelopes(model);
}

static Model *model_create(const TimelineTrace *trace, bool packs_async) {
    Model *model = heap_allocate_zeroed(1, sizeof *model);
    if (!model)
        return NULL;
    model->trace = trace;
    model->tables = heap_allocate_zeroed(1, sizeof *model->tables);
    Opening opening = {.reader.read = read_segment, .model = model};
    if (model->tables && packs_async)
        model->tables->layout.finished = &model->tables->finished;
    if (!model->tables || !model_fill(&opening)) {
        model_close(model);
        model = NULL;
    }
    heap_free(opening.orders.items);
    heap_free(opening.stream_numbers.keys);
    heap_free(opening.streams.items);
    return model;
}

Model *model_open(const TimelineTrace *trace) {
    return model_create(trace, false);
}

/* A report looks up each trigger's cause in the table. */
Model *model_open_for_sums(const TimelineTrace *trace) {
    return model_create(trace, trace->causes.count == 0);
}

bool model_has_operations(const Model *model) {
    return model->lanes.count != 0 || model->operations.count != 0 ||
           model->tables->finished.runs.count != 0;
}

COLD void model_close(Model *model) {
    if (!model)
        return;
    ModelTables *tables = model->tables;
    if (tables) {
        layout_free(&tables->layout);
        finished_async_free(&tables->finished);
        heap_free(tables->lane_numbers.keys);
        heap_free(tables->strays.items);
        heap_free(tables->late.items);
        envelopes_free(&tables->segment_times);
        envelopes_free(&tables->stray_times);
        envelopes_free(&tables->operation_times);
        heap_free(tables->linked.pieces.keys);
        heap_free(tables->linked.pasts.items);
    }
    coverage_free(&model->coverage);
    heap_free(model->lanes.items);
    heap_free(model->operations.items);
    heap_free(tables);
    heap_free(model);
}
