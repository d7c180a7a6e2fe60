/* Reads a crash file. Events are copied, and checked only in the copy: rings wrap, and the process
 * may still be running. */
#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/sort.h"
#include "runtime/formats/native/reading.h"
#include "runtime/platform/os.h"
#include "runtime/trace/restore.h"

/* What a block held when it was read. */
typedef struct Staged {
    uint64_t first_stamp;
} Staged;

typedef struct FoundRing {
    const StoredRing *stored;
    const Slot *slots;
    size_t present; /* how many of its slots may be read */
    /* As in StoredRing, for either version. */
    uint64_t serial, full_capacity, oldest;
} FoundRing;

typedef struct CrashReader {
    Reading *reading;
    uint32_t version;
    const StoredFile *file; /* NULL in version 1 */
    ARRAY_OF(FoundRing) rings;
    size_t most_bytes; /* that the copied events can take */
    RecordIndex blocks, spans, spills;
    RecordIndex isolates; /* whole StoredIsolates, which version 1 lacks */
    RecordIndex staged;   /* Stageds, by thread */
    Slot *end;            /* of the copied events */
} CrashReader;

static void crash_note_process(Reading *reading, const StoredProcess *process) {
    reading->trace->process = process->info;
    reading->trace->was_cut |= process->file_size > reading->length;
    reading->trace->streams = process->streams;
    reading->trace->stream_count = LESSER(process->stream_count, TIMELINE_MAX_STREAMS);
}

static void crash_note_isolate(Reading *reading, const StoredIsolate *stored) {
    TimelineIsolateInfo isolate = {.id = stored->id, .dropped = stored->dropped};
    memcpy(isolate.name, stored->name, sizeof isolate.name);
    if (isolate.id != 0)
        reading_got_memory(reading, ARRAY_PUSH(reading->trace->isolates, isolate));
}

static void crash_note_ring(CrashReader *reader, const StoredRing *stored, size_t room) {
    enum {
        GROWTH_SLOTS = 1 << 15 /* what a live process may add before the ring is copied */
    };
    size_t header = reader->version == 1 ? offsetof(StoredRing, serial) : sizeof *stored;
    if (room < header || stored->isolate == 0)
        return;
    FoundRing ring = {.stored = stored,
                      .slots = (const Slot *)((const char *)stored + header),
                      .present = (room - header) / sizeof(Slot),
                      .serial = reader->version == 1 ? reader->rings.count : stored->serial,
                      .full_capacity =
                          reader->version == 1 ? stored->capacity : stored->full_capacity,
                      .oldest = reader->version == 1 ? 0 : stored->oldest};
    uint64_t reached = LESSER(stored->reserved, ring.present);
    ring.present = (size_t)LESSER(ring.present, reached + GROWTH_SLOTS);
    reader->most_bytes += ring.present * sizeof(Slot);
    reading_got_memory(reader->reading, ARRAY_PUSH(reader->rings, ring));
}

static void crash_note_item(CrashReader *reader, uint32_t type, const void *item, size_t room) {
    Reading *reading = reader->reading;
    const ThreadName *thread = item;
    const StoredSpan *span = item;
    const StoredSpill *spill = item;
    if (type == REGION_ISOLATES && reader->version != 1 && room >= sizeof(StoredIsolate))
        reading_index(reading, &reader->isolates, 0, item);
    if (type == REGION_PROCESS)
        crash_note_process(reading, item);
    else if (type == REGION_LABELS)
        reading_add_labels(reading, item, room);
    else if (type == REGION_THREAD_NAMES && thread->id != 0)
        reading_index(reading, &reading->threads, thread->id, item);
    else if (type == REGION_ISOLATES)
        crash_note_isolate(reading, item);
    else if (type == REGION_RING)
        crash_note_ring(reader, item, room);
    else if (type == REGION_BLOCKS)
        reading_index(reading, &reader->blocks, 0, item);
    else if (type == REGION_SPANS && span->generation % 2 != 0)
        reading_index(reading, &reader->spans, 0, item);
    else if (type == REGION_SPILLS)
        reading_index(reading, &reader->spills, spill->id, item);
    else if (type == REGION_FILE)
        reader->file = item;
}

