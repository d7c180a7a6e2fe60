#include "runtime/model/layout.h"

#include "runtime/model/depths.h"
#include "runtime/model/shapes.h"

/* Whether a span outside the windows still takes room on its lane: an adjoining window drew it. */
static COLD bool drawn_elsewhere(const Layout *layout, const TimelineTrace *trace,
                                 const Slot *slot) {
    uint64_t from = layout->window.rule == TIMELINE_WINDOW_FINISHED ? layout->window.from : 0;
    if (trace->window.rule == TIMELINE_WINDOW_FINISHED)
        from = GREATER(from, trace->window.from);
    return layout->joinable && slot_kind(slot) == TIMELINE_KIND_SPAN &&
           (!(slot_flags(slot) & TIMELINE_RECORD_TIMED) || slot_stamp(slot) < from);
}

/* Fills the row of the event that `at` has just passed. */
ALWAYS_INLINE void fill_row(Entry *row, const ShapeCursor *at, const Slot *slot, LaneKind lane,
                            uint64_t key) {
    *row = (Entry){.group = entry_group(slot_isolate(slot), lane),
                   .key = key,
                   .time = event_start(slot),
                   .tie = slot_stamp(slot),
                   .slot = slot,
                   .link = (uint32_t)(row - at->layout->table.items),
                   .trace = (at->next_trace - 1) & (ENTRY_MAX_TRACES - 1)};
}

/* NULL for an event on its thread's own lane. */
static const Label *lane_label_of(const TimelineTrace *trace, const Slot *slot) {
    if (!event_needs_entry(slot) || slot_size(slot) == 1)
        return NULL;
    Word first = slot_cells(slot)[0];
    return cell_type(first) == CELL_TIMED && cell_key(first) != 0
               ? trace_find_label(trace, cell_key(first))
               : NULL;
}

static NEVER_INLINE bool table_slice(Layout *layout, const ShapeCursor *at, const Slot *slot) {
    const TimelineTrace *trace = at->slots.trace;
    bool hidden = at->windowed && !layout_holds(layout, trace, slot);
    if (hidden && !drawn_elsewhere(layout, trace, slot))
        return true;
    Entry *row = entries_add(&layout->table);
    if (!row)
        return false;
    const Label *lane = lane_label_of(trace, slot);
    fill_row(row, at, slot, lane ? LANE_NAMED : LANE_THREAD,
             lane ? hash_text((TimelineText){lane->text, lane->name_length, false})
                  : slot_thread(slot));
    row->tie = ~event_end(slot); /* parents first */
    row->hidden = hidden;
    row->fixed = hidden || !event_needs_entry(slot);
    return true;
}

static NEVER_INLINE bool table_frame(Layout *layout, const ShapeCursor *at, const Slot *slot,
                                     DecodedEvent *scratch) {
    Entry *row = entries_add(&layout->table);
    decode_event(at->slots.trace, slot, scratch);
    if (row)
        fill_row(row, at, slot, LANE_FRAMES, hash_text(scratch->record.name));
    return row != NULL;
}

/* Kept apart from the others, async events are often in order as they lie. */
static bool fill_table(Layout *layout, size_t rows, DecodedEvent *scratch) {
    bool ok = entries_reserve(&layout->table, rows);
    layout->table.count = ok ? layout->async_rows : 0;
    size_t next_async = 0;
    ShapeCursor at = {.layout = layout};
    for (const Slot *slot; ok && (slot = shapes_next_event(&at));) {
        if (event_is_async(slot))
            fill_row(&layout->table.items[next_async++], &at, slot, LANE_ASYNC, 0);
        else if (event_needs_entry(slot))
            ok = event_is_slice(slot) ? table_slice(layout, &at, slot)
                                      : table_frame(layout, &at, slot, scratch);
    }
    return ok;
}

/* Whether any of the sorted `edges` lies within an event, on its lane. `*hint` is where the last
 * search ended, which is usually where this one would. */
static bool event_meets_edge(const Slot *slot, const Entries *edges, size_t *hint) {
    Entry start = {.group = entry_group(slot_isolate(slot), LANE_THREAD),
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
static NEVER_INLINE bool table_neighbours(Layout *layout, Depths *depths) {
    size_t timed = 0;
    for (size_t i = layout->async_rows; i < layout->table.count; i++)
        timed += entry_lane(&layout->table.items[i]) == LANE_THREAD;
    Entries edges = {0};
    bool ok = entries_reserve(&edges, 2 * timed);
    for (size_t i = layout->async_rows; ok && timed != 0 && i < layout->table.count; i++) {
        const Entry *entry = &layout->table.items[i];
        if (entry_lane(entry) != LANE_THREAD || entry->hidden)
            continue;
        for (int is_end = 0; is_end < 2; is_end++)
            edges.items[edges.count++] = (Entry){.group = entry->group,
                                                 .key = entry->key,
                                                 .time = is_end ? ~entry->tie : entry->time};
    }
    entries_sort(edges.items, edges.count);
    ShapeCursor at = {.layout = layout};
    size_t hint = 0;
    bool wanted = edges.count != 0 || depths->any_suspect, deep = false;
    for (const Slot *slot; ok && wanted && (slot = shapes_search_for_event(&at));) {
        if (!event_is_slice(slot) || event_needs_entry(slot))
            continue;
        ok = depths_judge(depths, slot, &deep);
        if (ok && (deep || event_meets_edge(slot, &edges, &hint)))
            ok = table_slice(layout, &at, slot) && ARRAY_PUSH(layout->moved, slot);
    }
    heap_free(edges.items);
    return ok;
}

static bool arrange_table(Layout *layout) {
    Entries *table = &layout->table;
    if (table->count == 0)
        return true;
    entries_sort(table->items, layout->async_rows);
    entries_sort(table->items + layout->async_rows, table->count - layout->async_rows);
    if (layout->async_rows != 0 && !pairs_match_async(layout))
        return false;
    for (size_t first = layout->async_rows, count; first < table->count; first += count) {
        Entry *entries = table->items + first;
        count = entries_run_length(entries, table->count - first);
        if (entry_lane(entries) == LANE_FRAMES)
            pairs_match_frames(layout, first, count);
        else if (!lanes_untangle(entries, count, layout->limits_depth))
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
    ShapeCursor at = {.layout = layout};
    for (const Slot *slot; ok && (slot = shapes_next_event(&at)); events++) {
        if (event_needs_entry(slot)) {
            entries++;
            layout->async_rows += event_is_async(slot);
        } else if (layout->limits_depth && slot_kind(slot) == TIMELINE_KIND_SPAN) {
            ok = depths_add(&depths, slot);
        }
        for (size_t word = 0; next_flow_cell(slot, &word);)
            flow_ends++;
        if (UNLIKELY(slot->owner != owner)) {
            note_owner(layout, slot);
            owner = slot->owner;
        }
    }
    ok = ok && (entries == 0 || fill_table(layout, entries, scratch));
    ok = ok && (entries == events || table_neighbours(layout, &depths));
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
    for (size_t high = layout->async_rows; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].group < entry_group(isolate, LANE_ASYNC))
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t orphans = 0;
    for (; low < layout->async_rows && entries[low].group >> 32 == isolate; low++)
        orphans += entries[low].link == ENTRY_NONE;
    return orphans;
}
