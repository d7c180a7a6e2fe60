#include "runtime/formats/native/writer.h"

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"
#include "runtime/formats/native/records.h"
#include "runtime/trace/decode.h"
#include "runtime/trace/packing.h"

#include <string.h>

enum {
    NATIVE_PIECE_BYTES = 42 << 10,       /* with the largest run after that, it is under 64 KiB */
    NATIVE_DISK_PIECE_BYTES = 512 << 10, /* so that a take of a queue is mostly one write */
    NATIVE_HEADERS_BYTES = 1 << 10,
    NATIVE_CHUNK_RUNS = 64,
    NATIVE_KNOWN_RECORDS = 4096
};

/* The parts of a trace, in the order that makes any start of the file readable. */
typedef enum WriterPart {
    WRITER_PROCESS,
    WRITER_ORIGINS,
    WRITER_STREAMS,
    WRITER_ALL_LABELS,
    WRITER_ALL_THREADS,
    WRITER_OBJECTS,
    WRITER_ISOLATES,
    WRITER_ENDS,
    WRITER_PERIODS,
    WRITER_CAUSES,
    WRITER_EVENTS,
    WRITER_DONE
} WriterPart;

struct NativeWriter {
    const TimelineTrace *const *traces; /* those still to write */
    size_t trace_count;
    const TimelineTrace *added;
    TimelineWindow window;
    NativeUse use;
    bool must_end, was_cut, failed;

    WriterPart part;
    size_t next; /* in that part's table */

    /* The latest batch is not written if nothing comes of it. */
    StoredBatch batch, written_batch;
    uint64_t after_events; /* every event so far has an earlier stamp */

    /* What the file already has. A record whose hash was evicted is written again. */
    ProcessInfo process;
    Origin origin;
    uint64_t lost_names;
    size_t streams, labels;
    ARRAY_OF(uint8_t) label_bits;
    Word thread_hashes[NATIVE_KNOWN_RECORDS], period_hashes[NATIVE_KNOWN_RECORDS];
    uint32_t latest_thread;

    ARRAY_OF(char) piece;
    size_t piece_bytes; /* it is given out once it has so many */
    size_t chunk_at;    /* the piece's last chunk, which takes more records of this type */
    ChunkType chunk_type;

    /* Events go from the trace's run, through `wanted` if that is short or has a window, to
     * `packed`. */
    const Slot *at, *end;
    Slot unpacked[PACKED_RUN_SLOTS], wanted[PACKED_RUN_SLOTS];
    uint8_t packed[NATIVE_PIECE_BYTES + PACKED_RUN_MAX_BYTES];
};

/* Adds bytes to the piece, and zeroes all but the first `filled`. NULL once the writer has failed.
 */
static char *writer_extend(NativeWriter *writer, size_t size, size_t filled) {
    writer->failed = writer->failed || !ARRAY_RESERVE(writer->piece, size);
    if (writer->failed)
        return NULL;
    char *place = writer->piece.items + writer->piece.count;
    writer->piece.count += size;
    memset(place + filled, 0, size - filled);
    return place;
}

/* Counts `size` more bytes into a chunk of this type. */
static void writer_grow_chunk(NativeWriter *writer, ChunkType type, size_t size) {
    if (writer->chunk_type != type) {
        writer->chunk_type = type;
        writer->chunk_at = writer->piece.count;
        writer_extend(writer, sizeof(ChunkHeader), 0);
    }
    if (writer->failed)
        return;
    ChunkHeader *header = (void *)(writer->piece.items + writer->chunk_at);
    header->type = type;
    header->size += (uint32_t)size;
}

static void writer_put(NativeWriter *writer, ChunkType type, const void *record, size_t size) {
    size_t padded = (size_t)native_padded(size);
    writer_grow_chunk(writer, type, padded);
    char *place = writer_extend(writer, padded, 0);
    if (place && record)
        memcpy(place, record, size);
}

static void writer_put_label(NativeWriter *writer, const TimelineTrace *trace, TimelineLabel id) {
    const Label *label = trace_find_label(trace, id);
    uint8_t bit = (uint8_t)(1U << id % 8);
    if (!label || (writer->label_bits.items[id / 8] & bit))
        return;
    writer->label_bits.items[id / 8] |= bit;
    writer_put(writer, CHUNK_LABELS, label, label->size);
}

