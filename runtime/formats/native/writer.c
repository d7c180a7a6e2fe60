#include "runtime/formats/native/writer.h"

#include "runtime/base/hints.h"
#include "runtime/formats/native/format.h"
#include "runtime/trace/decode.h"

#include <string.h>

enum {
    NATIVE_PIECE_BYTES = 60 << 10,
    NATIVE_LONG_RUN = 512,        /* slots; shorter runs are gathered into one piece */
    NATIVE_CHUNK_SLOTS = 1 << 24, /* keeps a chunk's size within its 32 bits */
    NATIVE_KNOWN_THREADS = 4096
};

/* The parts of a trace, in the order that makes any start of the file readable. */
typedef enum WriterPart {
    WRITER_PROCESS,
    WRITER_STREAMS,
    WRITER_USED_NAMES,
    WRITER_ALL_LABELS,
    WRITER_ALL_THREADS,
    WRITER_OBJECTS,
    WRITER_ISOLATES,
    WRITER_SLOTS,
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
    size_t next;     /* in that part's table */
    SlotCursor rest; /* of the current run */

    /* What the file already has. */
    uint64_t offset;
    ProcessInfo process;
    size_t streams, labels;
    ARRAY_OF(uint8_t) label_bits;
    Word thread_hashes[NATIVE_KNOWN_THREADS]; /* by id; an evicted name is sent again */
    uint32_t latest_thread;

    ARRAY_OF(char) piece;
    size_t chunk_at; /* the piece's last chunk, which takes more records of this type */
    ChunkType chunk_type;
    const char *in_place; /* slots that follow the piece */
    size_t in_place_bytes;
};

/* Adds zeroed bytes to the piece; NULL once the writer has failed. */
static char *writer_extend(NativeWriter *writer, size_t size) {
    writer->failed = writer->failed || !ARRAY_RESERVE(writer->piece, size);
    if (writer->failed)
        return NULL;
    writer->piece.count += size;
    return memset(writer->piece.items + writer->piece.count - size, 0, size);
}

