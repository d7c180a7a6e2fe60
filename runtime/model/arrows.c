/* Turns flow arguments into arrows. Each arrow has an id of its own, because viewers would join
 * the targets of one id into a chain. Only shapes that are drawn take part, so none dangles.
 *
 * Until a row is connected: key is the flow's id, time its shape's start, and tie twice its shape's
 * number, plus one at a source. So a shape that both ends and starts a flow ends it first. */
#include "runtime/model/shapes.h"

/* Recorded boundaries are this far apart, so no child is open so long before its parent's end. */
enum {
    ARROW_LANDING_MARGIN = 2
};

static bool collect_flow_ends(const Layout *layout, Entries *ends, size_t most) {
    ShapeCursor cursor = {.layout = layout};
    for (Shape shape; ends->count != most && shapes_next(&cursor, &shape);) {
        size_t at = 0;
        size_t trace = shape.entry ? shape.entry->trace : cursor.next_trace - 1;
        for (const Word *cell;
             event_is_slice(shape.slot) && (cell = next_flow_cell(shape.slot, &at));) {
            bool source = cell_type(cell[0]) == cell_type_of(TIMELINE_TYPE_FLOW_OUT);
            Entry *end = entries_add(ends);
            if (!end)
                return false;
            *end = (Entry){.key = cell[1],
                           .time = shape.start,
                           .tie = (cursor.number - 1) * 2 + source,
                           .slot = shape.slot,
                           .link = shape.entry ? (uint32_t)(shape.entry - layout->table.items)
                                               : ENTRY_NONE,
                           .trace = trace & (ENTRY_MAX_TRACES - 1)};
        }
    }
    return true;
}

/* A target takes the latest source before it or, failing that, the first one while it is open.
 * Rows that get no arrow are hidden. */
static void connect_flow(const Layout *layout, Entry *ends, size_t count, uint64_t *next_id) {
    Entry *source = NULL;
    uint64_t loose_id = hash_mix(0, ends->key), last_tie = UINT64_MAX;
    for (Entry *end = ends + count; end != ends;) {
        end--;
        end->group = end->tie / 2;
        if (arrow_is_source(end)) {
            source = end;
            source->link = 0;
        }
    }
    for (Entry *end = ends; end != ends + count; end++) {
        end->hidden = end->tie == last_tie;
        last_tie = end->tie;
        if (end->hidden)
            continue;
        if (arrow_is_source(end)) {
            source = end;
            continue;
        }
        uint64_t finish = event_end(end->slot);
        if (!source || source->group == end->group || source->time > finish) {
            end->hidden = !layout->joinable;
            end->key = loose_id;
            continue;
        }
        if (source > end) {
            bool has_room = finish != UINT64_MAX && finish - source->time > ARROW_LANDING_MARGIN;
            end->time = has_room ? finish - ARROW_LANDING_MARGIN : source->time;
            end->group = ARROW_LANDING;
        }
        end->key = (*next_id)++;
        end->tie = 2 * (uint64_t)slot_stream(source->slot);
        if (source->link++ == 0)
            source->key = end->key;
    }
    /* Its target may be in another window, and there it has this same id. */
    if (layout->joinable && source && source->link == 0) {
        source->key = loose_id;
        source->link = 1;
    }
}

bool arrows_connect(Layout *layout, size_t end_count) {
    Entries ends = {0};
    bool ok = entries_reserve(&ends, end_count) && collect_flow_ends(layout, &ends, end_count);
    layout->arrows = ends;
    if (!ok)
        return false;
    entries_sort(ends.items, ends.count);
    uint64_t next_id = layout->salt / 2 + 1;
    for (size_t first = 0, count; first < ends.count; first += count) {
        count = entries_run_length(ends.items + first, ends.count - first);
        entries_look_ahead(&ends, first);
        connect_flow(layout, ends.items + first, count, &next_id);
    }
    size_t kept = 0;
    for (size_t i = 0; i < ends.count; i++) {
        Entry *end = &ends.items[i];
        if (arrow_is_source(end))
            end->tie = 2 * (uint64_t)slot_stream(end->slot) + 1;
        if (!end->hidden && arrow_fan(end) != 0)
            ends.items[kept++] = *end;
    }
    layout->arrows.count = kept;
    entries_sort(ends.items, kept);
    return true;
}
