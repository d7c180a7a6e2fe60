#include "runtime/formats/native/crash_regions.h"

#include "runtime/base/sort.h"
#include "runtime/trace/restore.h"

static void note_process(CrashRegions *found, const StoredProcess *process) {
    TimelineTrace *trace = found->reading->trace;
    trace->process = process->info;
    trace->was_cut |= process->file_size > found->reading->length;
    trace->streams = process->streams;
    trace->stream_count = LESSER(process->stream_count, TIMELINE_MAX_STREAMS);
    found->process = found->version != 1 ? process : NULL;
}

static void note_isolate(CrashRegions *found, const StoredIsolate *stored) {
    TimelineIsolateInfo isolate = {.id = stored->id, .dropped = stored->dropped};
    memcpy(isolate.name, stored->name, sizeof isolate.name);
    if (isolate.id == 0)
        return;
    isolate.dropped += found->version != 1 ? stored->left_out : 0;
    reading_got_memory(found->reading, ARRAY_PUSH(found->reading->trace->isolates, isolate));
    if (found->version != 1)
        reading_index(found->reading, &found->isolates, isolate.id, stored);
}

static size_t item_size(uint32_t version, uint32_t type) {
    static const uint16_t sizes[] = {[REGION_PROCESS] = sizeof(StoredProcess),
                                     [REGION_LABELS] = sizeof(Label),
                                     [REGION_THREAD_NAMES] = sizeof(ThreadName),
                                     [REGION_ISOLATES] = sizeof(StoredIsolate),
                                     [REGION_RING] = sizeof(StoredRing),
                                     [REGION_BLOCKS] = sizeof(StoredBlock),
                                     [REGION_SPANS] = sizeof(StoredSpan),
                                     [REGION_SPILLS] = sizeof(StoredSpill),
                                     [REGION_FILE] = sizeof(StoredFile),
                                     [REGION_PERIODS] = sizeof(StoredPeriod),
                                     [REGION_METRICS] = sizeof(StoredMetrics),
                                     [REGION_SERIES] = sizeof(StoredSeries),
                                     [REGION_HISTOGRAMS] = sizeof(StoredHistogram),
                                     [REGION_COUNTERS] = sizeof(StoredCounter)};
    static const uint16_t first_sizes[COUNT_OF(sizes)] = {
        [REGION_PROCESS] = offsetof(StoredProcess, unused),
        [REGION_ISOLATES] = offsetof(StoredIsolate, left_out),
        [REGION_RING] = offsetof(StoredRing, serial),
        [REGION_BLOCKS] = offsetof(StoredBlock, counted_until),
        [REGION_SPANS] = offsetof(StoredSpan, pieces)};
    if (type >= COUNT_OF(sizes))
        return 0;
    return version == 1 && first_sizes[type] != 0 ? first_sizes[type] : sizes[type];
}

static void note_ring(CrashRegions *found, const StoredRing *stored, size_t room) {
    enum {
        GROWTH_SLOTS = 1 << 15 /* what a live process may add before the ring is copied */
    };
    size_t header = item_size(found->version, REGION_RING);
    FoundRing ring = {.stored = stored,
                      .slots = (const Slot *)((const char *)stored + header),
                      .present = (room - header) / sizeof(Slot),
                      .serial = found->rings.count,
                      .full_capacity = stored->capacity};
    if (found->version != 1) {
        ring.serial = stored->serial;
        ring.full_capacity = stored->full_capacity;
        ring.oldest = stored->oldest;
        ring.queue_of = stored->queue_of;
        reading_index(found->reading, &found->isolate_rings, stored->isolate, stored);
    }
    uint64_t reached = LESSER(stored->reserved, ring.present);
    ring.present = (size_t)LESSER(ring.present, reached + GROWTH_SLOTS);
    found->event_bytes += ring.present * sizeof(Slot);
    reading_got_memory(found->reading, ARRAY_PUSH(found->rings, ring));
}

static void note_metrics(CrashRegions *found, const StoredMetrics *metrics) {
    found->metrics = metrics;
    memcpy(found->reading->trace->metrics_folder, metrics->folder, sizeof metrics->folder - 1);
}

/* Each item starts with a word that is 0 while it is unused. */
static void note_metrics_item(CrashRegions *found, uint32_t type, const Word *item) {
    uint64_t key = *item;
    if (type == REGION_METRICS)
        note_metrics(found, (const StoredMetrics *)item);
    else if (type == REGION_SERIES && key != 0)
        reading_index(found->reading, &found->series, key, item);
    else if (type == REGION_HISTOGRAMS && key != 0)
        reading_index(found->reading, &found->histograms, key - 1, item);
    else if (type == REGION_COUNTERS && key != 0)
        reading_index(found->reading, &found->counters, 0, item);
}