/* The file has `room` bytes of the region's items. */
static void crash_note_region(CrashReader *reader, const RegionHeader *region, size_t room) {
    static const uint16_t item_sizes[] = {[REGION_PROCESS] = offsetof(StoredProcess, unused),
                                          [REGION_LABELS] = sizeof(Label),
                                          [REGION_THREAD_NAMES] = sizeof(ThreadName),
                                          [REGION_ISOLATES] = offsetof(StoredIsolate, left_out),
                                          [REGION_RING] = offsetof(StoredRing, serial),
                                          [REGION_BLOCKS] = sizeof(StoredBlock),
                                          [REGION_SPANS] = sizeof(StoredSpan),
                                          [REGION_SPILLS] = sizeof(StoredSpill),
                                          [REGION_FILE] = sizeof(StoredFile),
                                          [REGION_PERIODS] = sizeof(StoredPeriod)};
    uint32_t type = region->type, stride = region->stride;
    bool single = type == REGION_PROCESS || type == REGION_LABELS || type == REGION_RING ||
                  type == REGION_FILE;
    size_t alignment = type == REGION_THREAD_NAMES ? _Alignof(ThreadName) : sizeof(Word);
    if (type == REGION_UNUSED)
        return;
    if (type >= COUNT_OF(item_sizes) ||
        (!single && (stride < item_sizes[type] || stride % alignment != 0))) {
        reading_refuse(reader->reading, region, "a region has a bad type or stride");
        return;
    }
    reader->most_bytes += type == REGION_BLOCKS ? room : 0;
    for (const char *item = (const char *)(region + 1); room >= item_sizes[type];) {
        crash_note_item(reader, type, item, room);
        if (single || room < stride)
            return;
        item += stride;
        room -= stride;
    }
}

/* Those of the file, or of one arena. */
static void crash_note_regions(CrashReader *reader, size_t at, size_t end, bool in_arena) {
    Reading *reading = reader->reading;
    while (at < end && reading->status == TIMELINE_OK) {
        size_t room = end - at;
        reading->trace->was_cut |= room < sizeof(RegionHeader);
        if (room < sizeof(RegionHeader))
            return;
        const RegionHeader *region = (const void *)(reading->bytes + at);
        if (at == 0 && !reading_accepts_version(reading, region->version, CRASH_VERSION))
            return;
        reader->version = at == 0 ? region->version : reader->version;
        uint64_t size = region->size;
        if (region->magic[0] == 0 || size == 0)
            return;
        if (memcmp(region->magic, CRASH_MAGIC, sizeof region->magic) != 0 ||
            size < sizeof *region || size % 8 != 0) {
            reading_refuse(reading, region, "no region starts there");
            return;
        }
        reading->trace->was_cut |= size > room;
        room = (size_t)LESSER(size, room);
        const StoredArena *arena = (const void *)(region + 1);
        size_t header = sizeof *region + sizeof *arena;
        if (region->type != REGION_ARENA || in_arena)
            crash_note_region(reader, region, room - sizeof *region);
        else if (room >= header)
            crash_note_regions(reader, at + header, at + (size_t)LESSER(arena->used, room), true);
        at += room;
        /* What follows is a hole, and to read one from tmpfs takes space. */
        if (!in_arena && reader->file && at >= reader->file->size)
            return;
    }
}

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
    if (isolate) {
        bool finished = !(slot_flags(event) & TIMELINE_RECORD_UNFINISHED);
        isolate->kept += finished;
        isolate->used += finished ? size : 0;
        memmove(reader->end, event, size * sizeof(Slot));
        reader->end += size;
    }
    return event + size;
}

static void crash_copy_block(CrashReader *reader, const StoredBlock *block, Staged *staged) {
    size_t count = (uint32_t)block->published;
    count = LESSER(count, BLOCK_SLOTS);
    memcpy(reader->end, block->slots, count * sizeof(Slot));
    const Slot *end = reader->end + count, *event = crash_next_event(reader->end, end);
    if (!event)
        return;
    reading_index(reader->reading, &reader->staged, slot_thread(event), staged);
    *staged = (Staged){.first_stamp = slot_stamp(event)};
    while (event)
        event = crash_next_event(crash_keep(reader, event), end);
}

