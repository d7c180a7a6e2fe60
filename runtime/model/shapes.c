#include "runtime/model/shapes.h"

#include <string.h>

void shapes_start(ShapeCursor *cursor, const Layout *layout, unsigned wanted) {
    memset(cursor, 0, offsetof(ShapeCursor, events.unpacked));
    cursor->layout = layout;
    cursor->events.segments = &layout->segments;
    cursor->events.wanted = wanted;
}

ALWAYS_INLINE void shape_event(Shape *shape, const TimelineTrace *trace, const Slot *slot) {
    *shape =
        (Shape){.kind = SHAPE_INSTANT, .trace = trace, .slot = slot, .start = event_start(slot)};
    shape->end = shape->start;
    if (event_is_open(slot)) {
        shape->kind = SHAPE_OPEN_SPAN;
    } else if (slot_kind(slot) == TIMELINE_KIND_SPAN) {
        shape->kind = SHAPE_SPAN;
        shape->end = event_end(slot);
    }
}

static void shape_placed_slice(Shape *shape, const Layout *layout, const PlacedSlice *slice) {
    shape_event(shape, layout->traces[slice->trace], slice->slot);
    shape->lane = slice->is_named ? LANE_NAMED : LANE_THREAD;
    shape->in.placed = slice;
}

static inline void shape_take_arrows(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    for (; cursor->next_arrow != layout->arrows.count; cursor->next_arrow++) {
        const ArrowEnd *end = &layout->arrows.items[cursor->next_arrow];
        if (end->is_landing || end->slice != shape_slice_id(cursor, shape))
            return;
        if (shape->arrow_count++ == 0)
            shape->arrows = end;
    }
}

static bool slice_was_moved(ShapeCursor *cursor, const Slot *slot) {
    const Layout *layout = cursor->layout;
    EventPlace place = segment_cursor_place(&cursor->events, slot);
    while (cursor->next_moved != layout->moved.count &&
           layout->moved.items[cursor->next_moved] < place)
        cursor->next_moved++;
    return cursor->next_moved != layout->moved.count &&
           layout->moved.items[cursor->next_moved] == place;
}

static bool segment_is_unhindered(const ShapeCursor *cursor) {
    const Layout *layout = cursor->layout;
    const Segment *segment = cursor->events.segment;
    return !layout_has_window(layout, segment->trace) &&
           (cursor->next_moved == layout->moved.count ||
            layout->moved.items[cursor->next_moved] >=
                segment_cursor_place(&cursor->events, cursor->events.end));
}

static NEVER_INLINE bool next_shape_as_it_lies(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    const Slot *slot = cursor->counted;
    if (UNLIKELY(slot)) {
        shape_event(shape, cursor->trace, slot);
        cursor->counted = NULL;
        return true;
    }
    while ((slot = segments_next_event(&cursor->events))) {
        uint32_t trace = cursor->events.segment->trace;
        if (event_is_linked(slot) || !event_is_of(slot, SLICE_KINDS | COUNTER_KINDS) ||
            (cursor->next_moved != layout->moved.count && slice_was_moved(cursor, slot)) ||
            (layout_has_window(layout, trace) && !layout_holds(layout, trace, slot)))
            continue;
        cursor->trace = layout->traces[trace];
        shape_event(shape, cursor->trace, slot);
        if (event_is_slice(slot)) {
            shape_take_arrows(cursor, shape);
            if (!PREFERS_SIZE && !(cursor->events.segment->contents & HOLDS_FLOWS))
                cursor->unhindered = segment_is_unhindered(cursor);
            return true;
        }
        if (event_is_of(slot, 1 << TIMELINE_KIND_ALLOCATE | 1 << TIMELINE_KIND_FREE) &&
            slot_size(slot) > 1)
            cursor->counted = slot;
        shape->kind = SHAPE_COUNTER;
        shape->lane = LANE_COUNTER;
        return true;
    }
    cursor->in_tables = true;
    return false;
}

ALWAYS_INLINE bool next_async_shape(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    while (cursor->next_async != layout->async.count) {
        LOOK_AHEAD(layout->async, cursor->next_async);
        const AsyncEvent *event = &layout->async.items[cursor->next_async++];
        if (event->is_hidden)
            continue;
        uint32_t kind = GREATER(slot_kind(event->slot), TIMELINE_KIND_ASYNC_BEGIN);
        *shape = (Shape){.kind = SHAPE_ASYNC_BEGIN + (kind - TIMELINE_KIND_ASYNC_BEGIN),
                         .lane = LANE_ASYNC,
                         .trace = layout->traces[event->trace],
                         .slot = event->slot,
                         .start = event->time,
                         .end = event->time,
                         .in.async = event};
        return true;
    }
    return false;
}

static NEVER_INLINE bool next_placed_shape(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    while (cursor->next_placed != layout->placed.count) {
        LOOK_AHEAD(layout->placed, cursor->next_placed);
        const PlacedSlice *slice = &layout->placed.items[cursor->next_placed++];
        if (slice->is_hidden)
            continue;
        shape_placed_slice(shape, layout, slice);
        shape_take_arrows(cursor, shape);
        return true;
    }
    return false;
}

static NEVER_INLINE bool next_frame_shape(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    while (cursor->next_frame != layout->frames.count) {
        const Frame *frame = &layout->frames.items[cursor->next_frame++];
        if (frame->is_hidden)
            continue;
        *shape = (Shape){.kind = frame->end != NO_END ? SHAPE_SPAN : SHAPE_OPEN_SPAN,
                         .lane = LANE_FRAMES,
                         .trace = layout->traces[frame->trace],
                         .slot = frame->slot,
                         .start = frame->start,
                         .end = frame->end != NO_END ? frame->end : frame->start,
                         .in.frame = frame};
        return true;
    }
    return false;
}

static NEVER_INLINE bool next_landing(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    if (cursor->next_arrow == layout->arrows.count)
        return false;
    const ArrowEnd *end = &layout->arrows.items[cursor->next_arrow++];
    if (end->slice & SLICE_PLACED) {
        shape_placed_slice(shape, layout, &layout->placed.items[end->slice & ~SLICE_PLACED]);
    } else {
        const Slot *slot = segment_cursor_seek(&cursor->events, end->slice);
        shape_event(shape, layout->traces[cursor->events.segment->trace], slot);
    }
    shape->kind = SHAPE_LANDING;
    shape->start = shape->end = end->start;
    shape->arrows = end;
    shape->arrow_count = 1;
    return true;
}

static NEVER_INLINE bool next_shape_of_any_kind(ShapeCursor *cursor, Shape *shape) {
    cursor->unhindered = false;
    return (!cursor->in_tables && next_shape_as_it_lies(cursor, shape)) ||
           next_async_shape(cursor, shape) || next_placed_shape(cursor, shape) ||
           next_frame_shape(cursor, shape) || next_landing(cursor, shape);
}

bool shapes_next(ShapeCursor *cursor, Shape *shape) {
    const Slot *slot = cursor->events.at;
    if (PREFERS_SIZE || !cursor->unhindered || slot == cursor->events.end || !slot_is_head(slot) ||
        !event_is_of(slot, SLICE_KINDS) || slot_flags(slot) != 0 ||
        slot_size(slot) > (size_t)(cursor->events.end - slot))
        return next_shape_of_any_kind(cursor, shape);
    cursor->events.at += slot_size(slot);
    shape_event(shape, cursor->trace, slot);
    return true;
}
