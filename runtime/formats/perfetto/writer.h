/* Perfetto's protobuf format: track events on one sequence. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_WRITER_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_WRITER_H

#include "runtime/formats/facts.h"
#include "runtime/formats/perfetto/stacks.h"

enum {
    PERFETTO_INTERNED_BITS = 12,
    PERFETTO_COPIED_BYTES = 128 * 1024
};

/* Text that was seen lately. */
typedef struct Interned {
    const char *bytes; /* a label's, or a copy; NULL while it has no id */
    uint32_t id;       /* 0 if it was seen only once, and written in place */
    uint32_t tag; /* its kind, length, cut and some of its hash, so that others seldom read it */
} Interned;

typedef struct InternTable {
    Interned entries[1 << PERFETTO_INTERNED_BITS];
    size_t copied_bytes;
    char copies[PERFETTO_COPIED_BYTES];
} InternTable;

typedef enum PerfettoPart {
    PERFETTO_PART_START,
    PERFETTO_PART_ISOLATES,
    PERFETTO_PART_EVENTS,
    PERFETTO_PART_SAMPLES,
    PERFETTO_PART_FACTS,
    PERFETTO_PART_DONE
} PerfettoPart;

/* Zeroed, it is at the start. */
typedef struct PerfettoWriter {
    PerfettoPart part;
    InternTable *interned;
    uint32_t last_id;
    uint32_t late_shapes; /* in a row, that ended before `time` */
    uint64_t time;        /* of the incremental clock */
    bool has_metadata;
    uint64_t metadata_time;
    StackWriter stacks;
    FactsWriter facts;
    OutputBuffer facts_text;
} PerfettoWriter;

/* Fills the canvas's piece, which stays empty at the end. False if out of memory. */
bool perfetto_writer_fill(PerfettoWriter *writer, Canvas *canvas);
void perfetto_writer_close(PerfettoWriter *writer);

#endif