/* Counts `size` more bytes into a chunk of this type. */
static void writer_grow_chunk(NativeWriter *writer, ChunkType type, size_t size) {
    if (writer->chunk_type != type) {
        writer->chunk_type = type;
        writer->chunk_at = writer->piece.count;
        writer_extend(writer, sizeof(ChunkHeader));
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
    char *place = writer_extend(writer, padded);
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
    Word *known = &writer->thread_hashes[thread->id % NATIVE_KNOWN_THREADS];
    if (*known != hash)
        writer_put(writer, CHUNK_THREADS, &clean, sizeof clean);
    *known = hash;
}

static void writer_put_object(NativeWriter *writer, const ObjectDescription *object) {
    StoredObject stored = {object->serial, object->isolate, object->length};
    writer_put(writer, CHUNK_OBJECTS, &stored, sizeof stored);
    writer_put(writer, CHUNK_OBJECTS, object->text, object->length);
}

/* Yields the run, or as much as a chunk takes, without copying it. */
static void writer_put_in_place(NativeWriter *writer) {
    const Slot *start = writer->rest.at, *end = writer->rest.end;
    if (end - start > NATIVE_CHUNK_SLOTS) {
        const Slot *latest = start + NATIVE_CHUNK_SLOTS;
        for (end = latest - SLOT_MAX_EXTRA; end != latest && !slot_is_head(end);)
            end++;
    }
    writer->rest.at = end;
    writer->in_place = (const char *)start;
    writer->in_place_bytes = (size_t)(end - start) * sizeof(Slot);
    writer->chunk_type = CHUNK_NONE;
    writer_grow_chunk(writer, CHUNK_SLOTS, writer->in_place_bytes);
}

static bool writer_keeps(const NativeWriter *writer, const Slot *slot) {
    return window_needs(&writer->window, slot) && window_needs(&writer->rest.trace->window, slot);
}

static bool writer_put_slots(NativeWriter *writer) {
    SlotCursor *rest = &writer->rest;
    const Slot *slot = slot_cursor_next(rest);
    if (!slot)
        return false;
    if (writer->window.rule == TIMELINE_WINDOW_NONE &&
        rest->trace->window.rule == TIMELINE_WINDOW_NONE && rest->end - slot >= NATIVE_LONG_RUN) {
        rest->at = slot;
        writer_put_in_place(writer);
    } else if (writer_keeps(writer, slot)) {
        writer_put(writer, CHUNK_SLOTS, slot, slot_size(slot) * sizeof(Slot));
    }
    return true;
}

/* Puts the names that the next event needs. False if there is none. */
static bool writer_put_used_names(NativeWriter *writer, const TimelineTrace *trace) {
    const Slot *slot = slot_cursor_next(&writer->rest);
    if (!slot || !writer_keeps(writer, slot))
        return slot != NULL;
    writer_put_label(writer, trace, slot_label(slot));
    const Word *cells = slot_cells(slot);
    size_t words = (size_t)(slot_size(slot) - 1) * SLOT_WORDS;
    for (size_t at = 0; at < words; at += cell_size(cells[at]))
        writer_put_label(writer, trace, cell_key(cells[at]));
    if (slot_thread(slot) != writer->latest_thread) {
        writer->latest_thread = slot_thread(slot);
        const ThreadName *thread = trace_find_thread(trace, writer->latest_thread);
        if (thread)
            writer_put_thread(writer, thread);
    }
    return true;
}

static void writer_begin_trace(NativeWriter *writer, const TimelineTrace *trace) {
    if (memcmp(&writer->process, &trace->process, sizeof writer->process) != 0)
        writer_put(writer, CHUNK_PROCESS, &trace->process, sizeof trace->process);
    writer->process = trace->process;
    writer->was_cut |= trace->was_cut;
    writer->latest_thread = 0;
    while (!writer->failed && writer->label_bits.count * 8 < trace->label_count)
        writer->failed = !ARRAY_PUSH(writer->label_bits, 0);
}

/* Puts the next record of the current part. False if there is none. */
static bool writer_put_next(NativeWriter *writer, const TimelineTrace *trace) {
    size_t i = writer->next++;
    switch (writer->part) {
    case WRITER_PROCESS:
        writer_begin_trace(writer, trace);
        return false;
    case WRITER_STREAMS:
        if (writer->streams >= trace->stream_count)
            return false;
        i = writer->streams++;
        writer_put_label(writer, trace, trace->streams[i]);
        writer_put(writer, CHUNK_STREAMS, &(StoredStream){(uint32_t)i, trace->streams[i]},
                   sizeof(StoredStream));
        return true;
    case WRITER_USED_NAMES:
        return writer->use != NATIVE_FOR_DISK && writer_put_used_names(writer, trace);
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
    case WRITER_OBJECTS:
        if (i < trace->objects.count)
            writer_put_object(writer, &trace->objects.items[i]);
        return i < trace->objects.count;
    case WRITER_ISOLATES:
        if (i < trace->isolates.count)
            writer_put(writer, CHUNK_ISOLATES, &trace->isolates.items[i],
                       sizeof(TimelineIsolateInfo));
        return i < trace->isolates.count;
    default:
        return writer_put_slots(writer);
    }
}

static void writer_fill_piece(NativeWriter *writer) {
    while (writer->trace_count != 0) {
        if (writer->failed || writer->in_place_bytes != 0 ||
            writer->piece.count >= NATIVE_PIECE_BYTES)
            return;
        if (writer_put_next(writer, writer->traces[0]))
            continue;
        writer->next = 0;
        writer->rest = (SlotCursor){.trace = writer->traces[0]};
        if (++writer->part == WRITER_DONE) {
            writer->part = WRITER_PROCESS;
            writer->traces++;
            writer->trace_count--;
        }
    }
    if (writer->must_end)
        writer_put(writer, CHUNK_END, &(Word){writer->was_cut ? END_SOURCE_WAS_CUT : 0},
                   sizeof(Word));
    writer->must_end = false;
}

TimelineStatus native_writer_next(NativeWriter *writer, const char **bytes, size_t *length) {
    if (writer->in_place_bytes != 0 && !writer->failed) {
        *bytes = writer->in_place;
        *length = writer->use == NATIVE_FOR_DISK ? writer->in_place_bytes
                                                 : LESSER(writer->in_place_bytes, (size_t)64 << 10);
        writer->in_place += *length;
        writer->in_place_bytes -= *length;
    } else {
        writer_fill_piece(writer);
        *bytes = writer->piece.items;
        *length = writer->failed ? 0 : writer->piece.count;
        writer->piece.count = 0;
        writer->chunk_type = CHUNK_NONE;
    }
    writer->offset += *length;
    return writer->failed ? TIMELINE_ERROR_MEMORY : TIMELINE_OK;
}

NativeWriter *native_writer_open_growing(NativeUse use) {
    static const NativeHeader header = {.magic = NATIVE_MAGIC, .version = NATIVE_VERSION};
    NativeWriter *writer = heap_allocate_zeroed(1, sizeof *writer);
    if (!writer || !ARRAY_RESERVE(writer->piece, 64 << 10)) {
        heap_free(writer);
        return NULL;
    }
    memcpy(writer->piece.items, &header, sizeof header);
    writer->piece.count = sizeof header;
    writer->use = use;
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

void native_writer_close(NativeWriter *writer) {
    if (!writer)
        return;
    heap_free(writer->piece.items);
    heap_free(writer->label_bits.items);
    heap_free(writer);
}
