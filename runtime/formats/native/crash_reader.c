/* Reads a crash file. Events are copied, and checked only in the copy: rings wrap, and the process
 * may still be running. */
#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/numbering.h"
#include "runtime/base/sort.h"
#include "runtime/formats/native/crash_facts.h"
#include "runtime/platform/os.h"
#include "runtime/trace/restore.h"

#include <stdlib.h>

typedef struct CrashReader {
    Reading *reading;
    CrashRegions found;
    RecordIndex staged; /* by thread: the stamp of the first event in its block */
    Slot *end;          /* of the copied events */
    SlotArray open;     /* copies of what was open */
    uint64_t until;     /* events with stamps from here on only tell what was open before */
} CrashReader;

/* The next whole event before `end`, or NULL. */
static const Slot *crash_next_event(const Slot *at, const Slot *end) {
    while (at != end && !(slot_is_head(at) && slot_size(at) <= (size_t)(end - at)))
        at++;
    return at != end ? at : NULL;
}

/* Moves an event down to the end of those that are kept, unless its isolate is gone. Returns what
 * follows it. */
static const Slot *crash_keep(CrashReader *reader, const Slot *event) {
    size_t size = slot_size(event);
    TimelineIsolateInfo *isolate =
        FIND_BY_ID(reader->reading->trace->isolates, slot_isolate(event));
    if (isolate && reader->reading->moment != 0 && slot_stamp(event) >= reader->until) {
        reading_got_memory(reader->reading,
                           restore_copy_from_later(&reader->open, event, reader->until));
    } else if (isolate) {
        bool finished = !(slot_flags(event) & TIMELINE_RECORD_UNFINISHED);
        isolate->kept += finished;
        isolate->used += finished ? size : 0;
        memmove(reader->end, event, size * sizeof(Slot));
        reader->end += size;
    }
    return event + size;
}

static void crash_copy_block(CrashReader *reader, const StoredBlock *block, uint64_t *first_stamp) {
    size_t count = (uint32_t)block->published;
    count = LESSER(count, BLOCK_SLOTS);
    memcpy(reader->end, block->slots, count * sizeof(Slot));
    const Slot *end = reader->end + count, *event = crash_next_event(reader->end, end);
    if (!event)
        return;
    reading_index(reader->reading, &reader->staged, slot_thread(event), first_stamp);
    *first_stamp = slot_stamp(event);
    while (event)
        event = crash_next_event(crash_keep(reader, event), end);
}

/* From this stamp on, a thread's events in rings are copies of those in its block. */
static uint64_t crash_staged_from(const CrashReader *reader, uint32_t thread) {
    const IndexEntry *entry = record_index_find(&reader->staged, thread);
    return entry ? *(const uint64_t *)entry->record : UINT64_MAX;
}

/* The first position that has been neither cleared nor overwritten. */
static uint64_t crash_ring_start(const FoundRing *ring, uint64_t capacity) {
    /* Relaxed: the fence before its second use pairs with the one after the recorder raises it. */
    uint64_t reserved = LOAD_RELAXED(ring->stored->reserved);
    uint64_t first = GREATER(ring->stored->cleared.slots, ring->oldest);
    return GREATER(first, reserved - LESSER(reserved, capacity));
}

/* Slots that were copied to the reader's end. If the file was cut, some are missing at `gap`. */
typedef struct RingCopy {
    const Slot *start, *gap, *end;
    uint64_t offered; /* events, since the last clear */
} RingCopy;

static RingCopy crash_copy_slots(CrashReader *reader, const FoundRing *ring) {
    const StoredRing *stored = ring->stored;
    size_t present = ring->present;
    uint32_t owner = stored->isolate;
    uint64_t capacity = GREATER(stored->capacity, 1);
    RingTotals totals = stored->totals[stored->current & 1];
    uint64_t from = crash_ring_start(ring, capacity);
    from = LESSER(from, totals.slots);
    from = GREATER(from, totals.slots - LESSER(totals.slots, capacity));
    uint64_t first = from % capacity, count = totals.slots - from;
    uint64_t before_wrap = LESSER(count, capacity - first);
    size_t older = first < present ? (size_t)LESSER(before_wrap, present - first) : 0;
    size_t newer = (size_t)LESSER(count - before_wrap, present);
    memcpy(reader->end, ring->slots + LESSER(first, present), older * sizeof(Slot));
    memcpy(reader->end + older, ring->slots, newer * sizeof(Slot));
    FENCE_ACQUIRE();
    /* A live process may have overwritten some meanwhile, or given the region back. */
    bool is_gone =
        stored->isolate != owner || ((const RegionHeader *)stored)[-1].type != REGION_RING;
    uint64_t overtaken = is_gone ? UINT64_MAX : crash_ring_start(ring, capacity);
    overtaken = LESSER(overtaken - LESSER(overtaken, from), older + newer);
    const Slot *end = reader->end + older + newer;
    return (RingCopy){reader->end + overtaken, older < before_wrap ? reader->end + older : end, end,
                      totals.events - LESSER(stored->cleared.events, totals.events)};
}

