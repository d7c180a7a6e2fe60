/* The layout of a .timeline file, as docs/format.md specifies it. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_FORMAT_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_FORMAT_H

#include "runtime/trace/trace.h"

#define NATIVE_MAGIC "\x89TLINE\r\n"

enum {
    NATIVE_VERSION = 2,
    NATIVE_MAX_ORIGINS = 1 << 16,
    NATIVE_SPARE_PERIODS = 1 << 22 /* beyond one for each record that the file has room for */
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
    CHUNK_SLOTS,    /* Slot; only version 1 has these two */
    CHUNK_PADDING,
    CHUNK_END,     /* a Word of END_ flags */
    CHUNK_BATCH,   /* StoredBatch */
    CHUNK_ORIGINS, /* StoredOrigin */
    CHUNK_PERIODS, /* StoredPeriodSet */
    CHUNK_CAUSES,  /* StoredCause */
    CHUNK_LOSSES,  /* one OtherLosses, which may be shorter or longer */
    CHUNK_EVENTS,  /* one StoredEvents */
    CHUNK_TYPES,

    /* A reader passes over a chunk of these types if it does not know it. */
    CHUNK_FIRST_OPTIONAL = 0x100,
    CHUNK_LAST_OPTIONAL = 0x1ff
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

/* It leads the chunks of one trace, or of one take from a queue. */
typedef struct StoredBatch {
    Word since, until; /* as TimelineTrace.taken; a dump has 0 and its moment */
    Word moment;
} StoredBatch;

/* The host, boot, command and tags follow, each with its NUL. */
typedef struct StoredOrigin {
    Word recorder, wall_offset_ns, process_start_ns;
    uint32_t pid, first_isolate, last_isolate;
    uint32_t length; /* of the text, which is padded to a multiple of 8 */
} StoredOrigin;

typedef enum StoredState {
    STORED_ON,
    STORED_LOST,
    STORED_STILL_ON /* up to the file's moment, but for streams that have a STORED_ON from then */
} StoredState;

/* StreamPeriods that differ only in their streams. */
typedef struct StoredPeriodSet {
    Word from, to, threshold_ns;
    uint32_t isolate;
    uint32_t state;        /* a StoredState */
    uint32_t first_stream; /* a multiple of 32, or EVERY_STREAM */
    uint32_t streams;      /* a bit for each from that one on */
} StoredPeriodSet;

typedef struct StoredCause {
    Word start, elapsed_ns, limit_ns;
    uint32_t isolate, stream;
    uint8_t is_open;
    char name[127];
} StoredCause;

typedef struct StoredRunSize {
    uint16_t slots, bytes;
} StoredRunSize;

/* The packed runs follow their sizes, back to back. */
typedef struct StoredEvents {
    Word from, to; /* these and `has_links` are as in SlotRun, for all the runs */
    uint32_t has_links;
    uint32_t run_count;
    StoredRunSize sizes[];
} StoredEvents;

_Static_assert(sizeof(Slot) == 32 && sizeof(Label) == 24 && sizeof(ThreadName) == 128 &&
                   sizeof(ProcessInfo) == 32 && sizeof(TimelineIsolateInfo) == 168,
               "files hold these as they are, so a change needs a new version");

static inline uint64_t native_padded(uint64_t size) {
    return (size + 7) / 8 * 8;
}

#endif
