/* What the reader of a format is given. formats.h lists the readers. */
#ifndef TIMELINE_RUNTIME_FORMATS_READER_H
#define TIMELINE_RUNTIME_FORMATS_READER_H

#include "runtime/base/warnings.h"
#include "runtime/trace/trace.h"

enum {
    INPUT_HEAD_BYTES = 256 /* a format is told by so many bytes, or by all of a shorter file */
};

/* Whether the caller will look at the arguments of finished spans and instants with this name. */
typedef bool (*NeedsArgumentsFn)(const char *stream, const char *name);

/* One file, from its start, with any gzip undone. */
typedef struct Input {
    /* Stores up to `room` bytes, which is at least INPUT_HEAD_BYTES; a length of 0 is the end.
     * Returns false, with the last error set, on failure. */
    bool (*read)(struct Input *self, char *bytes, size_t room, size_t *length);
    const char *name;                 /* for messages */
    const char *mappable_path;        /* NULL unless the bytes lie in this file as they are */
    NeedsArgumentsFn needs_arguments; /* as in ReadOptions */
    bool may_skip_events;             /* likewise */
    Warnings *warnings;
    bool is_no_trace; /* a reader that fails sets it if the file has nothing of a trace in it */
} Input;

typedef bool (*RecogniseFn)(const void *head, size_t length);

/* Returns NULL, with the last error set, on failure. It neither prints nor exits. */
typedef TimelineTrace *(*ReadFn)(Input *input);

#endif