static void writer_put_thread(NativeWriter *writer, const ThreadName *thread) {
    ThreadName clean = {.id = thread->id, .os_id = thread->os_id};
    size_t length = strnlen(thread->name, sizeof clean.name - 1);
    memcpy(clean.name, thread->name, length);
    uint64_t hash = thread->id;
    for (size_t i = 0; i <= length; i++)
        hash = (hash * 0x9e3779b97f4a7c15U + 1) ^ (unsigned char)clean.name[i];
    Word *known = &writer->thread_hashes[thread->id % NATIVE_KNOWN_RECORDS];
    if (*known != hash)
        writer_put(writer, CHUNK_THREADS, &clean, sizeof clean);
    *known = hash;
}

static void writer_put_object(NativeWriter *writer, const ObjectDescription *object) {
    StoredObject stored = {object->serial, object->isolate, object->length};
    writer_put(writer, CHUNK_OBJECTS, &stored, sizeof stored);
    writer_put(writer, CHUNK_OBJECTS, object->text, object->length);
}

static void writer_put_origin(NativeWriter *writer, const Origin *origin) {
    if (memcmp(&writer->origin, origin, sizeof *origin) == 0)
        return;
    memcpy(&writer->origin, origin, sizeof *origin);
    writer_put(writer, CHUNK_ORIGINS, writer->packed, origin_store(origin, writer->packed));
}

/* Each take states again the periods that still last. */
static void writer_put_periods(NativeWriter *writer, StoredPeriodSet set) {
    uint64_t hash = hash_mix(hash_mix(hash_mix(set.isolate, set.from), set.to), set.threshold_ns);
    hash = hash_mix(hash_mix(hash, set.first_stream), set.streams | (uint64_t)set.state << 32);
    Word *known = &writer->period_hashes[hash % NATIVE_KNOWN_RECORDS];
    if (*known != hash)
        writer_put(writer, CHUNK_PERIODS, &set, sizeof set);
    *known = hash;
}

static void writer_put_names_of(NativeWriter *writer, const TimelineTrace *trace, const Slot *at,
                                const Slot *end) {
    for (const Slot *slot; (slot = slots_next_event(&at, end));) {
        writer_put_label(writer, trace, slot_label(slot));
        const Word *cells = slot_cells(slot);
        size_t words = (size_t)(slot_size(slot) - 1) * SLOT_WORDS;
        for (size_t word = 0; word < words; word += cell_size(cells[word]))
            writer_put_label(writer, trace, cell_key(cells[word]));
        if (slot_thread(slot) != writer->latest_thread) {
            writer->latest_thread = slot_thread(slot);
            const ThreadName *thread = trace_find_thread(trace, writer->latest_thread);
            if (thread)
                writer_put_thread(writer, thread);
        }
    }
}

/* Goes on to the trace's next run if this one is used up. False at the end. */
static bool writer_has_slots(NativeWriter *writer, const TimelineTrace *trace) {
    while (writer->at == writer->end && writer->next != trace->runs.count) {
        const SlotRun *run = &trace->runs.items[writer->next++];
        if (run->count != 0 && window_may_need_run(&writer->window, run)) {
            writer->at = slot_run_read(run, writer->unpacked);
            writer->end = writer->at + run->count;
        }
    }
    return writer->at != writer->end;
}

/* Copies the next events that the windows need, as many as a packed run takes. Returns their slots.
 */
static size_t writer_gather(NativeWriter *writer, const TimelineTrace *trace) {
    size_t count = 0;
    while (writer_has_slots(writer, trace)) {
        const Slot *slot = slots_next_event(&writer->at, writer->end);
        if (!slot || !window_needs(&writer->window, slot) || !window_needs(&trace->window, slot))
            continue;
        if (slot_size(slot) > PACKED_RUN_SLOTS - count) {
            writer->at = slot;
            break;
        }
        memcpy(writer->wanted + count, slot, slot_size(slot) * sizeof(Slot));
        count += slot_size(slot);
    }
    return count;
}

