#include "runtime/export/layout.h"

#include "runtime/export/depths.h"

NEVER_INLINE bool layout_holds(const Layout *layout, const TimelineTrace *trace, const Slot *slot) {
    return window_holds(&layout->window, slot) && window_holds(&trace->window, slot);
}

static bool event_is_async(const Slot *slot) {
    return slot_kind(slot) >= TIMELINE_KIND_ASYNC_BEGIN &&
           slot_kind(slot) <= TIMELINE_KIND_ASYNC_END;
}

static inline bool event_needs_entry(const Slot *slot) {
    unsigned kinds = 1 << TIMELINE_KIND_ASYNC_BEGIN | 1 << TIMELINE_KIND_ASYNC_INSTANT |
                     1 << TIMELINE_KIND_ASYNC_END | 1 << TIMELINE_KIND_FRAME;
    if (slot_flags(slot) & TIMELINE_RECORD_TIMED)
        kinds |= LAYOUT_SLICE_KINDS;
    return kinds >> slot_kind(slot) & 1;
}

static NEVER_INLINE const Slot *search_for_event(MarkCursor *cursor) {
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

/* False near the end of a run, too. */
static inline bool is_at_whole_event(const SlotCursor *cursor) {
    return (uintptr_t)cursor->end - (uintptr_t)cursor->at > SLOT_MAX_EXTRA * sizeof(Slot) &&
           slot_is_head(cursor->at);
}

/* The next event of any trace, whatever the windows. Its trace is the one before `next_trace`. */
ALWAYS_INLINE const Slot *next_event(MarkCursor *cursor) {
    const Slot *slot = cursor->slots.at;
    if (UNLIKELY(!is_at_whole_event(&cursor->slots)))
        return search_for_event(cursor);
    cursor->slots.at += slot_size(slot);
    return slot;
}

/* ---- Filling the table ---- */

/* Whether a span outside the windows still takes room on its lane: an adjoining window drew it. */
static bool drawn_elsewhere(const Layout *layout, const TimelineTrace *trace, const Slot *slot) {
    uint64_t from = layout->window.rule == TIMELINE_WINDOW_FINISHED ? layout->window.from : 0;
    if (trace->window.rule == TIMELINE_WINDOW_FINISHED)
        from = GREATER(from, trace->window.from);
    return layout->joinable && slot_kind(slot) == TIMELINE_KIND_SPAN &&
           (!(slot_flags(slot) & TIMELINE_RECORD_TIMED) || slot_stamp(slot) < from);
}

static bool table_event(Layout *layout, const MarkCursor *at, const Slot *slot,
                        DecodedEvent *scratch) {
    const TimelineTrace *trace = at->slots.trace;
    Entry entry = {.key = slot_thread(slot),
                   .time = event_start(slot),
                   .tie = slot_stamp(slot),
                   .slot = slot,
                   .link = (uint32_t)layout->table.count,
                   .trace = (at->next_trace - 1) & (ENTRY_MAX_TRACES - 1)};
    LaneKind lane = LANE_THREAD;
    if (event_is_async(slot)) {
        lane = LANE_ASYNC;
        entry.key = slot->value;
    } else if (!event_is_slice(slot)) {
        lane = LANE_FRAMES;
        decode_event(trace, slot, scratch);
        entry.key = hash_text(scratch->record.name);
    } else {
        entry.hidden = at->windowed && !layout_holds(layout, trace, slot);
        if (entry.hidden && !drawn_elsewhere(layout, trace, slot))
            return true;
        entry.fixed = entry.hidden || !event_needs_entry(slot);
        entry.tie = ~event_end(slot); /* parents first */
        decode_event(trace, slot, scratch);
        if (event_needs_entry(slot) && scratch->record.lane_label != 0) {
            lane = LANE_NAMED;
            entry.key = hash_text(scratch->record.lane);
        }
    }
    entry.group = entry_group(slot_isolate(slot), lane, lane == LANE_ASYNC ? slot_stream(slot) : 0);
    return entries_add(&layout->table, &entry);
}

/* Whether any of the sorted `edges` lies within an event, on its lane. `*hint` is where the last
 * search ended, which is usually where this one would. */
static bool event_meets_edge(const Slot *slot, const Entries *edges, size_t *hint) {
    Entry start = {.group = entry_group(slot_isolate(slot), LANE_THREAD, 0),
                   .key = slot_thread(slot),
                   .time = event_start(slot)};
    size_t low = *hint, high = *hint;
    if (low != 0 && !entry_precedes(&edges->items[low - 1], &start))
        low = 0;
    if (high != edges->count && entry_precedes(&edges->items[high], &start))
        high = edges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_precedes(&edges->items[middle], &start))
            low = middle + 1;
        else
            high = middle;
    }
    *hint = low;
    if (low == edges->count)
        return false;
    const Entry *edge = &edges->items[low];
    return edge->group == start.group && edge->key == start.key && edge->time <= event_end(slot);
}

