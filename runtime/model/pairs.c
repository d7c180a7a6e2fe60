/* Intervals that were recorded as separate events: async operations and frames. */
#include "runtime/model/layout.h"

enum {
    PAIRS_ROWS_PER_CHAIN = 4
};

bool layout_holds(const Layout *layout, const TimelineTrace *trace, const Slot *slot) {
    return window_holds(&layout->window, slot) && window_holds(&trace->window, slot);
}

/* An interval belongs to the FINISHED window that holds its last event, which may be NULL. */
static NEVER_INLINE bool window_holds_interval(const TimelineWindow *window, const Slot *first,
                                               const Slot *last) {
    if (window->rule == TIMELINE_WINDOW_FINISHED)
        return last && window_holds(window, last);
    return window->rule == TIMELINE_WINDOW_NONE ||
           (window->from <= window->to && first->start <= window->to &&
            (!last || last->start >= window->from));
}

static NEVER_INLINE bool interval_is_hidden(const Layout *layout, const Entry *first,
                                            const Slot *last) {
    return !window_holds_interval(&layout->window, first->slot, last) ||
           !window_holds_interval(&layout->traces[first->trace]->window, first->slot, last);
}

/* Takes the begin that `*place` links to off its chain. */
static void close_operation(Layout *layout, uint32_t *place, const Slot *end) {
    uint32_t row = *place;
    Entry *begin = &layout->table.items[row];
    *place = begin->link;
    begin->link = row;
    begin->hidden = interval_is_hidden(layout, begin, end);
}

static bool same_operation(const Slot *a, const Slot *b) {
    return a->value == b->value && slot_stream(a) == slot_stream(b) &&
           slot_isolate(a) == slot_isolate(b);
}

/* The rows are in order of time. Open operations are in a hash table, chained by their links, the
 * latest first. Its seed is an address, which the author of a file cannot foresee. */
bool pairs_match_async(Layout *layout) {
    Entry *rows = layout->table.items;
    size_t chain_count = layout->async_rows / PAIRS_ROWS_PER_CHAIN + 1;
    uint32_t *chains = heap_allocate(chain_count * sizeof *chains);
    if (!chains)
        return false;
    for (size_t i = 0; i < chain_count; i++)
        chains[i] = ENTRY_NONE;
    for (Entry *entry = rows; entry != rows + layout->async_rows; entry++) {
        const Slot *slot = entry->slot;
        uint64_t seed = ((uintptr_t)rows + entry->group + slot_stream(slot)) * HASH_SPREAD;
        uint32_t *place = &chains[(hash_mix(seed, slot->value) >> 32) * chain_count >> 32];
        if (slot_kind(slot) == TIMELINE_KIND_ASYNC_BEGIN) {
            entry->link = *place;
            *place = (uint32_t)(entry - rows);
            continue;
        }
        while (*place != ENTRY_NONE && !same_operation(rows[*place].slot, slot))
            place = &rows[*place].link;
        entry->link = *place;
        if (entry->link == ENTRY_NONE) {
            entry->hidden = true;
        } else if (slot_kind(slot) == TIMELINE_KIND_ASYNC_INSTANT) {
            entry->hidden = !layout_holds(layout, layout->traces[entry->trace], slot);
        } else {
            close_operation(layout, place, slot);
            entry->hidden = rows[entry->link].hidden;
        }
    }
    for (size_t i = 0; i < chain_count; i++) {
        while (chains[i] != ENTRY_NONE)
            close_operation(layout, &chains[i], NULL);
    }
    heap_free(chains);
    return true;
}

void pairs_match_frames(Layout *layout, size_t first, size_t count) {
    Entry *marks = layout->table.items + first;
    for (size_t i = 0; i < count; i++) {
        const Slot *next = i + 1 < count ? marks[i + 1].slot : NULL;
        marks[i].tie = next ? event_start(next) : UINT64_MAX;
        marks[i].link = 0;
        marks[i].hidden = interval_is_hidden(layout, &marks[i], next);
    }
}
