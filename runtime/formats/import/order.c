/* Imported slices arrive as if their times had been given, and the model must hold a table of such
 * slices. Most are no different from recorded ones, which it streams. So this puts each thread's in
 * order of end, and takes the flag off those that need none. */
#include "runtime/formats/import/state.h"
#include "runtime/model/events.h"

#define TIMED_FLAG slot_make_flags(TIMELINE_RECORD_TIMED)

typedef struct SortKey {
    uint64_t end, start;
    size_t slot;
} SortKey;

/* The thread on whose own lane the event is, or NULL. */
static Owner *thread_of_slice(const Importer *importer, const Slot *slot) {
    Owner *owner = &importer->threads.all.items[slot_thread(slot)];
    return owner->role == OWNER_THREAD && event_is_slice(slot) ? owner : NULL;
}

/* Children come before their parents. What is no slice keeps its order among its kind. */
static inline int compare_keys(const void *left, const void *right) {
    const SortKey *a = left, *b = right;
    ORDER_BY(a->end, b->end);
    ORDER_BY(b->start, a->start);
    ORDER_BY(a->slot, b->slot);
    return 0;
}

static SortKey key_of(const Slot *slot, size_t index) {
    return (SortKey){event_end(slot), event_start(slot), index};
}

static bool finished_slices_are_in_order(const Importer *importer) {
    const TraceBuilder *builder = &importer->builder;
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        const Slot *slot = builder_slot(builder, i);
        Owner *thread = thread_of_slice(importer, slot);
        if (!thread || event_is_open(slot))
            continue;
        SortKey key = key_of(slot, i);
        SortKey latest = thread->latest_slice != 0
                             ? key_of(builder_slot(builder, thread->latest_slice - 1), 0)
                             : (SortKey){0};
        if (compare_keys(&key, &latest) < 0)
            return false;
        thread->latest_slice = i + 1;
    }
    return true;
}

/* Where only open spans are out of place, as in our own dumps, only they move. */
static bool sort_events(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    bool moves_all = !finished_slices_are_in_order(importer);
    ARRAY_OF(SortKey) keys = {0};
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        if (moves_all || event_is_open(builder_slot(builder, i)))
            PUSH(importer, keys, key_of(builder_slot(builder, i), i));
    }
    if (keys.count > 1)
        SORT_INLINE(keys, compare_keys);
    Pages unsorted = {0};
    if (moves_all) {
        unsorted = builder->slots;
        builder->slots = (Pages){0};
    }
    for (size_t i = 0; i < keys.count && !builder->failed; i++) {
        if (moves_all)
            builder_append(builder, pages_slot(&unsorted, keys.items[i].slot));
        else
            builder_move_to_end(builder, keys.items[i].slot);
    }
    pages_free(&unsorted);
    heap_free(keys.items);
    return !builder->failed;
}

/* Takes the slices of a thread from the last, so parents first. The writers of JSON and protobuf
 * rely on no two recorded slices having a time in common, though the model does not. */
static void note_nesting(Importer *importer, Owner *thread, Slot *slice) {
    SortKey own = key_of(slice, 0);
    slice->head &= ~TIMED_FLAG;
    for (; thread->around.count != 0; thread->around.count--) {
        Slot *later = thread->around.items[thread->around.count - 1];
        SortKey other = key_of(later, 0);
        bool ties = own.start == other.start || own.end == other.start ||
                    (own.end == other.end && own.end != NO_END);
        if (ties && keeps_everything(importer)) {
            slice->head |= TIMED_FLAG;
            later->head |= TIMED_FLAG;
        }
        if (other.start <= own.start)
            break;
        thread->has_crossing |= other.start < own.end;
    }
    PUSH(importer, thread->around, slice);
}

bool order_slices(Importer *importer) {
    TraceBuilder *builder = &importer->builder;
    if (!sort_events(importer))
        return false;
    for (size_t i = builder_slot_count(builder); i-- != 0;) {
        Slot *slot = builder_slot(builder, i);
        Owner *thread = slot_is_head(slot) ? thread_of_slice(importer, slot) : NULL;
        if (thread)
            note_nesting(importer, thread, slot);
    }
    for (size_t i = 0; builder_seek(builder, &i); i += slot_size(builder_slot(builder, i))) {
        Slot *slot = builder_slot(builder, i);
        const Owner *thread = &importer->threads.all.items[slot_thread(slot)];
        if (thread->has_crossing)
            slot->head |= TIMED_FLAG;
        else if (slot_is_asleep(slot))
            slot->head &= ~TIMED_FLAG;
    }
    return !builder->failed;
}
