/* Perfetto's protobuf format: track events on one sequence. */
#ifndef TIMELINE_RUNTIME_FORMATS_PERFETTO_WRITER_H
#define TIMELINE_RUNTIME_FORMATS_PERFETTO_WRITER_H

#include "runtime/formats/drawing/canvas.h"

enum {
    PERFETTO_INTERNED_BITS = 12
};

/* Text that was seen lately. */
typedef struct Interned {
    const char *bytes;
    uint32_t id;  /* 0 if it was seen only once, and written in place */
    uint32_t tag; /* its kind, length, cut and some of its hash, so that others seldom read it */
} Interned;

/* Zeroed, it is at the start. */
typedef struct PerfettoWriter {
    Interned *interned;
    uint32_t last_id;
    uint32_t late_shapes; /* in a row, that ended before `time` */
    uint64_t time;        /* of the incremental clock */
    bool isolates_written;
} PerfettoWriter;

/* Fills the canvas's piece, which stays empty at the end. False if out of memory. */
bool perfetto_writer_fill(PerfettoWriter *writer, Canvas *canvas);
void perfetto_writer_close(PerfettoWriter *writer);

#endif
