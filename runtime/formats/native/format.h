/* The layout of a .timeline file, as docs/format.md specifies it. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_FORMAT_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_FORMAT_H

#include "runtime/trace/trace.h"

#define NATIVE_MAGIC "\x89TLINE\r\n"

enum {
    NATIVE_VERSION = 1
};

typedef struct NativeHeader {
    char magic[8];
    uint32_t version;
    uint32_t unused;
} NativeHeader;

/* Most hold any number of records of one type. */
typedef enum ChunkType {
    CHUNK_NONE,     /* never written: zeroes are what a power cut leaves */
    CHUNK_PROCESS,  /* ProcessInfo */
    CHUNK_WINDOW,   /* StoredWindow */
    CHUNK_LABELS,   /* Label */
    CHUNK_STREAMS,  /* StoredStream */
    CHUNK_THREADS,  /* ThreadName */
    CHUNK_OBJECTS,  /* StoredObject */
    CHUNK_ISOLATES, /* TimelineIsolateInfo */
    CHUNK_SLOTS,    /* Slot */
    CHUNK_PADDING,
    CHUNK_END /* a Word of END_ flags */
} ChunkType;

typedef struct ChunkHeader {
    uint32_t type; /* a ChunkType */
    uint32_t size; /* of what follows: a multiple of 8 */
} ChunkHeader;

enum {
    END_SOURCE_WAS_CUT = 1
};

typedef struct StoredWindow {
    Word rule, from, to;
} StoredWindow;

typedef struct StoredStream {
    uint32_t index;
    TimelineLabel name;
} StoredStream;

typedef struct StoredObject {
    Word serial;
    uint32_t isolate;
    uint32_t length; /* of the text after it, which is padded to a multiple of 8 */
} StoredObject;

_Static_assert(sizeof(Slot) == 32 && sizeof(Label) == 24 && sizeof(ThreadName) == 128 &&
                   sizeof(ProcessInfo) == 32 && sizeof(TimelineIsolateInfo) == 168,
               "files hold these as they are, so a change needs a new version");

static inline uint64_t native_padded(uint64_t size) {
    return (size + 7) / 8 * 8;
}

#endif
