/* Sees to it that a trace has the begin of each async operation, frame and sampled block, once. */
#include "runtime/base/hash.h"
#include "runtime/trace/restore.h"

/* In what forms a begin has been met. */
enum {
    MET_ITSELF = 1,
    MET_IN_END = 2,
    MET_AS_COPY = 4
};

/* Its owner and its stamp identify an event. */
struct KnownBegin {
    uint64_t owner, stamp;
    uint32_t file; /* the latest that has it */
    uint32_t met;  /* 0 while the entry is free */
};

static KnownBegin *home_of(const BeginSet *set, uint64_t owner, uint64_t stamp) {
    return &set->entries[(stamp + owner * HASH_SPREAD) * HASH_SPREAD >> 32 & (set->room - 1)];
}

static KnownBegin *entry_after(const BeginSet *set, KnownBegin *entry) {
    return entry + 1 != set->entries + set->room ? entry + 1 : set->entries;
}

/* The begin's entry, or the free one where it belongs. */
static KnownBegin *set_find(const BeginSet *set, uint64_t owner, uint64_t stamp) {
    KnownBegin *entry = home_of(set, owner, stamp);
    while (entry->met != 0 && (entry->stamp != stamp || entry->owner != owner))
        entry = entry_after(set, entry);
    return entry;
}

static NEVER_INLINE bool set_grow(BeginSet *set) {
    KnownBegin *old = set->entries;
    size_t old_room = set->room, room = GREATER(2 * old_room, 64);
    KnownBegin *entries = heap_allocate_zeroed(room, sizeof *entries);
    if (!entries)
        return false;
    set->entries = entries;
    set->room = room;
    for (size_t i = 0; i < old_room; i++) {
        if (old[i].met != 0)
            *set_find(set, old[i].owner, old[i].stamp) = old[i];
    }
    heap_free(old);
    return true;
}

/* Those that follow it are put in again, since a search stops at a free entry. */
static void set_remove(BeginSet *set, KnownBegin *entry) {
    entry->met = 0;
    set->count--;
    while ((entry = entry_after(set, entry))->met != 0) {
        KnownBegin moved = *entry;
        entry->met = 0;
        *set_find(set, moved.owner, moved.stamp) = moved;
    }
}

ALWAYS_INLINE bool set_tracks(const BeginSet *set, uint64_t stamp) {
    return stamp < set->complete.from || stamp >= set->complete.to;
}

/* Notes a meeting, and says whether the begin, in this form, belongs in the output. */
static bool set_meet(BeginSet *set, const Slot *begin, uint32_t form) {
    uint64_t stamp = slot_stamp(begin);
    if (!set_tracks(set, stamp))
        return form == MET_ITSELF;
    if (set->count >= set->room / 2 && !set_grow(set)) {
        set->failed = true;
        return form == MET_ITSELF;
    }
    KnownBegin *entry = set_find(set, begin->owner, stamp);
    bool is_new = entry->met == 0;
    if (is_new) {
        *entry = (KnownBegin){begin->owner, stamp, 0, 0};
        set->count++;
    }
    bool belongs = is_new || (entry->file != set->file && form != MET_ITSELF);
    entry->file = set->file;
    entry->met |= form;
    /* A queue may yet get a stale copy, so it remembers the few begins that it tracks. */
    if ((entry->met & MET_ITSELF) && (entry->met & MET_IN_END) && set->complete.to != UINT64_MAX)
        set_remove(set, entry);
    return belongs;
}

static bool is_begin(const Slot *event) {
    return slot_kind(event) == TIMELINE_KIND_ASYNC_BEGIN ||
           slot_kind(event) == TIMELINE_KIND_FRAME || slot_kind(event) == SLOT_KIND_SAMPLED_BLOCK;
}

static bool is_held(const Slot *event) {
    return is_begin(event) && (slot_flags(event) & SLOT_FLAG_HELD);
}

static void add_restored(BeginSet *set, const Slot *begin) {
    if (!slot_array_add(&set->restored, begin))
        set->failed = true;
    else if (!set->keeps_marks)
        set->restored.items[set->restored.count - slot_size(begin)].head &=
            ~slot_make_flags(SLOT_FLAG_HELD);
}

static void offer_begin(BeginSet *set, const Slot *begin, uint32_t form) {
    if (is_held(begin) && slot_isolate(begin) != 0 && set_meet(set, begin, form))
        add_restored(set, begin);
}

void begin_set_add_copies(BeginSet *set, const SlotArray *copies) {
    for (size_t at = 0; at < copies->count; at += slot_size(&copies->items[at]))
        offer_begin(set, &copies->items[at], MET_AS_COPY);
}

static void note_removed(BeginSet *set, const Slot *begin) {
    set->failed |=
        !ARRAY_PUSH(set->removed, (RemovedBegin){slot_stamp(begin), slot_isolate(begin)});
}