/* Packs the next run, and puts the names that it needs. */
static SlotRun writer_pack_run(NativeWriter *writer, const TimelineTrace *trace, uint8_t *packed) {
    bool gathers = writer->window.rule != TIMELINE_WINDOW_NONE ||
                   trace->window.rule != TIMELINE_WINDOW_NONE ||
                   writer->end - writer->at < PACKED_RUN_SLOTS / 2;
    size_t count = gathers ? writer_gather(writer, trace) : (size_t)(writer->end - writer->at);
    const Slot *slots = gathers ? writer->wanted : writer->at;
    Packing packing;
    slots_pack(slots, count, packed, &packing);
    if (!gathers)
        writer->at += packing.slots_read;
    if (writer->use != NATIVE_FOR_DISK)
        writer_put_names_of(writer, trace, slots, slots + packing.slots_read);
    writer->after_events = GREATER(writer->after_events, packing.latest_stamp + 1);
    return packing.run;
}

/* Puts a chunk of events. False if there are no more. */
static bool writer_put_events(NativeWriter *writer, const TimelineTrace *trace) {
    StoredEvents chunk = {.from = UINT64_MAX};
    StoredRunSize sizes[NATIVE_CHUNK_RUNS];
    size_t bytes = 0;
    while (chunk.run_count != NATIVE_CHUNK_RUNS && bytes < NATIVE_PIECE_BYTES &&
           writer->piece.count + bytes < writer->piece_bytes && writer_has_slots(writer, trace)) {
        SlotRun run = writer_pack_run(writer, trace, writer->packed + bytes);
        if (run.count == 0)
            continue;
        sizes[chunk.run_count++] = (StoredRunSize){(uint16_t)run.count, (uint16_t)run.packed_bytes};
        bytes += run.packed_bytes;
        chunk.from = LESSER(chunk.from, run.time.from);
        chunk.to = GREATER(chunk.to, run.time.to);
        chunk.has_links |= run.has_links;
    }
    if (chunk.run_count == 0)
        return false;
    size_t size_bytes = chunk.run_count * sizeof *sizes;
    size_t filled = sizeof chunk + size_bytes + bytes, padded = (size_t)native_padded(filled);
    writer->chunk_type = CHUNK_NONE;
    writer_grow_chunk(writer, CHUNK_EVENTS, padded);
    char *place = writer_extend(writer, padded, filled);
    if (place) {
        memcpy(place, &chunk, sizeof chunk);
        memcpy(place + sizeof chunk, sizes, size_bytes);
        memcpy(place + sizeof chunk + size_bytes, writer->packed, bytes);
    }
    return true;
}

static void writer_put_batch(NativeWriter *writer) {
    if (memcmp(&writer->batch, &writer->written_batch, sizeof writer->batch) != 0 ||
        writer->trace_count != 0)
        writer_put(writer, CHUNK_BATCH, &writer->batch, sizeof writer->batch);
    writer->written_batch = writer->batch;
}

/* The file of an idle process does not grow, once it has said that no event is still to come. */
static void writer_begin_batch(NativeWriter *writer, const TimelineTrace *trace) {
    uint64_t moment = GREATER(trace->moment, writer->batch.moment);
    writer->batch = trace->taken.to != 0 ? (StoredBatch){trace->taken.from, trace->taken.to, moment}
                                         : (StoredBatch){0, trace->moment, moment};
    bool is_first = writer->written_batch.moment == 0, is_empty = trace->isolates.count == 0;
    if (is_empty && !is_first)
        writer->batch.since = writer->batch.until;
    if (!is_empty || is_first || trace->periods.count != 0 ||
        writer->written_batch.until < writer->after_events)
        writer_put_batch(writer);
}

/* Traces that share their labels all state the same count of lost names so far. */
static void writer_put_losses(NativeWriter *writer, OtherLosses losses) {
    losses.names -= LESSER(losses.names, writer->lost_names);
    writer->lost_names += losses.names;
    writer->chunk_type = CHUNK_NONE;
    if (memcmp(&losses, &(OtherLosses){0}, sizeof losses) != 0)
        writer_put(writer, CHUNK_LOSSES, &losses, sizeof losses);
}

