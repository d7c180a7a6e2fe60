/* Reads a .timeline file. Labels, descriptions and slots stay where they lie. */
#include "runtime/base/hints.h"
#include "runtime/formats/native/counts.h"
#include "runtime/formats/native/format.h"
#include "runtime/formats/native/reading.h"

#include <string.h>

typedef struct ChunkReader {
    Reading *reading;
    RecordIndex isolates;
    ARRAY_OF(TimelineLabel) streams;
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

/* Reads a record, or all of a type whose records stay in place. Returns the bytes read. */
static size_t chunk_read_record(ChunkReader *reader, ChunkType type, const void *record,
                                size_t room) {
    static const uint8_t least_sizes[CHUNK_END + 1] = {
        [CHUNK_PROCESS] = sizeof(ProcessInfo),  [CHUNK_WINDOW] = sizeof(StoredWindow),
        [CHUNK_STREAMS] = sizeof(StoredStream), [CHUNK_THREADS] = sizeof(ThreadName),
        [CHUNK_OBJECTS] = sizeof(StoredObject), [CHUNK_ISOLATES] = sizeof(TimelineIsolateInfo),
        [CHUNK_SLOTS] = sizeof(Slot),           [CHUNK_END] = sizeof(Word)};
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
        reading_index(reading, &reader->isolates, ((const TimelineIsolateInfo *)record)->id,
                      record);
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
    default:
        return room;
    }
    return least_sizes[type];
}

/* `size` is less than the header says if the file was cut. */
static void chunk_read(ChunkReader *reader, const ChunkHeader *header, size_t size) {
    Reading *reading = reader->reading;
    if (header->type > CHUNK_END || header->size % 8 != 0) {
        reading_refuse(reading, header, "no chunk starts there");
        return;
    }
    const char *at = (const char *)(header + 1), *end = at + size;
    for (size_t step = 1; step != 0 && at != end && reading->status == TIMELINE_OK; at += step)
        step = chunk_read_record(reader, (ChunkType)header->type, at, (size_t)(end - at));
    if (at != end && size == header->size)
        reading_refuse(reading, at, "a record does not fit its chunk");
}

/* An isolate's records add up, and the last has its name and fill. */
static bool chunk_sum_isolates(ChunkReader *reader) {
    TimelineTrace *trace = reader->reading->trace;
    record_index_sort(&reader->isolates);
    for (size_t i = 0; i < reader->isolates.count; i++) {
        TimelineIsolateInfo sum = *(const TimelineIsolateInfo *)reader->isolates.items[i].record;
        if (i != 0 && reader->isolates.items[i - 1].key == sum.id) {
            const TimelineIsolateInfo *earlier = &trace->isolates.items[--trace->isolates.count];
            sum.kept += earlier->kept;
            sum.overwritten += earlier->overwritten;
            sum.dropped += earlier->dropped;
        }
        if (!ARRAY_PUSH(trace->isolates, sum))
            return false;
    }
    return true;
}

/* Counts come before their events, so those that the cut took can be stated as dropped. */
static void chunk_count_cut_events(TimelineTrace *trace) {
    TimelineIsolateInfo *isolates = trace->isolates.items;
    for (size_t i = 0; i < trace->isolates.count; i++)
        isolates[i].dropped += isolates[i].kept;
    counts_recount_kept(trace);
    for (size_t i = 0; i < trace->isolates.count; i++)
        isolates[i].dropped -= LESSER(isolates[i].kept, isolates[i].dropped);
}

static void chunk_read_all(ChunkReader *reader) {
    Reading *reading = reader->reading;
    const NativeHeader *file = (const void *)reading->bytes;
    if (reading->length < sizeof *file ||
        !reading_accepts_version(reading, file->version, NATIVE_VERSION))
        return;
    const char *at = (const char *)(file + 1), *end = reading->bytes + reading->length;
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
        reading_got_memory(reading, chunk_sum_isolates(&reader));
    heap_free(reader.isolates.items);
    trace->was_cut |= !reader.ended;
    if (reading->status == TIMELINE_OK && !reader.ended &&
        trace->window.rule == TIMELINE_WINDOW_NONE)
        chunk_count_cut_events(trace);
}
