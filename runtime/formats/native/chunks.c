/* Reads a .timeline file. Labels, descriptions and events stay where they lie. */
#include "runtime/base/hints.h"
#include "runtime/base/numbering.h"
#include "runtime/formats/native/cut.h"
#include "runtime/formats/native/reading.h"
#include "runtime/formats/native/records.h"
#include "runtime/platform/bulk_file.h"
#include "runtime/trace/decode.h"
#include "runtime/trace/packing.h"
#include "runtime/trace/periods.h"

#include <string.h>

/* An isolate's records add up, and the last has its name and fill. */
typedef struct IsolateSum {
    TimelineIsolateInfo info;
    const StoredBatch *latest_batch;
    uint64_t kept_in_batch;
} IsolateSum;

typedef struct ChunkReader {
    Reading *reading;
    Numbering isolate_numbers;
    ARRAY_OF(IsolateSum) isolates;
    RecordIndex origins;
    ARRAY_OF(TimelineLabel) streams;
    PeriodSets periods;
    const StoredBatch *first_batch, *last_batch;
    LastBatch last;
    size_t released; /* the offset of the latest run that gives pages back */
    bool ended;
} ChunkReader;

/* Returns the record's size; 0 if it is not whole. */
static size_t chunk_read_object(Reading *reading, const StoredObject *stored, size_t room) {
    uint64_t size = sizeof *stored + native_padded(stored->length);
    if (size > room)
        return 0;
    ObjectDescription object = {.serial = stored->serial,
                                .isolate = stored->isolate,
                                .length = stored->length,
                                .text = (const char *)(stored + 1)};
    reading_got_memory(reading, ARRAY_PUSH(reading->trace->objects, object));
    return (size_t)size;
}

static void chunk_read_window(Reading *reading, const StoredWindow *stored) {
    if (stored->rule > TIMELINE_WINDOW_FINISHED)
        reading_refuse(reading, stored, "its window has an unknown rule");
    else
        reading->trace->window =
            (TimelineWindow){(TimelineWindowRule)stored->rule, stored->from, stored->to};
}

static void chunk_read_stream(ChunkReader *reader, const StoredStream *stored) {
    if (stored->index != reader->streams.count || stored->index > SLOT_MAX_STREAM)
        reading_refuse(reader->reading, stored, "its streams are out of order");
    else
        reading_got_memory(reader->reading, ARRAY_PUSH(reader->streams, stored->name));
}

static void chunk_read_isolate(ChunkReader *reader, const TimelineIsolateInfo *stored) {
    uint32_t number = numbering_add(&reader->isolate_numbers, stored->id, 0);
    if (!reading_got_memory(reader->reading,
                            number != NO_NUMBER && ARRAY_REACH(reader->isolates, number)))
        return;
    IsolateSum *sum = &reader->isolates.items[number], earlier = *sum;
    *sum = (IsolateSum){*stored, reader->last_batch, stored->kept};
    sum->info.kept += earlier.info.kept;
    sum->info.overwritten += earlier.info.overwritten;
    sum->info.dropped += earlier.info.dropped;
    sum->kept_in_batch += earlier.latest_batch == reader->last_batch ? earlier.kept_in_batch : 0;
}

/* A file repeats its origin when the tags or the wall clock change, and the last one holds. */
static size_t chunk_read_origin(ChunkReader *reader, const StoredOrigin *stored, size_t room) {
    uint64_t size = sizeof *stored + native_padded(stored->length);
    if (size > room)
        return 0;
    RecordIndex *origins = &reader->origins;
    const StoredOrigin *last =
        origins->count != 0 ? origins->items[origins->count - 1].record : NULL;
    if (last && last->recorder != 0 && last->recorder == stored->recorder &&
        last->first_isolate == stored->first_isolate)
        origins->count--;
    if (origins->count == NATIVE_MAX_ORIGINS)
        reader->reading->status = timeline_fail(
            TIMELINE_ERROR_LIMIT, "it is past the limit of %d processes", NATIVE_MAX_ORIGINS);
    reading_index(reader->reading, origins, 0, stored);
    return (size_t)size;
}

