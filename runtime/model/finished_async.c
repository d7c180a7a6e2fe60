/* Events are matched in batches that fit the cache, from the segments in order of time. What an end
 * matches depends only on earlier events. So an operation is settled once it has ended before all
 * that is still unread, as is an event that has lost its begin. The rest goes on into the next. */
#include "runtime/model/finished_async.h"

#include "runtime/base/pacer.h"
#include "runtime/base/sort.h"
#include "runtime/model/layout.h"
#include "runtime/trace/packing.h"

enum {
    ASYNC_BATCH_SLOTS = 4096
};

_Static_assert(2 * (1 + SLOT_MAX_EXTRA) <= PACKED_RUN_SLOTS, "a run has room for an operation");

typedef struct AsyncBatch {
    ARRAY_OF(Slot) slots;
    ARRAY_OF(uint32_t) orders; /* by slot: an event's place among the trace's, which breaks ties */
} AsyncBatch;

typedef struct AsyncPacker {
    FinishedAsync *finished;
    Layout *layout;
    AsyncBatch batch, unsettled;
    bool has_orphans; /* among the settled events */
    size_t run_slots;
    Slot run[PACKED_RUN_SLOTS];
    uint8_t packed[PACKED_RUN_MAX_BYTES];
    SegmentCursor cursor;
} AsyncPacker;

ALWAYS_INLINE size_t copy_event(Slot *to, const Slot *event) {
    size_t size = slot_size(event);
    *to = *event;
    if (UNLIKELY(size != 1))
        memcpy(to + 1, event + 1, (size - 1) * sizeof(Slot));
    return size;
}

/* ---- Batches ---- */

static bool batch_reserve(AsyncBatch *batch, size_t slots) {
    batch->orders.count = batch->slots.count;
    return ARRAY_RESERVE(batch->slots, slots) && ARRAY_RESERVE(batch->orders, slots);
}

ALWAYS_INLINE void batch_add(AsyncBatch *batch, const Slot *event, uint32_t order) {
    batch->orders.items[batch->slots.count] = order;
    batch->slots.count += copy_event(&batch->slots.items[batch->slots.count], event);
}

static bool batch_read(AsyncPacker *packer, const AsyncSegment *source) {
    const Segment *segment = &packer->layout->segments.items[source->index];
    if (!batch_reserve(&packer->batch, segment->count))
        return false;
    segment_cursor_enter(&packer->cursor, segment);
    uint32_t order = source->async_before;
    /* Listing them first needs no branch on their kinds, which may come in any order. */
    const Slot *events[PACKED_RUN_SLOTS];
    size_t count = 0;
    for (const Slot *slot, *at = packer->cursor.at;
         (slot = slots_next_event(&at, packer->cursor.end));) {
        events[count] = slot;
        count +=
            LIKELY(slot_flags(slot) == 0) ? event_is_of(slot, ASYNC_KINDS) : event_is_async(slot);
    }
    for (size_t i = 0; i < count; i++)
        batch_add(&packer->batch, events[i], order++);
    return pacer_step(0);
}

/* Makes the layout's table that of the batch. Only if it `lasts` does it outlive the batch. */
static bool batch_list(const AsyncBatch *batch, Layout *layout, bool lasts) {
    layout->async.count = 0;
    if (!ARRAY_RESERVE(layout->async, batch->slots.count))
        return false;
    for (size_t at = 0; at != batch->slots.count; at += slot_size(&batch->slots.items[at])) {
        const Slot *slot = &batch->slots.items[at];
        if (lasts && !(slot = event_copies_add(&layout->copies, slot)))
            return false;
        layout_add_async(layout, slot, 0, batch->orders.items[at]);
    }
    return true;
}

/* ---- Packing ---- */

static bool end_packed_run(AsyncPacker *packer) {
    if (packer->run_slots == 0)
        return true;
    Packing packing;
    slots_pack(packer->run, packer->run_slots, packer->packed, &packing);
    packer->run_slots = 0;
    size_t size = packing.run.packed_bytes;
    uint8_t *bytes = ARRAY_RESERVE(packer->finished->runs, 1)
                         ? heap_allocate_zeroed(size + PACKED_RUN_SLACK, 1)
                         : NULL;
    if (!bytes)
        return false;
    packing.run.packed = memcpy(bytes, packer->packed, size);
    packer->finished->runs.items[packer->finished->runs.count++] = packing.run;
    return true;
}