/* Steps past the copy's next whole event, and returns it; NULL at the end. */
static const Slot *ring_copy_next(RingCopy *copy) {
    const Slot *event = crash_next_event(copy->start, copy->end);
    if (event && event < copy->gap && event + slot_size(event) > copy->gap)
        event = crash_next_event(copy->gap, copy->end);
    copy->start = event ? event + slot_size(event) : copy->end;
    return event;
}

static void crash_copy_ring(CrashReader *reader, const FoundRing *ring) {
    TimelineIsolateInfo *isolate =
        FIND_BY_ID(reader->reading->trace->isolates, ring->stored->isolate);
    if (!isolate)
        return;
    RingCopy copy = crash_copy_slots(reader, ring);
    uint64_t found = 0, staged_from = UINT64_MAX;
    uint32_t thread = 0;
    for (const Slot *event; (event = ring_copy_next(&copy)); found++) {
        if (slot_thread(event) != thread) {
            thread = slot_thread(event);
            staged_from = crash_staged_from(reader, thread);
        }
        if (slot_stamp(event) < staged_from || slot_stamp(event) >= reader->until)
            crash_keep(reader, event);
    }
    isolate->overwritten += copy.offered - LESSER(found, copy.offered);
    isolate->capacity += ring->full_capacity;
}

/* ---- What was waiting in a queue ---- */

/* No two finished events have the same thread and stamp. A queue also has the spans that isolates
 * had open as they shut down. */
typedef struct QueuedEvent {
    uint64_t stamp;
    uint32_t thread;
    bool is_open, is_copy;
    const Slot *slots;
} QueuedEvent;

typedef ARRAY_OF(QueuedEvent) QueuedEvents;

static int compare_queued(const void *first, const void *second) {
    const QueuedEvent *one = first, *other = second;
    ORDER_BY(one->is_open, other->is_open);
    ORDER_BY(one->thread, other->thread);
    return COMPARE(one->stamp, other->stamp);
}

static QueuedEvent queued_event(const Slot *event) {
    bool is_open = (slot_flags(event) & TIMELINE_RECORD_UNFINISHED) != 0;
    return (QueuedEvent){slot_stamp(event), slot_thread(event), is_open, false, event};
}

static bool crash_list_queued(CrashReader *reader, QueuedEvents *queued) {
    for (size_t i = 0; i < reader->found.rings.count; i++) {
        const FoundRing *ring = &reader->found.rings.items[i];
        if (ring->queue_of == 0)
            continue;
        RingCopy copy = crash_copy_slots(reader, ring);
        reader->end += copy.end - reader->end;
        for (const Slot *event; (event = ring_copy_next(&copy));) {
            if (!ARRAY_PUSH(*queued, queued_event(event)))
                return false;
        }
    }
    sort_items(queued->items, queued->count, sizeof *queued->items, compare_queued);
    size_t count = 0;
    for (size_t i = 0; i < queued->count; i++) {
        if (count == 0 || compare_queued(&queued->items[count - 1], &queued->items[i]) != 0)
            queued->items[count++] = queued->items[i];
    }
    queued->count = count;
    return true;
}

/* An isolate that was released has left no record, and its name is only in the recording. */
static bool crash_list_released_isolates(TimelineTrace *trace, const QueuedEvents *queued) {
    size_t known = trace->isolates.count;
    Numbering released = {0};
    bool listed = true;
    for (size_t i = 0; listed && i < queued->count; i++) {
        TimelineIsolateInfo info = {.id = slot_isolate(queued->items[i].slots)};
        if (info.id == 0 || ids_find(trace->isolates.items, known, sizeof info, info.id))
            continue;
        uint32_t number = numbering_add(&released, 0, info.id);
        listed = number != NO_NUMBER &&
                 (known + number < trace->isolates.count || ARRAY_PUSH(trace->isolates, info));
    }
    heap_free(released.keys);
    SORT_BY_ID(trace->isolates);
    return listed;
}