static KnownBegin *entry_of(const BeginSet *set, const Slot *begin) {
    return set_find(set, begin->owner, slot_stamp(begin));
}

static void unended_trim(BeginSet *set) {
    SlotArray *unended = &set->unended;
    size_t kept = 0;
    for (size_t at = 0, size; at < unended->count; at += size) {
        size = slot_size(&unended->items[at]);
        if (entry_of(set, &unended->items[at])->met == MET_ITSELF) {
            memmove(unended->items + kept, unended->items + at, size * sizeof(Slot));
            kept += size;
        }
    }
    unended->count = kept;
}

static void unended_add(BeginSet *set, const Slot *begin) {
    if (set->unended.room - set->unended.count < slot_size(begin)) {
        unended_trim(set);
        /* Half stays free, so that trimming takes no longer than adding. */
        set->failed |= !ARRAY_RESERVE(set->unended, set->unended.count);
    }
    set->failed |= !slot_array_add(&set->unended, begin);
}

/* Returns whether the event stays. It may become shorter. */
static NEVER_INLINE bool sift_any_event(BeginSet *set, Slot *event) {
    Slot begin[1 + SLOT_MAX_EXTRA];
    uint32_t own_size = restore_read_begin(event, begin);
    if (own_size != 0)
        offer_begin(set, begin, MET_IN_END);
    if (own_size != 0 && !set->keeps_marks)
        slot_set_size(event, own_size);
    if (!is_held(event))
        return true;
    bool stays = set_meet(set, event, MET_ITSELF);
    if (!IS_MINIMAL && stays && set->file != 0 && set->room != 0)
        unended_add(set, event);
    if (!set->keeps_marks)
        event->head &= ~slot_make_flags(SLOT_FLAG_HELD);
    if (!stays)
        note_removed(set, event);
    return stays;
}

/* The same, with short ways for a bare begin or end that is not tracked. */
ALWAYS_INLINE bool sift_event(BeginSet *set, Slot *event) {
    if (PREFERS_SIZE)
        return sift_any_event(set, event);
    if (!set->keeps_marks && slot_size(event) == 1 && is_held(event) &&
        !set_tracks(set, event->start)) {
        event->head &= ~slot_make_flags(SLOT_FLAG_HELD);
        return true;
    }
    if (!set->keeps_marks && slot_size(event) == 2 && !is_held(event) &&
        event[1].head == restore_begin_cell(1) && !set_tracks(set, event[1].start)) {
        slot_set_size(event, 1);
        return true;
    }
    return sift_any_event(set, event);
}

typedef bool (*SiftFn)(BeginSet *set, Slot *event);

enum {
    SIFTED_KINDS = 1 << TIMELINE_KIND_ASYNC_BEGIN | 1 << TIMELINE_KIND_ASYNC_INSTANT |
                   1 << TIMELINE_KIND_ASYNC_END | 1 << TIMELINE_KIND_FRAME |
                   1 << SLOT_KIND_SAMPLED_BLOCK | 1 << SLOT_KIND_SAMPLED_FREE
};

ALWAYS_INLINE bool has_sifted_kind(const Slot *event) {
    return SIFTED_KINDS >> slot_kind(event) & 1;
}

/* Offers `sift` the events of those kinds, and closes up the gaps that it leaves. */
ALWAYS_INLINE size_t sift_slots(BeginSet *set, Slot *slots, size_t count, SiftFn sift) {
    Slot *kept = slots, *end = slots + count;
    for (Slot *event = slots, *next; event != end; event = next) {
        size_t size;
        if (has_sifted_kind(event)) {
            next = event + slot_size(event);
            if (!sift(set, event))
                continue;
            size = slot_size(event);
        } else {
            /* Slot by slot: stepping by each event's size would wait on every load. */
            for (next = event + 1; next != end && !(slot_is_head(next) && has_sifted_kind(next));)
                next++;
            size = (size_t)(next - event);
        }
        if (kept != event && size == 1)
            *kept = *event;
        else if (kept != event)
            memmove(kept, event, size * sizeof(Slot));
        kept += size;
    }
    return (size_t)(kept - slots);
}

size_t begin_set_sift(BeginSet *set, Slot *slots, size_t count) {
    return count == 0 ? 0 : sift_slots(set, slots, count, sift_event);
}

/* A begin that is neither open nor met in an end has outlived its end, which another thread handed
 * over first. It would seem open. A frame's mark would seem to last until some later one. */
static bool has_outlived_its_end(const BeginSet *set, const KnownBegin *entry) {
    return entry->met == MET_ITSELF && entry->stamp < set->complete.from;
}

static bool sift_outliving(BeginSet *set, Slot *event) {
    if (!is_begin(event) || !has_outlived_its_end(set, entry_of(set, event)))
        return true;
    /* A mark stays, since it also ends the frame before. */
    if (slot_kind(event) == TIMELINE_KIND_FRAME)
        event->head |= slot_make_flags(SLOT_FLAG_BEGINS_NO_FRAME);
    else
        note_removed(set, event);
    return slot_kind(event) == TIMELINE_KIND_FRAME;
}