static void chunk_read_periods(ChunkReader *reader, const StoredPeriodSet *set) {
    if (period_set_is_sound(set))
        reading_got_memory(reader->reading, ARRAY_PUSH(reader->periods, *set));
    else
        reading_refuse(reader->reading, set, "a period is malformed");
}

static void chunk_read_losses(OtherLosses *sum, const void *stored, size_t size) {
    Word counts[sizeof *sum / sizeof(Word)];
    memcpy(counts, sum, sizeof counts);
    for (size_t i = 0; i < LESSER(COUNT_OF(counts), size / sizeof(Word)); i++)
        counts[i] += ((const Word *)stored)[i];
    memcpy(sum, counts, sizeof counts);
}

static void chunk_read_batch(ChunkReader *reader, const StoredBatch *batch) {
    reader->first_batch = reader->first_batch ? reader->first_batch : batch;
    reader->last_batch = batch;
    reader->last.first_run = reader->reading->trace->runs.count;
    reader->reading->trace->moment = batch->moment;
}

static void chunk_add_run(ChunkReader *reader, SlotRun run) {
    Reading *reading = reader->reading;
    size_t offset = (size_t)((const char *)run.packed - reading->bytes);
    if (reading->length - offset - run.packed_bytes < PACKED_RUN_SLACK) {
        uint8_t *copy = trace_allocate(reading->trace, run.packed_bytes + PACKED_RUN_SLACK);
        if (!copy) {
            reading->status = TIMELINE_ERROR_MEMORY;
            return;
        }
        memset(copy + run.packed_bytes, 0, PACKED_RUN_SLACK);
        run.packed = memcpy(copy, run.packed, run.packed_bytes);
    } else if (reading->is_mapped_file &&
               slot_run_plan_release(&run, offset, reading->length, &reader->released)) {
        bulk_file_release_pages(run.packed - run.release_before, run.release_before);
    }
    reading_got_memory(reading, ARRAY_PUSH(reading->trace->runs, run));
}

/* Only the sizes are read. Returns 0 if the runs do not fit, as in a file that was cut. */
static size_t chunk_read_events(ChunkReader *reader, const StoredEvents *events, size_t room) {
    if (events->run_count > (room - sizeof *events) / sizeof(StoredRunSize))
        return 0;
    const uint8_t *at = (const uint8_t *)(events->sizes + events->run_count),
                  *end = (const uint8_t *)events + room;
    for (size_t i = 0; i < events->run_count && reader->reading->status == TIMELINE_OK; i++) {
        StoredRunSize size = events->sizes[i];
        if (size.slots == 0 || size.slots > PACKED_RUN_SLOTS ||
            size.bytes < size.slots * PACKED_SLOT_LEAST_BYTES) {
            reading_refuse(reader->reading, &events->sizes[i], "a run claims more than it holds");
            return 0;
        }
        size_t bytes = LESSER(size.bytes, (size_t)(end - at));
        chunk_add_run(reader, (SlotRun){.count = size.slots,
                                        .packed = at,
                                        .packed_bytes = bytes,
                                        .time = {events->from, events->to},
                                        .has_links = events->has_links != 0});
        if (bytes != size.bytes)
            return 0;
        at += bytes;
    }
    return room;
}

