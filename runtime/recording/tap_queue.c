#include "runtime/recording/tap_queue.h"

#include "runtime/recording/handover.h"

Tap all_taps[MAX_TAPS];

/* Relaxed: it only says which taps are worth locking. */
static Word attached_taps;

void tap_attach(Tap *tap, uint32_t isolate) {
    lock_acquire(&tap->lock);
    tap->isolate = isolate;
    lock_release(&tap->lock);
    STORE_RELAXED(attached_taps,
                  isolate != 0 ? attached_taps | tap_bit(tap) : attached_taps & ~tap_bit(tap));
    bell_ring(&tap->for_writers);
}

/* Takes the lowest tap out of a set. */
static Tap *taps_pop(uint64_t *set) {
    Tap *tap = &all_taps[__builtin_ctzll(*set)];
    *set &= *set - 1;
    return tap;
}

/* NULL if the table is full, or the isolate is gone. */
static TimelineIsolateInfo *tap_counts_for(TapHalf *half, uint32_t id) {
    size_t at = id % TAP_INDEX_SIZE;
    for (; half->index[at] != 0; at = (at + 1) % TAP_INDEX_SIZE) {
        if (half->isolates[half->index[at] - 1].id == id)
            return &half->isolates[half->index[at] - 1];
    }
    TimelineIsolate *isolate =
        half->isolate_count < TAP_ISOLATES ? isolate_find_and_lock(id) : NULL;
    if (!isolate)
        return NULL;
    TimelineIsolateInfo *info = &half->isolates[half->isolate_count++];
    *info = isolate_info(isolate);
    lock_release(&isolate->lock);
    half->index[at] = (uint16_t)half->isolate_count;
    return info;
}

static void tap_count_drops(Tap *tap, uint32_t isolate, uint64_t events) {
    TimelineIsolateInfo *counts = tap_counts_for(tap->filling, isolate);
    /* With no room to name the isolate, the sum at least stays right. */
    if (!counts && tap->filling->isolate_count == TAP_ISOLATES)
        counts = &tap->filling->isolates[0];
    if (counts)
        counts->dropped += events;
}

/* False if there is no room. */
static bool tap_append(Tap *tap, Batch batch) {
    TapHalf *half = tap->filling;
    TimelineIsolateInfo *counts = tap_counts_for(half, slot_isolate(batch.slots));
    if (!counts || batch.count > tap->capacity - half->used)
        return !counts && half->isolate_count < TAP_ISOLATES;
    memcpy(half->slots + half->used, batch.slots, batch.count * sizeof(Slot));
    half->used += batch.count;
    counts->kept += batch.events;
    thread_range_add(&half->threads, slot_thread(batch.slots));
    return true;
}

/* What to do with events that a tap has no room for. */
typedef enum TapShortage {
    SHORTAGE_BY_POLICY,
    SHORTAGE_LEAVE
} TapShortage;

/* Under the writer's lock. False if some events are left in the block for want of room. */
static bool tap_feed(Tap *tap, Writer *writer, size_t end, TapShortage shortage) {
    uint16_t *fed = &writer->tapped[tap - all_taps];
    if (*fed >= end || (writer->finished_taps & tap_bit(tap)))
        return true;
    const Slot *slots = writer->block->slots;
    lock_acquire(&tap->lock);
    bool full = false;
    while (*fed < end) {
        Batch batch = batch_of_one_isolate(slots + *fed, slots + end);
        uint32_t isolate = slot_isolate(batch.slots);
        Batch wanted = {NULL, 0, 0};
        if (selector_matches(tap->isolate, isolate))
            wanted = batch_until(batch, isolate_closed_at(isolate));
        if (wanted.count != 0 && !tap_append(tap, wanted)) {
            full = true;
            if (shortage == SHORTAGE_LEAVE ||
                (tap->policy == TAP_WAIT_WHEN_FULL && !this_thread.blocks_taps))
                break;
            tap_count_drops(tap, isolate, wanted.events);
        }
        *fed = (uint16_t)(*fed + batch.count);
    }
    bool tell_reader = tap->isolate != 0 && !tap->worth_taking &&
                       (full || tap->filling->used >= tap->capacity / 4);
    tap->worth_taking |= tell_reader;
    tap->awaited |= *fed < end;
    lock_release(&tap->lock);
    if (tell_reader)
        bell_ring(&tap->for_reader);
    return *fed >= end;
}

size_t taps_feed_and_lock(Writer *writer) {
    for (;;) {
        lock_acquire(&writer->lock);
        size_t end = writer->active ? block_published(writer->block) : 0;
        Tap *full = NULL;
        uint32_t heard = 0;
        for (uint64_t set = LOAD_RELAXED(attached_taps); set != 0 && !full;) {
            Tap *tap = taps_pop(&set);
            heard = bell_listen(&tap->for_writers);
            full = tap_feed(tap, writer, end, SHORTAGE_BY_POLICY) ? NULL : tap;
        }
        if (!full)
            return end;
        lock_release(&writer->lock);
        bell_wait(&full->for_writers, heard, BELL_FOREVER);
    }
}

void taps_flush(void) {
    if (LOAD_RELAXED(attached_taps) == 0)
        return;
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        taps_feed_and_lock(writer);
        lock_release(&writer->lock);
    }
    taps_note_drops();
}

void tap_feed_staged(Tap *tap) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        if (writer->active)
            tap_feed(tap, writer, block_published(writer->block), SHORTAGE_LEAVE);
        lock_release(&writer->lock);
    }
}

void taps_note_drops(void) {
    if (!isolates_have_new_drops())
        return;
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));) {
        /* A count that isolate_count_drops raises; the flag above has ordered it. */
        uint64_t drops = EXCHANGE_ACQ_REL(isolate->untapped_drops, 0);
        uint32_t id = LOAD_RELAXED(isolate->id);
        for (uint64_t set = drops != 0 ? LOAD_RELAXED(attached_taps) : 0; set != 0;) {
            Tap *tap = taps_pop(&set);
            lock_acquire(&tap->lock);
            if (selector_matches(tap->isolate, id))
                tap_count_drops(tap, id, drops);
            lock_release(&tap->lock);
        }
    }
}

ThreadRange taps_thread_range(void) {
    ThreadRange range = {0, 0};
    for (Tap *tap = all_taps; tap != all_taps + MAX_TAPS; tap++) {
        lock_acquire(&tap->lock);
        for (int half = 0; half < 2 && tap->filling && !tap->inherited; half++) {
            ThreadRange threads = (half != 0 ? tap->taken : tap->filling)->threads;
            thread_range_add(&range, threads.lowest);
            thread_range_add(&range, threads.highest);
        }
        lock_release(&tap->lock);
    }
    return range;
}

void taps_after_fork(void) {
    attached_taps = 0;
    for (Tap *tap = all_taps; tap != all_taps + MAX_TAPS; tap++) {
        tap->lock = (Lock){{0}};
        tap->isolate = 0;
        tap->inherited = tap->in_use;
    }
}