static void writer_begin_trace(NativeWriter *writer, const TimelineTrace *trace) {
    if (trace->moment != 0)
        writer_begin_batch(writer, trace);
    if (memcmp(&writer->process, &trace->process, sizeof writer->process) != 0)
        writer_put(writer, CHUNK_PROCESS, &trace->process, sizeof trace->process);
    writer_put_losses(writer, trace->losses);
    writer->process = trace->process;
    writer->was_cut |= trace->was_cut;
    writer->latest_thread = 0;
    writer->failed = writer->failed || !ARRAY_REACH(writer->label_bits, trace->label_count / 8);
}

/* In a file of several traces, the isolates of an earlier one end at its own moment. */
static bool writer_put_end(NativeWriter *writer, const TimelineTrace *trace, size_t isolate) {
    if (isolate >= trace->isolates.count || trace->taken.to != 0 || trace->moment == 0 ||
        trace->moment == writer->batch.moment)
        return false;
    writer_put_periods(writer, (StoredPeriodSet){.from = trace->moment + 1,
                                                 .to = NO_END,
                                                 .isolate = trace->isolates.items[isolate].id,
                                                 .state = STORED_LOST,
                                                 .first_stream = EVERY_STREAM,
                                                 .streams = 1});
    return true;
}

/* Puts the next record of a part that names things. False if there is none. */
static bool writer_put_next_name(NativeWriter *writer, const TimelineTrace *trace, size_t i) {
    switch (writer->part) {
    case WRITER_STREAMS:
        if (writer->streams >= trace->stream_count)
            return false;
        i = writer->streams++;
        writer_put_label(writer, trace, trace->streams[i]);
        writer_put(writer, CHUNK_STREAMS, &(StoredStream){(uint32_t)i, trace->streams[i]},
                   sizeof(StoredStream));
        return true;
    case WRITER_ALL_LABELS:
        if (writer->use != NATIVE_FOR_DISK || writer->labels >= trace->label_count)
            return false;
        writer_put_label(writer, trace, (TimelineLabel)writer->labels++);
        return true;
    case WRITER_ALL_THREADS:
        if (writer->use != NATIVE_FOR_DISK || i >= trace->threads.count)
            return false;
        writer_put_thread(writer, &trace->threads.items[i]);
        return true;
    default:
        if (i < trace->objects.count)
            writer_put_object(writer, &trace->objects.items[i]);
        return i < trace->objects.count;
    }
}

/* Puts the next record of the current part. False if there is none. */
static bool writer_put_next(NativeWriter *writer, const TimelineTrace *trace) {
    size_t i = writer->next;
    writer->next += writer->part != WRITER_PERIODS && writer->part != WRITER_EVENTS;
    switch (writer->part) {
    case WRITER_PROCESS:
        writer_begin_trace(writer, trace);
        return false;
    case WRITER_ORIGINS:
        if (i < trace->origins.count)
            writer_put_origin(writer, &trace->origins.items[i]);
        return i < trace->origins.count;
    case WRITER_ISOLATES:
        if (i < trace->isolates.count)
            writer_put(writer, CHUNK_ISOLATES, &trace->isolates.items[i],
                       sizeof(TimelineIsolateInfo));
        return i < trace->isolates.count;
    case WRITER_ENDS:
        return writer_put_end(writer, trace, i);
    case WRITER_PERIODS:
        if (i < trace->periods.count)
            writer_put_periods(writer, periods_store(trace, &writer->next));
        return i < trace->periods.count;
    case WRITER_CAUSES:
        if (i < trace->causes.count)
            writer_put(writer, CHUNK_CAUSES, (StoredCause[]){cause_store(&trace->causes.items[i])},
                       sizeof(StoredCause));
        return i < trace->causes.count;
    case WRITER_EVENTS:
        return writer_put_events(writer, trace);
    default:
        return writer_put_next_name(writer, trace, i);
    }
}

static void writer_fill_piece(NativeWriter *writer) {
    while (writer->trace_count != 0) {
        if (writer->failed || writer->piece.count >= writer->piece_bytes)
            return;
        if (writer_put_next(writer, writer->traces[0]))
            continue;
        writer->next = 0;
        if (++writer->part == WRITER_DONE) {
            writer->part = WRITER_PROCESS;
            writer->traces++;
            writer->trace_count--;
        }
    }
    if (writer->must_end) {
        writer_put_batch(writer);
        writer_put(writer, CHUNK_END, &(Word){writer->was_cut ? END_SOURCE_WAS_CUT : 0},
                   sizeof(Word));
    }
    writer->must_end = false;
}