/* Reads a record, or all of a type whose records stay in place. Returns the bytes read. */
static size_t chunk_read_record(ChunkReader *reader, ChunkType type, const void *record,
                                size_t room) {
    static const uint8_t least_sizes[CHUNK_TYPES] = {[CHUNK_PROCESS] = sizeof(ProcessInfo),
                                                     [CHUNK_WINDOW] = sizeof(StoredWindow),
                                                     [CHUNK_STREAMS] = sizeof(StoredStream),
                                                     [CHUNK_THREADS] = sizeof(ThreadName),
                                                     [CHUNK_OBJECTS] = sizeof(StoredObject),
                                                     [CHUNK_ISOLATES] = sizeof(TimelineIsolateInfo),
                                                     [CHUNK_SLOTS] = sizeof(Slot),
                                                     [CHUNK_END] = sizeof(Word),
                                                     [CHUNK_BATCH] = sizeof(StoredBatch),
                                                     [CHUNK_ORIGINS] = sizeof(StoredOrigin),
                                                     [CHUNK_PERIODS] = sizeof(StoredPeriodSet),
                                                     [CHUNK_CAUSES] = sizeof(StoredCause),
                                                     [CHUNK_EVENTS] = sizeof(StoredEvents)};
    Reading *reading = reader->reading;
    TimelineTrace *trace = reading->trace;
    if (room < least_sizes[type])
        return 0;
    switch (type) {
    case CHUNK_PROCESS:
        trace->process = *(const ProcessInfo *)record;
        break;
    case CHUNK_WINDOW:
        chunk_read_window(reading, record);
        break;
    case CHUNK_LABELS:
        return reading_add_labels(reading, record, room);
    case CHUNK_STREAMS:
        chunk_read_stream(reader, record);
        break;
    case CHUNK_THREADS:
        reading_index(reading, &reading->threads, ((const ThreadName *)record)->id, record);
        break;
    case CHUNK_OBJECTS:
        return chunk_read_object(reading, record, room);
    case CHUNK_ISOLATES:
        chunk_read_isolate(reader, record);
        break;
    case CHUNK_SLOTS:
        reading_got_memory(
            reading,
            ARRAY_PUSH(trace->runs, (SlotRun){.slots = record, .count = room / sizeof(Slot)}));
        return room - room % sizeof(Slot);
    case CHUNK_END:
        reader->ended = true;
        trace->was_cut = (*(const Word *)record & END_SOURCE_WAS_CUT) != 0;
        break;
    case CHUNK_BATCH:
        chunk_read_batch(reader, record);
        break;
    case CHUNK_ORIGINS:
        return chunk_read_origin(reader, record, room);
    case CHUNK_PERIODS:
        chunk_read_periods(reader, record);
        break;
    case CHUNK_CAUSES:
        reading_got_memory(reading, ARRAY_PUSH(trace->causes, cause_load(record)));
        break;
    case CHUNK_LOSSES:
        chunk_read_losses(&trace->losses, record, room);
        return room;
    case CHUNK_EVENTS:
        return chunk_read_events(reader, record, room);
    default:
        return room;
    }
    return least_sizes[type];
}

/* `size` is less than the header says if the file was cut. */
static void chunk_read(ChunkReader *reader, const ChunkHeader *header, size_t size) {
    Reading *reading = reader->reading;
    bool is_optional = header->type >= CHUNK_FIRST_OPTIONAL && header->type <= CHUNK_LAST_OPTIONAL;
    if ((header->type >= CHUNK_TYPES && !is_optional) || header->size % 8 != 0)
        reading_refuse(reading, header, "no chunk starts there");
    if (is_optional || reading->status != TIMELINE_OK)
        return;
    const char *at = (const char *)(header + 1), *end = at + size;
    for (size_t step = 1; step != 0 && at != end && reading->status == TIMELINE_OK; at += step)
        step = chunk_read_record(reader, (ChunkType)header->type, at, (size_t)(end - at));
    if (at != end && size == header->size)
        reading_refuse(reading, at, "a record does not fit its chunk");
}

