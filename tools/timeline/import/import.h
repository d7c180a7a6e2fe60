/* Reads Chrome JSON, ours or another tool's, into a trace.
 *
 * parser.c turns bytes into RawEvents, and events.c turns each into slots. Events may come in any
 * order, so what joins them waits for the end of the file: pairs.c matches ends with begins,
 * flows.c ties arrows to spans, and finish.c settles ids and times. */
#ifndef TIMELINE_TOOL_IMPORT_H
#define TIMELINE_TOOL_IMPORT_H

#include "runtime/trace/trace.h"

enum {
    BYTE_SOURCE_MIN_ROOM = 1024
};

typedef struct ByteSource {
    /* Stores up to `room` bytes; a length of 0 is the end. False, with the last error, on failure.
     */
    bool (*read)(struct ByteSource *self, char *bytes, size_t room, size_t *length);
} ByteSource;

typedef struct Import {
    const char *name;     /* for messages */
    bool keeps_arguments; /* and arrows and sites; a report needs none of them */

    uint64_t unreadable_events;
    uint64_t epoch_ns; /* as in Input */
} Import;

/* Notes whatever it had to leave out. Returns NULL, with the last error set, on failure. */
TimelineTrace *import_json(Import *import, ByteSource *source);

#endif