/* Recorded events nest among themselves, but may tie with or cross a span whose times were given.
 * Those that hold one of its edges join it in the table, as do all those of a thread that may be
 * too deep. */
static bool table_neighbours(Layout *layout, Depths *depths, DecodedEvent *scratch) {
    Entries edges = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < layout->table.count; i++) {
        const Entry *entry = &layout->table.items[i];
        if (entry_lane(entry) != LANE_THREAD || entry->hidden)
            continue;
        Entry edge = {.group = entry->group, .key = entry->key, .time = entry->time};
        ok = entries_add(&edges, &edge);
        edge.time = ~entry->tie;
        ok = ok && entries_add(&edges, &edge);
    }
    entries_sort(edges.items, edges.count);
    MarkCursor at = {.layout = layout};
    size_t hint = 0;
    bool wanted = edges.count != 0 || depths->any_suspect, deep = false;
    for (const Slot *slot; ok && wanted && (slot = search_for_event(&at));) {
        if (!event_is_slice(slot) || event_needs_entry(slot))
            continue;
        ok = depths_judge(depths, slot, &deep);
        if (ok && (deep || event_meets_edge(slot, &edges, &hint)))
            ok = table_event(layout, &at, slot, scratch) && ARRAY_PUSH(layout->moved, slot);
    }
    heap_free(edges.items);
    return ok;
}

static bool arrange_table(Layout *layout) {
    Entries *table = &layout->table;
    entries_sort(table->items, table->count);
    for (size_t first = 0, count; first < table->count; first += count) {
        Entry *entries = table->items + first;
        count = entries_run_length(entries, table->count - first);
        if (entry_lane(entries) == LANE_ASYNC)
            pairs_match_async(layout, first, count);
        else if (entry_lane(entries) == LANE_FRAMES)
            pairs_match_frames(layout, first, count);
        else if (!lanes_untangle(entries, count) ||
                 (layout->limits_depth && !lanes_limit_depth(entries, count)))
            return false;
    }
    return true;
}

static void note_owner(Layout *layout, const Slot *slot) {
    uint32_t ids[] = {slot_thread(slot), slot_isolate(slot)};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (ids[i] > layout->last_id && ids[i] < LAYOUT_THREAD_LIMIT)
            layout->last_id = ids[i];
    }
}

bool layout_build(Layout *layout, DecodedEvent *scratch) {
    size_t events = 0, entries = 0, flow_ends = 0;
    uint64_t owner = 0;
    Depths depths = {0};
    bool ok = true;
    MarkCursor at = {.layout = layout};
    for (const Slot *slot; ok && (slot = next_event(&at)); events++) {
        if (event_needs_entry(slot))
            entries++;
        else if (layout->limits_depth && slot_kind(slot) == TIMELINE_KIND_SPAN)
            ok = depths_add(&depths, slot);
        if (slot_size(slot) > 1)
            flow_ends += arrows_count_ends(slot);
        if (UNLIKELY(slot->owner != owner)) {
            note_owner(layout, slot);
            owner = slot->owner;
        }
    }
    ok = ok && ARRAY_RESERVE(layout->table, entries);
    at = (MarkCursor){.layout = layout};
    for (const Slot *slot; ok && entries != 0 && (slot = search_for_event(&at));)
        ok = !event_needs_entry(slot) || table_event(layout, &at, slot, scratch);
    ok = ok && (entries == events || table_neighbours(layout, &depths, scratch));
    depths_free(&depths);
    return ok && arrange_table(layout) && (flow_ends == 0 || arrows_connect(layout, flow_ends));
}

COLD void layout_free(Layout *layout) {
    heap_free(layout->table.items);
    heap_free(layout->moved.items);
    heap_free(layout->arrows.items);
}

COLD uint64_t layout_orphans(const Layout *layout, uint32_t isolate) {
    const Entry *entries = layout->table.items;
    size_t low = 0;
    for (size_t high = layout->table.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].group < entry_group(isolate, LANE_ASYNC, 0))
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t orphans = 0;
    for (; low < layout->table.count && entries[low].group >> 32 == isolate; low++)
        orphans += entries[low].link == ENTRY_NONE;
    return orphans;
}

/* ---- Walking the marks ---- */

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
    for (const Slot *slot; (slot = next_event(cursor));) {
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

bool layout_next(MarkCursor *cursor, Mark *mark) {
    const Slot *slot = cursor->slots.at;
    if (!cursor->unhindered || !is_at_whole_event(&cursor->slots) ||
        slot_kind(slot) > TIMELINE_KIND_INSTANT || slot_flags(slot) != 0)
        return next_mark_of_any_kind(cursor, mark);
    cursor->slots.at += slot_size(slot);
    cursor->number++;
    mark_event(mark, cursor->slots.trace, slot);
    return true;
}
