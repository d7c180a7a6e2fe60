/* Compresses JSON on its way out. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_COMPRESSOR_H
#define TIMELINE_RUNTIME_FORMATS_JSON_COMPRESSOR_H

#include "runtime/formats/drawing/canvas.h"

typedef struct Compressor Compressor;

/* NULL if out of memory. */
Compressor *compressor_open(void);

/* Appends to `out` as much of a gzip file as is ready. Empty input ends the file. False if out of
 * memory. */
bool compressor_add(Compressor *compressor, const OutputBuffer *input, OutputBuffer *out);

/* NULL does nothing. */
void compressor_close(Compressor *compressor);

#endif
