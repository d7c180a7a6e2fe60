#include "runtime/recorder/writer/handover.h"

#include "runtime/recorder/isolates/drops.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/writer/span_stack.h"

enum {
    RECENT_ISOLATES = 32
};

/* The batches of one block, with those of each isolate chained, so that a thread which alternates
 * between isolates still takes each one's lock once. A link is an index plus one. */
typedef struct BatchChains {
    uint16_t starts[BLOCK_SLOTS + 1], events[BLOCK_SLOTS], next[BLOCK_SLOTS];
    bool follows[BLOCK_SLOTS];
    size_t count;
} BatchChains;

ALWAYS_INLINE Batch batch_of_one_isolate(const Slot *slots, const Slot *end) {
    uint32_t isolate = slot_isolate(slots);
    size_t extra_slots = 0;
    const Slot *at = slots;
    /* Slot by slot: stepping by each event's size would wait on every load. */
    for (; at != end; at++) {
        if (!slot_is_head(at))
            extra_slots++;
        else if (UNLIKELY(slot_isolate(at) != isolate))
            break;
    }
    return (Batch){slots, (size_t)(at - slots), (size_t)(at - slots) - extra_slots};
}

Batch block_batch(const Writer *writer, size_t from, size_t end) {
    const Slot *slots = writer->block->slots;
    if (from == 0) {
        uint64_t published = LOAD_ACQUIRE(writer->block->published); /* pairs with block_publish */
        if (end == (uint32_t)published && LOAD_RELAXED(writer->isolate_changed_at) == 0)
            return (Batch){slots, end, (size_t)(published >> 32)};
    }
    return batch_of_one_isolate(slots + from, slots + end);
}

Batch batch_until(Batch batch, uint64_t stamp) {
    if (LIKELY(stamp == STILL_RUNNING))
        return batch;
    Batch early = {batch.slots, 0, 0};
    for (; early.count < batch.count && slot_stamp(early.slots + early.count) <= stamp;
         early.events++)
        early.count += slot_size(early.slots + early.count);
    return early;
}

static uint64_t batch_last_stamp(Batch batch) {
    const Slot *last = batch.slots + batch.count - 1;
    while (!slot_is_head(last))
        last--;
    return slot_stamp(last);
}

Interval batch_stamps(Batch batch) {
    return (Interval){slot_stamp(batch.slots), batch_last_stamp(batch) + 1};
}

static size_t ring_index_for(const TimelineIsolate *isolate, const Slot *event) {
    return isolate->streams[slot_stream(event)].ring_;
}

static void deliver_to_ring(const Writer *writer, TimelineIsolate *isolate, size_t ring,
                            Batch batch) {
    if (batch.count == 0 ||
        ring_append(&isolate->rings[ring], isolate->id, batch, writer->checkpoint))
        return;
    drops_note(isolate->id, ring != 0 ? slot_stream(batch.slots) : EVERY_STREAM,
               batch_stamps(batch));
    ADD_RELAXED(isolate->record->stored.dropped, batch.events); /* queues did get them */
    METRICS_HOOK(count_loss(isolate->id, LOSS_OF_EVENTS, batch.events));
}

static void deliver_to_rings(const Writer *writer, TimelineIsolate *isolate, Batch batch) {
    if (isolate->ring_count == 1) {
        deliver_to_ring(writer, isolate, 0, batch);
        return;
    }
    for (const Slot *at = batch.slots, *end = at + batch.count; at != end;) {
        size_t ring = ring_index_for(isolate, at);
        Batch part = {at, 0, 0};
        for (; at != end && (!slot_is_head(at) || ring_index_for(isolate, at) == ring); at++)
            part.events += slot_is_head(at);
        part.count = (size_t)(at - part.slots);
        deliver_to_ring(writer, isolate, ring, part);
    }
}

/* Of what came after a shutdown, the spans that were open at it stay, as they then were. */
static void deliver_batch(const Writer *writer, TimelineIsolate *isolate, Batch batch) {
    uint64_t closed_at = LOAD_RELAXED(isolate->closed_at);
    Batch early = LIKELY(closed_at == STILL_RUNNING) ? batch : batch_until(batch, closed_at);
    deliver_to_rings(writer, isolate, early);
    for (size_t at = early.count; at < batch.count; at += slot_size(batch.slots + at)) {
        const Slot *event = batch.slots + at;
        if (!event_was_open_at(event, closed_at))
            continue;
        Slot copy[1 + SLOT_MAX_EXTRA];
        memcpy(copy, event, slot_size(event) * sizeof(Slot));
        event_mark_unfinished(copy);
        deliver_to_ring(writer, isolate, ring_index_for(isolate, event),
                        (Batch){copy, slot_size(event), 0});
    }
}

