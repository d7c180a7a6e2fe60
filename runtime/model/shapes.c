#include "runtime/model/shapes.h"

NEVER_INLINE const Slot *shapes_search_for_event(ShapeCursor *cursor) {
    const Layout *layout = cursor->layout;
    for (;;) {
        const Slot *slot = cursor->slots.trace ? slot_cursor_next(&cursor->slots) : NULL;
        if (slot || cursor->next_trace == layout->trace_count)
            return slot;
        const TimelineTrace *trace = layout->traces[cursor->next_trace++];
        cursor->slots = (SlotCursor){.trace = trace};
        cursor->windowed = layout->window.rule != TIMELINE_WINDOW_NONE ||
                           trace->window.rule != TIMELINE_WINDOW_NONE;
    }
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

ALWAYS_INLINE bool next_plain_shape(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    if (UNLIKELY(cursor->counted)) {
        shape_event(shape, cursor->slots.trace, cursor->counted);
        cursor->counted = NULL;
        return true;
    }
    for (const Slot *slot; (slot = shapes_next_event(cursor));) {
        if (cursor->next_moved != layout->moved.count &&
            slot == layout->moved.items[cursor->next_moved]) {
            cursor->next_moved++;
            continue;
        }
        if (event_needs_entry(slot) ||
            (cursor->windowed && !layout_holds(layout, cursor->slots.trace, slot)))
            continue;
        shape_event(shape, cursor->slots.trace, slot);
        if (event_is_slice(slot))
            return true;
        uint32_t kind = slot_kind(slot);
        if (kind > TIMELINE_KIND_FREE && kind < SLOT_KIND_COUNTER_UINT)
            continue;
        if ((kind == TIMELINE_KIND_ALLOCATE || kind == TIMELINE_KIND_FREE) && slot_size(slot) > 1)
            cursor->counted = slot;
        shape->kind = SHAPE_COUNTER;
        shape->lane = LANE_COUNTER;
        return true;
    }
    return false;
}

static NEVER_INLINE bool next_tabled_shape(ShapeCursor *cursor, Shape *shape) {
    const Layout *layout = cursor->layout;
    while (cursor->next_entry < layout->table.count) {
        entries_look_ahead(&layout->table, cursor->next_entry);
        const Entry *entry = &layout->table.items[cursor->next_entry++];
        if (entry->hidden)
            continue;
        shape_event(shape, layout->traces[entry->trace], entry->slot);
        shape->entry = entry;
        shape->lane = entry_lane(entry);
        if (shape->lane == LANE_ASYNC)
            shape->kind = SHAPE_ASYNC_BEGIN + (slot_kind(entry->slot) - TIMELINE_KIND_ASYNC_BEGIN);
        if (shape->lane == LANE_FRAMES) {
            bool finished = entry->tie != UINT64_MAX;
            shape->kind = finished ? SHAPE_SPAN : SHAPE_OPEN_SPAN;
            shape->end = finished ? entry->tie : shape->start;
        }
        return true;
    }
    if (cursor->next_arrow == layout->arrows.count)
        return false;
    const Entry *arrow = &layout->arrows.items[cursor->next_arrow++];
    shape_event(shape, layout->traces[arrow->trace], arrow->slot);
    shape->kind = SHAPE_LANDING;
    shape->start = shape->end = arrow->time;
    shape->entry = arrow->link != ENTRY_NONE ? &layout->table.items[arrow->link] : NULL;
    shape->lane = shape->entry ? entry_lane(shape->entry) : LANE_THREAD;
    shape->arrows = arrow;
    shape->arrow_count = 1;
    return true;
}

static NEVER_INLINE bool next_shape_of_any_kind(ShapeCursor *cursor, Shape *shape) {
    if (!next_plain_shape(cursor, shape) && !next_tabled_shape(cursor, shape))
        return false;
    const Entries *arrows = &cursor->layout->arrows;
    for (; cursor->next_arrow != arrows->count &&
           arrows->items[cursor->next_arrow].group == cursor->number;
         cursor->next_arrow++) {
        if (shape->arrow_count++ == 0)
            shape->arrows = &arrows->items[cursor->next_arrow];
    }
    cursor->number++;
    cursor->unhindered = !cursor->windowed && !cursor->counted &&
                         cursor->next_moved == cursor->layout->moved.count &&
                         cursor->next_arrow == arrows->count;
    return true;
}

bool shapes_next(ShapeCursor *cursor, Shape *shape) {
    const Slot *slot = cursor->slots.at;
    if (!cursor->unhindered || !shapes_at_whole_event(&cursor->slots) ||
        slot_kind(slot) > TIMELINE_KIND_INSTANT || slot_flags(slot) != 0)
        return next_shape_of_any_kind(cursor, shape);
    cursor->slots.at += slot_size(slot);
    cursor->number++;
    shape_event(shape, cursor->slots.trace, slot);
    return true;
}