static const Staged *crash_staged_by(const CrashReader *reader, uint32_t thread) {
    const IndexEntry *entry = record_index_find(&reader->staged, thread);
    return entry ? entry->record : NULL;
}

/* The first position that has been neither cleared nor overwritten. */
static uint64_t crash_ring_start(const FoundRing *ring, uint64_t capacity) {
    /* Relaxed: the fence before its second use pairs with the one after the recorder raises it. */
    uint64_t reserved = LOAD_RELAXED(ring->stored->reserved);
    uint64_t first = GREATER(ring->stored->cleared.slots, ring->oldest);
    return GREATER(first, reserved - LESSER(reserved, capacity));
}

static void crash_copy_ring(CrashReader *reader, const FoundRing *ring) {
    const StoredRing *stored = ring->stored;
    size_t present = ring->present;
    TimelineIsolateInfo *isolate = FIND_BY_ID(reader->reading->trace->isolates, stored->isolate);
    uint64_t capacity = stored->capacity;
    RingTotals totals = stored->totals[stored->current & 1];
    if (!isolate || capacity == 0)
        return;
    uint64_t from = crash_ring_start(ring, capacity), found = 0;
    from = LESSER(from, totals.slots);
    from = GREATER(from, totals.slots - LESSER(totals.slots, capacity));
    uint64_t first = from % capacity, count = totals.slots - from;
    uint64_t before_wrap = LESSER(count, capacity - first);
    size_t older = first < present ? (size_t)LESSER(before_wrap, present - first) : 0;
    size_t newer = (size_t)LESSER(count - before_wrap, present);
    memcpy(reader->end, ring->slots + LESSER(first, present), older * sizeof(Slot));
    memcpy(reader->end + older, ring->slots, newer * sizeof(Slot));
    FENCE_ACQUIRE();
    /* A live process may have given the region back meanwhile. */
    bool is_gone =
        stored->isolate != isolate->id || ((const RegionHeader *)stored)[-1].type != REGION_RING;
    uint64_t overtaken = is_gone ? UINT64_MAX : crash_ring_start(ring, capacity);
    overtaken = LESSER(overtaken - LESSER(overtaken, from), older + newer);

    const Slot *end = reader->end + older + newer;
    const Slot *gap = older < before_wrap ? reader->end + older : end;
    const Staged *staged = NULL;
    uint32_t thread = 0;
    for (const Slot *at = reader->end + overtaken; (at = crash_next_event(at, end));) {
        if (at < gap && at + slot_size(at) > gap) {
            at = gap;
            continue;
        }
        if (slot_thread(at) != thread) {
            thread = slot_thread(at);
            staged = crash_staged_by(reader, thread);
        }
        found++;
        bool is_copy = staged && slot_stamp(at) >= staged->first_stamp;
        at = is_copy ? at + slot_size(at) : crash_keep(reader, at);
    }
    uint64_t offered = totals.events - LESSER(stored->cleared.events, totals.events);
    isolate->overwritten += offered - LESSER(found, offered);
    isolate->capacity += ring->full_capacity;
}

/* False if out of memory. */
static bool crash_copy_span(CrashReader *reader, const StoredSpan *span, SlotArray *copies) {
    Slot event[1 + SLOT_MAX_EXTRA];
    Slot *head = memcpy(event, &span->slot, sizeof(Slot));
    if (!slot_is_head(head) || slot_size(head) != 1 ||
        (reader->version == 1 && slot_thread(head) == 0) ||
        !trace_find_isolate(reader->reading->trace, slot_isolate(head)))
        return true;
    const Word *cells = span->cells;
    size_t room = SPAN_INLINE_WORDS, words = span->cell_words & ~1U;
    if (span->spill != 0) {
        IndexEntry *entry = record_index_find(&reader->spills, span->spill);
        room = 0;
        if (entry && entry->record) {
            cells = ((const StoredSpill *)entry->record)->cells;
            room = SLOT_MAX_CELL_WORDS;
            entry->record = NULL; /* a spill serves one span, which bounds the copy */
        }
    }
    if (words > room) {
        head->head |= slot_make_flags(TIMELINE_RECORD_ARGS_CUT);
        words = 0;
    }
    memcpy(event + 1, cells, words * sizeof(Word));
    SpanPieces pieces = reader->version == 1 ? (SpanPieces){0} : span->pieces;
    return restore_finish_copy(event, words, pieces) == 0 || slot_array_add(copies, event);
}