TimelineStatus native_writer_next(NativeWriter *writer, const char **bytes, size_t *length) {
    writer_fill_piece(writer);
    *bytes = writer->piece.items;
    *length = writer->failed ? 0 : writer->piece.count;
    writer->piece.count = 0;
    writer->chunk_type = CHUNK_NONE;
    return writer->failed ? TIMELINE_ERROR_MEMORY : TIMELINE_OK;
}

NativeWriter *native_writer_open_growing(NativeUse use) {
    static const NativeHeader header = {.magic = NATIVE_MAGIC, .version = NATIVE_VERSION};
    NativeWriter *writer = heap_allocate_zeroed(1, sizeof *writer);
    size_t piece_bytes = use == NATIVE_FOR_DISK ? NATIVE_DISK_PIECE_BYTES : NATIVE_PIECE_BYTES;
    if (!writer ||
        !ARRAY_RESERVE(writer->piece, piece_bytes + PACKED_RUN_MAX_BYTES + NATIVE_HEADERS_BYTES)) {
        heap_free(writer);
        return NULL;
    }
    memcpy(writer->piece.items, &header, sizeof header);
    writer->piece.count = sizeof header;
    writer->use = use;
    writer->piece_bytes = piece_bytes;
    return writer;
}

NativeWriter *native_writer_open(const TimelineTrace *const *traces, size_t count,
                                 TimelineWindow window) {
    NativeWriter *writer = native_writer_open_growing(NATIVE_FOR_ANYONE);
    if (!writer)
        return NULL;
    writer->traces = traces;
    writer->trace_count = count;
    writer->must_end = true;
    writer->window = window;
    for (size_t i = 0; i < count; i++)
        writer->batch.moment = GREATER(writer->batch.moment, traces[i]->moment);
    TimelineWindow own = count != 0 ? traces[0]->window : window;
    if (window.rule == TIMELINE_WINDOW_NONE) {
        window = own;
    } else if (own.rule == window.rule) {
        window.from = GREATER(window.from, own.from);
        window.to = LESSER(window.to, own.to);
    }
    if (window.rule != TIMELINE_WINDOW_NONE)
        writer_put(writer, CHUNK_WINDOW, &(StoredWindow){window.rule, window.from, window.to},
                   sizeof(StoredWindow));
    return writer;
}

void native_writer_add(NativeWriter *writer, const TimelineTrace *trace, bool last) {
    writer->added = trace;
    writer->traces = &writer->added;
    writer->trace_count = trace != NULL;
    writer->must_end = last;
}

size_t native_writer_slots_within(NativeWriter *writer, const SlotRun *run, uint64_t bytes) {
    if (bytes / PACKED_SLOT_MOST_BYTES >= run->count)
        return run->count;
    size_t count = 0;
    for (size_t step = PACKED_RUN_SLOTS; step != 0 && count != run->count;) {
        size_t end = LESSER(count + step, run->count);
        while (end != run->count && !slot_is_head(&run->slots[end]))
            end++;
        Packing packing;
        slots_pack(run->slots + count, end - count, writer->packed, &packing);
        size_t size = packing.run.packed_bytes + sizeof(StoredRunSize);
        if (size > bytes && (step > 1 || count != 0)) {
            step /= 2;
            continue;
        }
        bytes -= LESSER(size, bytes);
        count += packing.slots_read;
    }
    return count;
}

uint64_t native_writer_events_end(const NativeWriter *writer) {
    return GREATER(writer->after_events, writer->batch.since);
}

uint64_t native_writer_end_early(NativeWriter *writer) {
    uint64_t moment = native_writer_events_end(writer);
    writer->batch.moment = writer->batch.until = moment;
    return moment;
}

void native_writer_close(NativeWriter *writer) {
    if (!writer)
        return;
    heap_free(writer->piece.items);
    heap_free(writer->label_bits.items);
    heap_free(writer);
}
