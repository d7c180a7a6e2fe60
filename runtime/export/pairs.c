/* Intervals that were recorded as separate events: async operations and frames. */
#include "runtime/export/layout.h"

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

/* While an operation is open, its link is to the one that had the same id open before it. */
static uint32_t close_operation(Layout *layout, uint32_t open, const Slot *end) {
    Entry *begin = &layout->table.items[open];
    uint32_t outer = begin->link;
    begin->link = open;
    begin->hidden = interval_is_hidden(layout, begin, end);
    return outer;
}

void pairs_match_async(Layout *layout, size_t first, size_t count) {
    uint32_t open = ENTRY_NONE;
    for (size_t row = first; row < first + count; row++) {
        entries_look_ahead(&layout->table, row);
        Entry *entry = &layout->table.items[row];
        entry->link = open;
        if (slot_kind(entry->slot) == TIMELINE_KIND_ASYNC_BEGIN) {
            open = (uint32_t)row;
        } else if (open == ENTRY_NONE) {
            entry->hidden = true;
        } else if (slot_kind(entry->slot) == TIMELINE_KIND_ASYNC_INSTANT) {
            entry->hidden = !layout_holds(layout, layout->traces[entry->trace], entry->slot);
        } else {
            open = close_operation(layout, open, entry->slot);
            entry->hidden = layout->table.items[entry->link].hidden;
        }
    }
    while (open != ENTRY_NONE)
        open = close_operation(layout, open, NULL);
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