static bool crash_restore_open_operations(CrashReader *reader) {
    SlotArray copies = {0};
    bool copied = true;
    for (size_t i = 0; copied && i < reader->spans.count; i++)
        copied = crash_copy_span(reader, reader->spans.items[i].record, &copies);
    TimelineTrace *trace = reader->reading->trace;
    uint64_t *cleared_at = heap_allocate_zeroed(trace->isolates.count + 1, sizeof *cleared_at);
    for (size_t i = 0; cleared_at && i < reader->isolates.count; i++) {
        const StoredIsolate *stored = reader->isolates.items[i].record;
        const TimelineIsolateInfo *info = trace_find_isolate(trace, stored->id);
        if (info) {
            cleared_at[info - trace->isolates.items] = stored->cleared_until;
            trace->losses.open_operations += stored->unheld;
        }
    }
    copied = copied && cleared_at && restore_spans(trace, &copies) &&
             restore_begins(trace, &copies, UINT64_MAX, cleared_at);
    heap_free(cleared_at);
    heap_free(copies.items);
    return copied;
}

static int compare_rings(const void *one, const void *other) {
    return COMPARE(((const FoundRing *)one)->serial, ((const FoundRing *)other)->serial);
}

static void crash_copy_events(CrashReader *reader, Staged *staged) {
    for (size_t i = 0; i < reader->blocks.count; i++)
        crash_copy_block(reader, reader->blocks.items[i].record, &staged[i]);
    record_index_sort(&reader->staged);
    record_index_sort(&reader->spills);
    const Slot *from_rings = reader->end;
    const FoundRing *rings = reader->rings.items;
    sort_items(reader->rings.items, reader->rings.count, sizeof *rings, compare_rings);
    for (size_t i = 0; i < reader->rings.count; i++) {
        if (i == 0 || rings[i].serial != rings[i - 1].serial)
            crash_copy_ring(reader, &rings[i]);
    }

    /* Oldest first, as in a snapshot. */
    SlotRun *runs = reader->reading->trace->runs.items;
    runs[1].count = (size_t)(from_rings - runs[1].slots);
    runs[0] = (SlotRun){.slots = from_rings, .count = (size_t)(reader->end - from_rings)};
    reader->reading->trace->runs.count = 2;
}

static bool crash_gather(CrashReader *reader) {
    TimelineTrace *trace = reader->reading->trace;
    size_t size = os_page_round(reader->most_bytes + 1);
    reader->end = os_pages_map(size);
    if (!reader->end) {
        error_out_of_memory();
        return false;
    }
    if (!trace_adopt(trace, (TraceMemory){reader->end, size, true}) ||
        !ARRAY_RESERVE(trace->runs, 2))
        return false;
    Staged *staged = heap_allocate_zeroed(reader->blocks.count, sizeof *staged);
    if (!staged)
        return false;
    trace->runs.items[1].slots = reader->end;
    trace_sort_tables(trace);
    crash_copy_events(reader, staged);
    heap_free(staged);
    return crash_restore_open_operations(reader);
}

void read_crash_regions(Reading *reading) {
    CrashReader reader = {.reading = reading};
    crash_note_regions(&reader, 0, reading->length, false);
    const StoredFile *file = reader.file;
    reading->trace->was_cut |= file ? file->size > reading->length || file->incomplete
                                    : !reading->trace->streams; /* no region for the process */
    if (reading->status == TIMELINE_OK)
        reading_got_memory(reading, crash_gather(&reader));
    heap_free(reader.rings.items);
    heap_free(reader.blocks.items);
    heap_free(reader.isolates.items);
    heap_free(reader.spans.items);
    heap_free(reader.spills.items);
    heap_free(reader.staged.items);
}
