/* Indents JSON on its way out. */
#ifndef TIMELINE_RUNTIME_FORMATS_JSON_INDENTER_H
#define TIMELINE_RUNTIME_FORMATS_JSON_INDENTER_H

#include "runtime/formats/drawing/canvas.h"

/* Zeroed, it is at the start. */
typedef struct Indenter {
    size_t depth;
    bool quoted, escaped;
    char previous; /* the latest byte outside a string */
} Indenter;

/* Appends any part of compact JSON to `out`, a member to a line. False if out of memory. */
bool indenter_add(Indenter *indenter, const OutputBuffer *json, OutputBuffer *out);

#endif
