/* What JSON may pass through on its way out: indenting, then compression. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_FILTERS_H
#define TIMELINE_RUNTIME_FORMATS_JSON_FILTERS_H

#include "runtime/formats/drawing/canvas.h"

#include <zlib.h>

/* Zeroed, it is at the start. */
typedef struct Indenter {
    size_t depth;
    bool quoted, escaped;
    char previous; /* the latest byte outside a string */
} Indenter;

/* Appends any part of compact JSON to `out`, a member to a line. False if out of memory. */
bool indenter_add(Indenter *indenter, const OutputBuffer *json, OutputBuffer *out);

/* Zeroed, it is at the start. It must not move. */
typedef struct Compressor {
    z_stream stream;
    bool started;
} Compressor;

/* Appends to `out` as much of a gzip file as is ready. Empty input ends the file. False if out of
 * memory. */
bool compressor_add(Compressor *compressor, const OutputBuffer *input, OutputBuffer *out);
void compressor_close(Compressor *compressor);

#endif