static void chain_batches(const Writer *writer, size_t used, BatchChains *chains) {
    const Slot *slots = writer->block->slots;
    uint16_t latest[RECENT_ISOLATES] = {0};
    size_t count = 0;
    for (size_t at = 0; at != used; count++) {
        Batch batch =
            at == 0 ? block_batch(writer, 0, used) : batch_of_one_isolate(slots + at, slots + used);
        uint32_t isolate = slot_isolate(batch.slots);
        size_t recent = isolate % RECENT_ISOLATES;
        uint16_t before = latest[recent];
        chains->starts[count] = (uint16_t)at;
        chains->events[count] = (uint16_t)batch.events;
        chains->next[count] = 0;
        chains->follows[count] =
            before != 0 && slot_isolate(slots + chains->starts[before - 1]) == isolate;
        latest[recent] = (uint16_t)(count + 1);
        if (chains->follows[count])
            chains->next[before - 1] = latest[recent];
        at += batch.count;
    }
    chains->starts[count] = (uint16_t)used;
    chains->count = count;
}

static Batch chained_batch(const Slot *slots, const BatchChains *chains, size_t index) {
    size_t start = chains->starts[index];
    return (Batch){slots + start, chains->starts[index + 1] - start, chains->events[index]};
}

/* Joins a chain's batches in `scratch`, unless there is just one. */
static Batch join_chain(const Slot *slots, const BatchChains *chains, size_t first, Slot *scratch) {
    if (chains->next[first] == 0)
        return chained_batch(slots, chains, first);
    Batch joined = {scratch, 0, 0};
    for (size_t link = first + 1; link != 0; link = chains->next[link - 1]) {
        Batch batch = chained_batch(slots, chains, link - 1);
        for (size_t i = 0; i < batch.count; i++) {
            scratch[joined.count++] = batch.slots[i];
            FENCE_COMPILER(); /* most are one slot, which is not worth a call to memcpy */
        }
        joined.events += batch.events;
    }
    return joined;
}

/* Among thousands of isolates, each append would else wait for one cache miss after another. */
static void prefetch_ahead(const Slot *slots, const BatchChains *chains, size_t index) {
    enum {
        AHEAD = 8
    };
    for (size_t stage = 1; stage <= 2 && index + stage * AHEAD < chains->count; stage++)
        isolate_prefetch(slot_isolate(slots + chains->starts[index + stage * AHEAD]), stage == 1);
}

static void find_lowest_watched(Writer *writer) {
    for (; writer->lowest_watched < writer->depth; writer->lowest_watched++) {
        const Span *span = writer->stack[writer->lowest_watched];
        if (span && span_generation(span) == span->watched_generation)
            return;
    }
    writer->lowest_watched = NOT_ON_STACK;
}

/* Once events have left the block, a span with a threshold can no longer find them there. */
static void tell_enclosing_span(const Writer *writer, Batch batch) {
    uint64_t stamp = batch_last_stamp(batch);
    for (size_t i = writer->depth; i-- > writer->lowest_watched;) {
        Span *span = writer->stack[i];
        if (span && span_isolate(span) == slot_isolate(batch.slots) && span_is_open(span) &&
            span->stored.slot.start < stamp) {
            STORE_RELAXED(span->inside_stamp, stamp); /* read by span_has_contents */
            return;
        }
    }
}

static void deliver_block(Writer *writer, size_t used) {
    const Slot *slots = writer->block->slots;
    find_lowest_watched(writer);
    BatchChains chains;
    chain_batches(writer, used, &chains);
    if (used != 0) {
        writer->handed_stamp = batch_last_stamp((Batch){slots, used, 0});
        writer->handed_isolate = slot_isolate(slots + chains.starts[chains.count - 1]);
    }
    for (size_t first = 0; first < chains.count; first++) {
        if (chains.follows[first])
            continue;
        if (!PREFERS_SIZE)
            prefetch_ahead(slots, &chains, first);
        Batch batch = join_chain(slots, &chains, first, writer->scratch);
        if (writer->lowest_watched != NOT_ON_STACK && slot_isolate(batch.slots) != 0)
            tell_enclosing_span(writer, batch);
        TimelineIsolate *isolate = isolate_find_and_lock(slot_isolate(batch.slots));
        if (isolate) {
            deliver_batch(writer, isolate, batch);
            lock_release(&isolate->lock);
        }
    }
}

void writer_hand_over(Writer *writer) {
    deliver_block(writer, queues_fill_and_lock(writer));
    writer->hand_overs++;
    STORE_RELAXED(writer->isolate_changed_at, 0);
    memset(writer->queued, 0, sizeof writer->queued);
    FENCE_RELEASE(); /* pairs with the reads of another process, in process_reader.c */
    STORE_RELAXED(writer->block->published, 0); /* the lock orders it for readers */
    lock_release(&writer->lock);
    stand_in_cue(CUE_HAND_OVER);
}