static bool pack_operation(AsyncPacker *packer, const Slot *begin, const Slot *end) {
    if (packer->run_slots + slot_size(begin) + slot_size(end) > PACKED_RUN_SLOTS &&
        !end_packed_run(packer))
        return false;
    packer->run_slots += copy_event(&packer->run[packer->run_slots], begin);
    packer->run_slots += copy_event(&packer->run[packer->run_slots], end);
    return true;
}

/* Leaves in the batch only what may yet match an event from `unread` on. */
static bool settle_batch(AsyncPacker *packer, uint64_t unread) {
    Layout *layout = packer->layout;
    FinishedAsync *finished = packer->finished;
    AsyncBatch *batch = &packer->batch, *unsettled = &packer->unsettled;
    unsettled->slots.count = 0;
    if (!batch_list(batch, layout, false) || !pairs_match_async(layout) ||
        !batch_reserve(unsettled, batch->slots.count))
        return false;
    const AsyncEvent *events = layout->async.items;
    for (uint32_t i = 0; i < layout->async.count; i++) {
        const AsyncEvent *event = &events[i];
        uint32_t end = event->begin != NO_INDEX ? events[event->begin].end : i;
        if (end == NO_INDEX || events[end].time >= unread) {
            batch_add(unsettled, event->slot,
                      batch->orders.items[event->slot - batch->slots.items]);
        } else if (event->begin == NO_INDEX) {
            packer->has_orphans = true;
        } else if (!event->is_hidden) {
            finished->events++;
            finished->first = LESSER(finished->first, event->time);
            finished->last = GREATER(finished->last, event->time);
            if (event->begin == i && !pack_operation(packer, event->slot, events[end].slot))
                return false;
        }
    }
    AsyncBatch settled = *batch;
    *batch = *unsettled;
    *unsettled = settled;
    return true;
}

static int compare_async_segments(const void *left, const void *right) {
    const AsyncSegment *a = left, *b = right;
    ORDER_BY(a->earliest, b->earliest);
    return COMPARE(a->index, b->index);
}

/* A batch is at least twice what the last one left, so many open operations cost linear time. */
static bool pack_in_batches(AsyncPacker *packer) {
    const AsyncSegment *sources = packer->finished->sources.items;
    size_t count = packer->finished->sources.count, full = ASYNC_BATCH_SLOTS;
    for (size_t next = 0; next != count;) {
        if (!batch_read(packer, &sources[next++]))
            return false;
        if (next != count && packer->batch.slots.count < full)
            continue;
        if (!settle_batch(packer, next != count ? sources[next].earliest : NO_END))
            return false;
        full = ASYNC_BATCH_SLOTS + 2 * packer->batch.slots.count;
    }
    packer->layout->has_orphans = packer->has_orphans;
    return end_packed_run(packer) && batch_list(&packer->batch, packer->layout, true);
}

bool finished_async_fill(FinishedAsync *finished, Layout *layout) {
    finished->first = UINT64_MAX;
    if (finished->sources.count == 0)
        return true;
    AsyncPacker *packer = heap_allocate_zeroed(1, sizeof *packer);
    if (!packer)
        return false;
    packer->finished = finished;
    packer->layout = layout;
    packer->cursor.segments = &layout->segments;
    sort_items(finished->sources.items, finished->sources.count, sizeof(AsyncSegment),
               compare_async_segments);
    bool ok = pack_in_batches(packer);
    heap_free(packer->batch.slots.items);
    heap_free(packer->batch.orders.items);
    heap_free(packer->unsettled.slots.items);
    heap_free(packer->unsettled.orders.items);
    heap_free(packer);
    return ok;
}

COLD void finished_async_free(FinishedAsync *finished) {
    for (size_t i = 0; i < finished->runs.count; i++)
        heap_free((void *)finished->runs.items[i].packed);
    heap_free(finished->runs.items);
    heap_free(finished->sources.items);
}
