/* Operations that were recorded as separate events: async operations and frames. */
#include "runtime/base/sort.h"
#include "runtime/model/layout.h"

enum {
    PAIRS_EVENTS_PER_CHAIN = 4,
    /* Ids mostly count up, and so many neighbours get neighbouring chains, which spares the cache.
     */
    PAIRS_NEAR_IDS = IS_MINIMAL ? 1 : 64
};

/* An operation belongs to the FINISHED window that holds its last event, which may be NULL. */
static NEVER_INLINE bool window_holds_operation(const TimelineWindow *window, const Slot *first,
                                                const Slot *last) {
    if (window->rule == TIMELINE_WINDOW_FINISHED)
        return last && window_holds(window, last);
    return window->rule == TIMELINE_WINDOW_NONE ||
           (window->from <= window->to && first->start <= window->to &&
            (!last || last->start >= window->from));
}

static inline bool operation_is_hidden(const Layout *layout, uint32_t trace, const Slot *first,
                                       const Slot *last) {
    return layout_has_window(layout, trace) &&
           (!window_holds_operation(&layout->window, first, last) ||
            !window_holds_operation(&layout->traces[trace]->window, first, last));
}

static inline int compare_async_events(const void *left, const void *right) {
    const AsyncEvent *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->time, b->time);
    ORDER_BY(slot_stamp(a->slot), slot_stamp(b->slot));
    ORDER_BY(a->begin, b->begin);
    return 0;
}

/* Async events that adjoin in the table, and are of one isolate. */
typedef struct IsolateTurn {
    uint32_t isolate, first, count;
} IsolateTurn;

static int compare_isolate_turns(const void *left, const void *right) {
    const IsolateTurn *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    return COMPARE(a->first, b->first);
}

/* Isolates take turns in a recording. Putting each one's turns together leaves little to sort. */
static bool group_async_events(Layout *layout) {
    ARRAY_OF(IsolateTurn) turns = {0};
    AsyncEvent *events = layout->async.items;
    bool is_grouped = true, ok = true;
    for (uint32_t first = 0, end = 0; ok && first != layout->async.count; first = end) {
        uint32_t isolate = events[first].isolate;
        while (end != layout->async.count && events[end].isolate == isolate)
            end++;
        is_grouped &= first == 0 || events[first - 1].isolate < isolate;
        ok = ARRAY_PUSH(turns, (IsolateTurn){isolate, first, end - first});
    }
    __typeof__(layout->async) grouped = {0};
    if (ok && !is_grouped && (ok = ARRAY_RESERVE(grouped, layout->async.count))) {
        sort_items(turns.items, turns.count, sizeof *turns.items, compare_isolate_turns);
        for (const IsolateTurn *turn = turns.items; turn != turns.items + turns.count; turn++) {
            memcpy(grouped.items + grouped.count, events + turn->first,
                   turn->count * sizeof *events);
            grouped.count += turn->count;
        }
        layout->async = grouped;
        heap_free(events);
    }
    heap_free(turns.items);
    return ok;
}

/* Takes the first begin off a chain, and gives it its end or NO_INDEX. */
static void close_operation(Layout *layout, uint32_t *chain, uint32_t end) {
    AsyncEvent *events = layout->async.items, *begin = &events[*chain];
    *chain = begin->end;
    begin->end = end;
    begin->is_hidden = operation_is_hidden(layout, begin->trace, begin->slot,
                                           end != NO_INDEX ? events[end].slot : NULL);
}

static bool same_operation(const Slot *a, const Slot *b) {
    return a->value == b->value && slot_stream(a) == slot_stream(b) &&
           slot_isolate(a) == slot_isolate(b);
}

/* The begins that have no end yet are in a hash table, chained through that field, the latest
 * first. The table's seed is an address, which the author of a file cannot foresee. */
bool pairs_match_async(Layout *layout) {
    if (layout->async.count == 0)
        return true;
    if (!IS_MINIMAL && !group_async_events(layout))
        return false;
    SORT_INLINE(layout->async, compare_async_events);
    AsyncEvent *events = layout->async.items;
    size_t homes = layout->async.count / PAIRS_EVENTS_PER_CHAIN;
    size_t chain_count = homes + PAIRS_NEAR_IDS;
    uint32_t *chains = heap_allocate(chain_count * sizeof *chains), asleep = NO_INDEX;
    if (!chains)
        return false;
    for (size_t i = 0; i < chain_count; i++)
        chains[i] = NO_INDEX;
    for (uint32_t i = 0; i < layout->async.count; i++) {
        LOOK_AHEAD(layout->async, i);
        AsyncEvent *event = &events[i];
        const Slot *slot = event->slot;
        uint64_t seed =
            ((uintptr_t)events + slot_make_owner(slot_stream(slot), slot_isolate(slot)));
        uint64_t hash = hash_mix(seed * HASH_SPREAD, slot->value / PAIRS_NEAR_IDS);
        uint32_t *chain = &chains[((hash >> 32) * homes >> 32) + slot->value % PAIRS_NEAR_IDS];
        if (slot_kind(slot) <= TIMELINE_KIND_ASYNC_BEGIN) {
            chain = event->is_asleep ? &asleep : chain;
            event->end = *chain;
            event->begin = *chain = i;
            continue;
        }
        while (*chain != NO_INDEX && !same_operation(events[*chain].slot, slot))
            chain = &events[*chain].end;
        event->begin = *chain;
        if (event->begin == NO_INDEX) {
            event->is_hidden = layout->has_orphans = true;
        } else if (slot_kind(slot) == TIMELINE_KIND_ASYNC_INSTANT) {
            event->is_hidden = !layout_holds(layout, event->trace, slot);
        } else {
            close_operation(layout, chain, i);
            event->is_hidden = events[event->begin].is_hidden;
        }
    }
    for (size_t i = 0; i <= chain_count; i++) {
        for (uint32_t *chain = i < chain_count ? &chains[i] : &asleep; *chain != NO_INDEX;)
            close_operation(layout, chain, NO_INDEX);
    }
    heap_free(chains);
    return true;
}

static int compare_frames(const void *left, const void *right) {
    const Frame *a = left, *b = right;
    ORDER_BY(a->isolate, b->isolate);
    ORDER_BY(a->set, b->set);
    ORDER_BY(a->start, b->start);
    ORDER_BY(a->stamp, b->stamp);
    return 0;
}

void pairs_match_frames(Layout *layout) {
    Frame *frames = layout->frames.items;
    sort_items(frames, layout->frames.count, sizeof *frames, compare_frames);
    for (size_t i = 0; i < layout->frames.count; i++) {
        Frame *frame = &frames[i];
        bool has_next = i + 1 < layout->frames.count && frame[1].isolate == frame->isolate &&
                        frame[1].set == frame->set;
        frame->end = has_next ? frame[1].start : NO_END;
        frame->is_hidden =
            (slot_flags(frame->slot) & SLOT_FLAG_BEGINS_NO_FRAME) ||
            operation_is_hidden(layout, frame->trace, frame->slot, has_next ? frame[1].slot : NULL);
    }
}