ALWAYS_INLINE void sift_runs(BeginSet *set, TimelineTrace *trace, SiftFn sift) {
    for (size_t i = 0; i < trace->runs.count; i++) {
        SlotRun *run = &trace->runs.items[i];
        run->count = sift_slots(set, slot_run_writable(run), run->count, sift);
    }
}

/* Where nothing has been overwritten or cleared since, such a begin was only being recorded as the
 * copies were taken. */
static void remove_outliving(BeginSet *set, TimelineTrace *trace, const uint64_t *cleared_at) {
    bool any = false;
    for (size_t i = 0; i < set->room; i++) {
        KnownBegin *entry = &set->entries[i];
        if (!has_outlived_its_end(set, entry))
            continue;
        const TimelineIsolateInfo *info = trace_find_isolate(trace, (uint32_t)entry->owner);
        if (info &&
            (info->overwritten != 0 || entry->stamp < cleared_at[info - trace->isolates.items]))
            any = true;
        else
            entry->met |= MET_AS_COPY;
    }
    if (any)
        sift_runs(set, trace, sift_outliving);
}

bool begin_set_give(const BeginSet *set, TimelineTrace *trace) {
    SlotArray given = {0};
    bool added = true;
    for (size_t at = 0; at < set->restored.count && added;) {
        const Slot *begin = &set->restored.items[at];
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, slot_isolate(begin));
        added = !info || slot_array_add(&given, begin);
        if (info)
            info->kept++;
        at += slot_size(begin);
    }
    for (size_t i = 0; i < set->removed.count; i++) {
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, set->removed.items[i].isolate);
        if (info)
            info->kept--;
    }
    return slot_array_give(&given, trace) && added;
}

void begin_set_clear_output(BeginSet *set) {
    set->restored.count = set->removed.count = 0;
    set->failed = false;
}

void begin_set_keep_only(BeginSet *set, const SlotArray *copies) {
    for (size_t at = 0; at < copies->count && set->count != 0;
         at += slot_size(&copies->items[at])) {
        KnownBegin *entry = entry_of(set, &copies->items[at]);
        if (is_held(&copies->items[at]) && entry->met != 0)
            entry->met |= MET_AS_COPY;
    }
    for (size_t i = 0; i < set->room; i++) {
        while (set->entries[i].met != 0 && !(set->entries[i].met & MET_AS_COPY))
            set_remove(set, &set->entries[i]);
    }
    for (size_t i = 0; i < set->room; i++)
        set->entries[i].met &= ~(uint32_t)MET_AS_COPY;
}

size_t begin_set_next_file(BeginSet *set, const TimelineTrace *trace, size_t most_slots) {
    size_t left = 0;
    set->file++;
    unended_trim(set);
    for (size_t at = 0; at < set->unended.count; at += slot_size(&set->unended.items[at])) {
        const Slot *begin = &set->unended.items[at];
        KnownBegin *entry = entry_of(set, begin);
        if (!trace_find_isolate(trace, slot_isolate(begin))) {
            set_remove(set, entry);
        } else if (set->restored.count < most_slots) {
            entry->file = set->file;
            add_restored(set, begin);
        } else {
            left++;
        }
    }
    return left;
}

void begin_set_free(BeginSet *set) {
    heap_free(set->entries);
    heap_free(set->restored.items);
    heap_free(set->removed.items);
    heap_free(set->unended.items);
    *set = (BeginSet){0};
}

/* What is added was overwritten, and what is removed is as good as overwritten, unless it is from
 * before the last clear. */
static void recount_overwritten(const BeginSet *set, TimelineTrace *trace,
                                const uint64_t *cleared_at) {
    for (size_t i = 0; i < set->removed.count; i++) {
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, set->removed.items[i].isolate);
        if (info && set->removed.items[i].stamp >= cleared_at[info - trace->isolates.items])
            info->overwritten++;
    }
    for (size_t at = 0; at < set->restored.count; at += slot_size(&set->restored.items[at])) {
        const Slot *begin = &set->restored.items[at];
        TimelineIsolateInfo *info = FIND_BY_ID(trace->isolates, slot_isolate(begin));
        if (info && info->overwritten != 0 &&
            slot_stamp(begin) >= cleared_at[info - trace->isolates.items])
            info->overwritten--;
    }
}

bool restore_begins(TimelineTrace *trace, const SlotArray *copies, Interval complete,
                    const uint64_t *cleared_at) {
    BeginSet set = {.complete = complete};
    begin_set_add_copies(&set, copies);
    sift_runs(&set, trace, sift_event);
    remove_outliving(&set, trace, cleared_at);
    recount_overwritten(&set, trace, cleared_at);
    bool restored = !set.failed && begin_set_give(&set, trace);
    begin_set_free(&set);
    return restored;
}
