#include "runtime/export/marks.h"

NEVER_INLINE const Slot *marks_search_for_event(MarkCursor *cursor) {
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

ALWAYS_INLINE void mark_event(Mark *mark, const TimelineTrace *trace, const Slot *slot) {
    *mark = (Mark){.kind = MARK_INSTANT, .trace = trace, .slot = slot, .start = event_start(slot)};
    mark->end = mark->start;
    if (event_is_open(slot)) {
        mark->kind = MARK_OPEN_SPAN;
    } else if (slot_kind(slot) == TIMELINE_KIND_SPAN) {
        mark->kind = MARK_SPAN;
        mark->end = event_end(slot);
    }
}

ALWAYS_INLINE bool next_plain_mark(MarkCursor *cursor, Mark *mark) {
    const Layout *layout = cursor->layout;
    if (UNLIKELY(cursor->counted)) {
        mark_event(mark, cursor->slots.trace, cursor->counted);
        cursor->counted = NULL;
        return true;
    }
    for (const Slot *slot; (slot = marks_next_event(cursor));) {
        if (cursor->next_moved != layout->moved.count &&
            slot == layout->moved.items[cursor->next_moved]) {
            cursor->next_moved++;
            continue;
        }
        if (event_needs_entry(slot) ||
            (cursor->windowed && !layout_holds(layout, cursor->slots.trace, slot)))
            continue;
        mark_event(mark, cursor->slots.trace, slot);
        if (event_is_slice(slot))
            return true;
        uint32_t kind = slot_kind(slot);
        if (kind > TIMELINE_KIND_FREE && kind < SLOT_KIND_COUNTER_UINT)
            continue;
        if ((kind == TIMELINE_KIND_ALLOCATE || kind == TIMELINE_KIND_FREE) && slot_size(slot) > 1)
            cursor->counted = slot;
        mark->kind = MARK_COUNTER;
        mark->lane = LANE_COUNTER;
        return true;
    }
    return false;
}

static NEVER_INLINE bool next_tabled_mark(MarkCursor *cursor, Mark *mark) {
    const Layout *layout = cursor->layout;
    while (cursor->next_entry < layout->table.count) {
        entries_look_ahead(&layout->table, cursor->next_entry);
        const Entry *entry = &layout->table.items[cursor->next_entry++];
        if (entry->hidden)
            continue;
        mark_event(mark, layout->traces[entry->trace], entry->slot);
        mark->entry = entry;
        mark->lane = entry_lane(entry);
        if (mark->lane == LANE_ASYNC)
            mark->kind = MARK_ASYNC_BEGIN + (slot_kind(entry->slot) - TIMELINE_KIND_ASYNC_BEGIN);
        if (mark->lane == LANE_FRAMES) {
            bool finished = entry->tie != UINT64_MAX;
            mark->kind = finished ? MARK_SPAN : MARK_OPEN_SPAN;
            mark->end = finished ? entry->tie : mark->start;
        }
        return true;
    }
    if (cursor->next_arrow == layout->arrows.count)
        return false;
    const Entry *arrow = &layout->arrows.items[cursor->next_arrow++];
    mark_event(mark, layout->traces[arrow->trace], arrow->slot);
    mark->kind = MARK_LANDING;
    mark->start = mark->end = arrow->time;
    mark->entry = arrow->link != ENTRY_NONE ? &layout->table.items[arrow->link] : NULL;
    mark->lane = mark->entry ? entry_lane(mark->entry) : LANE_THREAD;
    mark->arrows = arrow;
    mark->arrow_count = 1;
    return true;
}

static NEVER_INLINE bool next_mark_of_any_kind(MarkCursor *cursor, Mark *mark) {
    if (!next_plain_mark(cursor, mark) && !next_tabled_mark(cursor, mark))
        return false;
    const Entries *arrows = &cursor->layout->arrows;
    for (; cursor->next_arrow != arrows->count &&
           arrows->items[cursor->next_arrow].group == cursor->number;
         cursor->next_arrow++) {
        if (mark->arrow_count++ == 0)
            mark->arrows = &arrows->items[cursor->next_arrow];
    }
    cursor->number++;
    cursor->unhindered = !cursor->windowed && !cursor->counted &&
                         cursor->next_moved == cursor->layout->moved.count &&
                         cursor->next_arrow == arrows->count;
    return true;
}

bool marks_next(MarkCursor *cursor, Mark *mark) {
    const Slot *slot = cursor->slots.at;
    if (!cursor->unhindered || !marks_at_whole_event(&cursor->slots) ||
        slot_kind(slot) > TIMELINE_KIND_INSTANT || slot_flags(slot) != 0)
        return next_mark_of_any_kind(cursor, mark);
    cursor->slots.at += slot_size(slot);
    cursor->number++;
    mark_event(mark, cursor->slots.trace, slot);
    return true;
}