static bool chunk_list_isolates(ChunkReader *reader) {
    TimelineTrace *trace = reader->reading->trace;
    size_t count = reader->isolates.count;
    if (!ARRAY_RESERVE(trace->isolates, count) || !ARRAY_RESERVE(reader->last.counted, count))
        return false;
    SORT_BY_ID(reader->isolates);
    for (size_t i = 0; i < count; i++) {
        const IsolateSum *sum = &reader->isolates.items[i];
        trace->isolates.items[i] = sum->info;
        reader->last.counted.items[i] =
            sum->latest_batch == reader->last_batch ? sum->kept_in_batch : 0;
    }
    trace->isolates.count = reader->last.counted.count = count;
    return true;
}

static bool chunk_load_origins(ChunkReader *reader) {
    TimelineTrace *trace = reader->reading->trace;
    size_t count = reader->origins.count;
    if (count == 0)
        return true;
    trace->origins.items = heap_allocate_zeroed(count, sizeof(Origin));
    if (!trace->origins.items)
        return false;
    trace->origins.count = trace->origins.room = count;
    for (size_t i = 0; i < count; i++)
        origin_load(reader->origins.items[i].record, &trace->origins.items[i]);
    return true;
}

/* False if out of memory. */
static bool chunk_finish_tables(ChunkReader *reader) {
    TimelineTrace *trace = reader->reading->trace;
    if (reader->last_batch)
        reader->last.whole = (Interval){reader->last_batch->since, reader->last_batch->until};
    size_t most_periods = NATIVE_SPARE_PERIODS + reader->reading->length / sizeof(StoredPeriodSet);
    Interval kept = {reader->first_batch ? reader->first_batch->since : 0, NO_END};
    return chunk_list_isolates(reader) && chunk_load_origins(reader) &&
           periods_load(trace, &reader->periods, most_periods) &&
           (reader->ended || cut_state_losses(trace, &reader->last)) &&
           periods_lose_outside(trace, kept) && periods_apply_window(trace);
}

/* A power cut can leave zeroes in place of the last sectors, which would unpack as events. */
static size_t length_before_zeroes(const char *bytes, size_t length) {
    enum {
        SECTOR_BYTES = 512
    };
    size_t written = length;
    while (written != 0 && bytes[written - 1] == 0)
        written--;
    written += (SECTOR_BYTES - written % SECTOR_BYTES) % SECTOR_BYTES;
    return written + SECTOR_BYTES <= length ? written : length;
}

static void chunk_read_all(ChunkReader *reader) {
    Reading *reading = reader->reading;
    const NativeHeader *file = (const void *)reading->bytes;
    if (reading->length < sizeof *file ||
        !reading_accepts_version(reading, file->version, NATIVE_VERSION))
        return;
    const char *at = (const char *)(file + 1);
    const char *end = reading->bytes + length_before_zeroes(reading->bytes, reading->length);
    while (reading->status == TIMELINE_OK && !reader->ended &&
           (size_t)(end - at) >= sizeof(ChunkHeader)) {
        const ChunkHeader *header = (const void *)at;
        if (header->type == CHUNK_NONE)
            return;
        at += sizeof *header;
        size_t size = LESSER(header->size, (size_t)(end - at));
        chunk_read(reader, header, size);
        at += size;
    }
    if (reader->ended && at != end)
        reading_refuse(reading, at, "more follows its end");
}

void read_chunks(Reading *reading) {
    ChunkReader reader = {.reading = reading};
    TimelineTrace *trace = reading->trace;
    chunk_read_all(&reader);
    if (reader.streams.items) {
        TraceMemory memory = {reader.streams.items, reader.streams.room * sizeof(TimelineLabel),
                              false};
        reading_got_memory(reading, trace_adopt(trace, memory));
        trace->streams = reader.streams.items;
        trace->stream_count = reader.streams.count;
    }
    if (reading->status == TIMELINE_OK)
        reading_got_memory(reading, chunk_finish_tables(&reader));
    heap_free(reader.isolate_numbers.keys);
    heap_free(reader.isolates.items);
    heap_free(reader.origins.items);
    heap_free(reader.periods.items);
    heap_free(reader.last.counted.items);
    trace->was_cut |= !reader.ended;
}