/* Gives the trace, as its first run, the queued events that are not among the `kept`. */
static bool crash_add_queued(CrashReader *reader, const Slot *kept) {
    TimelineTrace *trace = reader->reading->trace;
    const Slot *kept_end = reader->end;
    QueuedEvents queued = {0};
    SlotArray missing = {0};
    bool added = crash_list_queued(reader, &queued) && crash_list_released_isolates(trace, &queued);
    for (; added && queued.count != 0 && kept != kept_end; kept += slot_size(kept)) {
        QueuedEvent key = queued_event(kept);
        QueuedEvent *same = bsearch(&key, queued.items, queued.count, sizeof key, compare_queued);
        if (same)
            same->is_copy = true;
    }
    for (size_t i = 0; added && i < queued.count; i++) {
        const Slot *event = queued.items[i].slots;
        TimelineIsolateInfo *isolate = FIND_BY_ID(trace->isolates, slot_isolate(event));
        if (queued.items[i].is_open)
            added = slot_array_add(&reader->open, event);
        if (!isolate || queued.items[i].is_copy || queued.items[i].is_open)
            continue;
        added = slot_array_add(&missing, event);
        if (slot_flags(event) & TIMELINE_RECORD_UNFINISHED)
            continue;
        isolate->kept++;
        const IndexEntry *stored = record_index_find(&reader->found.isolates, isolate->id);
        if (stored && slot_stamp(event) >= ((const StoredIsolate *)stored->record)->cleared_until)
            isolate->overwritten -= isolate->overwritten != 0;
    }
    heap_free(queued.items);
    return slot_array_give(&missing, trace) && added;
}

/* ---- What was open ---- */

/* False if out of memory. */
static bool crash_copy_span(CrashReader *reader, const StoredSpan *span, SlotArray *copies) {
    Slot event[1 + SLOT_MAX_EXTRA];
    if (!crash_regions_copy_span(&reader->found, span, event))
        return true;
    const LiveMeter *live = FIND_BY_ID(reader->reading->meters, slot_thread(event));
    if (live && slot_kind(event) == TIMELINE_KIND_SPAN && !slot_is_asleep(event))
        meter_describe_open_span(&live->meter, &live->now, reader->until, event);
    return (slot_kind(event) != TIMELINE_KIND_SPAN && slot_stamp(event) >= reader->until) ||
           slot_array_add(copies, event);
}

static bool crash_restore_open_operations(CrashReader *reader) {
    const CrashRegions *found = &reader->found;
    SlotArray *copies = &reader->open;
    bool copied = true;
    for (size_t i = 0; copied && i < found->spans.count; i++)
        copied = crash_copy_span(reader, found->spans.items[i].record, copies);
    TimelineTrace *trace = reader->reading->trace;
    uint64_t *cleared_at = heap_allocate_zeroed(trace->isolates.count + 1, sizeof *cleared_at);
    for (size_t i = 0; cleared_at && i < found->isolates.count; i++) {
        const StoredIsolate *stored = found->isolates.items[i].record;
        const TimelineIsolateInfo *info = trace_find_isolate(trace, stored->id);
        if (info) {
            cleared_at[info - trace->isolates.items] = stored->cleared_until;
            trace->losses.open_operations += stored->unheld;
        }
    }
    copied = copied && cleared_at && restore_spans(trace, copies, reader->until) &&
             restore_begins(trace, copies, (Interval){INT64_MAX, INT64_MAX}, cleared_at);
    heap_free(cleared_at);
    return copied;
}

/* ---- The whole ---- */

static bool crash_copy_events(CrashReader *reader, uint64_t *first_stamps) {
    const CrashRegions *found = &reader->found;
    const Slot *from_blocks = reader->end;
    for (size_t i = 0; i < found->blocks.count; i++)
        crash_copy_block(reader, found->blocks.items[i].record, &first_stamps[i]);
    record_index_sort(&reader->staged);
    const Slot *from_rings = reader->end;
    for (size_t i = 0; i < found->rings.count; i++) {
        if (found->rings.items[i].queue_of == 0)
            crash_copy_ring(reader, &found->rings.items[i]);
    }
    SlotRun rings = {.slots = from_rings, .count = (size_t)(reader->end - from_rings)};
    SlotRun blocks = {.slots = from_blocks, .count = (size_t)(from_rings - from_blocks)};
    /* Oldest first, as in a snapshot. */
    return crash_add_queued(reader, from_blocks) &&
           ARRAY_PUSH(reader->reading->trace->runs, rings) &&
           ARRAY_PUSH(reader->reading->trace->runs, blocks);
}

static bool crash_gather(CrashReader *reader) {
    size_t size = os_page_round(reader->found.event_bytes + 1);
    reader->end = os_pages_map(size);
    if (!reader->end) {
        error_out_of_memory();
        return false;
    }
    if (!trace_adopt(reader->reading->trace, (TraceMemory){reader->end, size, true}))
        return false;
    uint64_t *first_stamps = heap_allocate_zeroed(reader->found.blocks.count, sizeof *first_stamps);
    bool copied = first_stamps && crash_copy_events(reader, first_stamps);
    heap_free(first_stamps);
    return copied && crash_restore_open_operations(reader) && crash_add_facts(&reader->found);
}

void read_crash_regions(Reading *reading) {
    CrashReader reader = {.reading = reading, .until = reading->moment ? reading->moment : NO_END};
    crash_regions_find(&reader.found, reading);
    if (reading->status == TIMELINE_OK)
        reading_got_memory(reading, crash_gather(&reader));
    crash_regions_free(&reader.found);
    heap_free(reader.staged.items);
    heap_free(reader.open.items);
}