static void note_item(CrashRegions *found, uint32_t type, const void *item, size_t room) {
    Reading *reading = found->reading;
    const ThreadName *thread = item;
    const StoredRing *ring = item;
    const StoredSpan *span = item;
    const StoredSpill *spill = item;
    const StoredPeriod *period = item;
    if (type == REGION_PROCESS)
        note_process(found, item);
    else if (type == REGION_LABELS)
        reading_add_labels(reading, item, room);
    else if (type == REGION_THREAD_NAMES && thread->id != 0)
        reading_index(reading, &reading->threads, thread->id, item);
    else if (type == REGION_ISOLATES)
        note_isolate(found, item);
    else if (type == REGION_RING && ring->isolate != 0)
        note_ring(found, item, room);
    else if (type == REGION_BLOCKS)
        reading_index(reading, &found->blocks, 0, item);
    else if (type == REGION_SPANS && span->generation % 2 != 0)
        reading_index(reading, &found->spans, 0, item);
    else if (type == REGION_SPILLS)
        reading_index(reading, &found->spills, spill->id, item);
    else if (type == REGION_FILE)
        found->file = item;
    else if (type == REGION_PERIODS && period->isolate != 0)
        reading_index(reading, &found->periods, period->isolate, item);
    else if (type >= REGION_METRICS)
        note_metrics_item(found, type, item);
}

/* The file has `room` bytes of the region's items. */
static void note_region(CrashRegions *found, const RegionHeader *region, size_t room) {
    uint32_t type = region->type, stride = region->stride;
    bool single = type == REGION_PROCESS || type == REGION_LABELS || type == REGION_RING ||
                  type == REGION_FILE || type == REGION_METRICS;
    size_t size = item_size(found->version, type);
    size_t alignment = type == REGION_THREAD_NAMES ? _Alignof(ThreadName) : sizeof(Word);
    if (type == REGION_UNUSED)
        return;
    if (size == 0 || (!single && (stride < size || stride % alignment != 0))) {
        reading_refuse(found->reading, region, "a region has a bad type or stride");
        return;
    }
    found->event_bytes += type == REGION_BLOCKS ? room : 0;
    for (const char *item = (const char *)(region + 1); room >= size;) {
        note_item(found, type, item, room);
        if (single || room < stride)
            return;
        item += stride;
        room -= stride;
    }
}

/* Those of the file, or of one arena. */
static void note_regions(CrashRegions *found, size_t at, size_t end, bool in_arena) {
    Reading *reading = found->reading;
    while (at < end && reading->status == TIMELINE_OK) {
        size_t room = end - at;
        reading->trace->was_cut |= room < sizeof(RegionHeader);
        if (room < sizeof(RegionHeader))
            return;
        const RegionHeader *region = (const void *)(reading->bytes + at);
        if (at == 0 && !reading_accepts_version(reading, region->version, CRASH_VERSION))
            return;
        found->version = at == 0 ? region->version : found->version;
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
            note_region(found, region, room - sizeof *region);
        else if (room >= header)
            note_regions(found, at + header, at + (size_t)LESSER(arena->used, room), true);
        at += room;
        /* What follows is a hole, and to read one from tmpfs takes space. */
        if (!in_arena && found->file && at >= found->file->size)
            return;
    }
}

static int compare_serials(const void *one, const void *other) {
    return COMPARE(((const FoundRing *)one)->serial, ((const FoundRing *)other)->serial);
}

/* A ring that was growing is there twice. */
static void keep_each_ring_once(CrashRegions *found) {
    FoundRing *rings = found->rings.items;
    size_t count = 0;
    sort_items(rings, found->rings.count, sizeof *rings, compare_serials);
    for (size_t i = 0; i < found->rings.count; i++) {
        if (count == 0 || rings[i].serial != rings[count - 1].serial)
            rings[count++] = rings[i];
    }
    found->rings.count = count;
}

void crash_regions_find(CrashRegions *found, Reading *reading) {
    *found = (CrashRegions){.reading = reading};
    note_regions(found, 0, reading->length, false);
    const StoredFile *file = found->file;
    reading->trace->was_cut |= file ? file->size > reading->length || file->incomplete
                                    : !reading->trace->streams; /* no region for the process */
    keep_each_ring_once(found);
    record_index_sort(&found->spills);
    record_index_sort(&found->isolates);
    record_index_sort(&found->periods);
    record_index_sort(&found->series);
    record_index_sort(&found->isolate_rings);
    trace_sort_tables(reading->trace);
}

void crash_regions_free(CrashRegions *found) {
    heap_free(found->rings.items);
    heap_free(found->blocks.items);
    heap_free(found->spans.items);
    heap_free(found->spills.items);
    heap_free(found->isolates.items);
    heap_free(found->periods.items);
    heap_free(found->isolate_rings.items);
    heap_free(found->series.items);
    heap_free(found->histograms.items);
    heap_free(found->counters.items);
}

bool crash_regions_copy_span(CrashRegions *found, const StoredSpan *span, Slot *event) {
    Slot *head = memcpy(event, &span->slot, sizeof(Slot));
    if (!slot_is_head(head) || slot_size(head) != 1 ||
        (found->version == 1 && slot_thread(head) == 0) ||
        !trace_find_isolate(found->reading->trace, slot_isolate(head)))
        return false;
    const Word *cells = span->cells;
    size_t room = SPAN_INLINE_WORDS, words = span->cell_words & ~1U;
    if (span->spill != 0) {
        IndexEntry *entry = record_index_find(&found->spills, span->spill);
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
    SpanPieces pieces = found->version == 1 ? (SpanPieces){0} : span->pieces;
    return restore_finish_copy(event, words, pieces) != 0;
}
