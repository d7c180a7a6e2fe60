/* What a crash file holds: the recorder's own memory, as the process left it.
 *
 * The file is a row of regions, each led by a RegionHeader: one for the file, then arenas, which
 * hold the other regions. Version 1 has no region for the file, and no arenas around its regions.
 * Most hold an array of items, `stride` bytes apart, each of which starts with one of the structs
 * here; the rest of an item is private to the process. A kill can fall between any two stores, so
 * each struct says which of its fields is written last. */
#ifndef TIMELINE_RUNTIME_CRASH_LAYOUT_H
#define TIMELINE_RUNTIME_CRASH_LAYOUT_H

#include "runtime/trace/trace.h"

#include <timeline/isolate.h>

/* Ends the stem of a crash file that holds the last events of a forked child. */
#define CRASH_TAIL_SUFFIX "-tail"

#define CRASH_MAGIC "\x89TLCRASH"

enum {
    CRASH_VERSION = 2,
    BLOCK_SLOTS = 256,
    DROPS_KEPT = 1024,
    MAX_ARENAS = 1024
};

typedef enum RegionType {
    REGION_UNUSED,
    REGION_PROCESS,      /* one StoredProcess */
    REGION_LABELS,       /* Labels back to back, up to one whose `size`, written last, is 0 */
    REGION_THREAD_NAMES, /* ThreadNames; unused while `id`, written last, is 0 */
    REGION_ISOLATES,     /* StoredIsolates */
    REGION_RING,         /* one StoredRing */
    REGION_BLOCKS,       /* StoredBlocks */
    REGION_SPANS,        /* StoredSpans */
    REGION_SPILLS,       /* StoredSpills */
    REGION_FILE,         /* one StoredFile */
    REGION_ARENA,        /* one StoredArena, then regions */
    REGION_PERIODS,      /* StoredPeriods */

    /* These are there once metrics are started: see metrics.h. */
    REGION_METRICS,    /* one StoredMetrics */
    REGION_SERIES,     /* StoredSeries */
    REGION_HISTOGRAMS, /* StoredHistograms */
    REGION_COUNTERS    /* StoredCounters */
} RegionType;

/* The items start right after it. A header of zeroes ends the file: it was being extended. */
typedef struct RegionHeader {
    char magic[8];
    uint32_t version;
    uint32_t type; /* a RegionType */
    Word size;     /* in bytes, with this header */
    uint32_t stride;
    uint32_t unused;
    Word private_to_process[12];
} RegionHeader;

typedef struct StoredFile {
    Word identity;           /* of the file itself, which a copy lacks; see mapped_file_use */
    Word size;               /* raised after each arena is added */
    uint32_t owner;          /* the id of the process that records here; 0 until one does */
    uint32_t incomplete;     /* 1 once a region has found no room */
    uint32_t ended_normally; /* 1 once the process has tried to delete the file */
    uint32_t was_replaced;   /* 1 once the records have moved on to another file */
    Word private_to_process[8];
} StoredFile;

typedef struct StoredArena {
    Word used; /* in bytes from the arena's header; raised after each region is added */
    Word unused[15];
} StoredArena;

/* The addresses of a live process's arenas, with 0 in each free place. It is in no file: a beacon
 * (platform/beacon.h) leads another process to it. An arena keeps its place. Arenas of records
 * never go, and their regions keep their types. */
typedef struct ArenaDirectory {
    Word records[MAX_ARENAS], rings[MAX_ARENAS];
} ArenaDirectory;

/* Events of one stream, or of EVERY_STREAM, were dropped from `from` up to `to`. */
typedef struct StoredDrop {
    Word source; /* written last: isolate (32), stream (32) */
    Word from, to;
} StoredDrop;

/* The process's latest drops, and the bounds of those that they have replaced. */
typedef struct StoredDrops {
    Word forgotten_from, forgotten_to;
    Word forgotten_streams; /* a bit for each */
    uint32_t count;         /* of the entries ever made, which go round */
    uint32_t unused;
    StoredDrop latest[DROPS_KEPT];
} StoredDrops;

typedef struct StoredProcess {
    ProcessInfo info;
    Word file_size;        /* in version 1, as StoredFile.size */
    uint32_t stream_count; /* written last */
    TimelineLabel streams[TIMELINE_MAX_STREAMS];

    /* Version 1 ends here. */
    uint32_t unused;
    Origin origin;
    OtherLosses losses;
    StoredDrops drops;
} StoredProcess;

typedef struct StoredIsolate {
    uint32_t id; /* written last; 0 while unused */
    char name[sizeof((TimelineIsolateInfo){0}).name];
    Word dropped;

    /* Version 1 ends here. */
    Word left_out;      /* events that went to rings which found no room in the file */
    Word cleared_until; /* events with earlier stamps were cleared, or stayed in a fork's parent */
    Word own_rings;     /* a bit for each stream that has a ring of its own */
    Word shared_until;  /* the shared ring got no event of those streams from this stamp on */
    Word unheld;        /* how many begins were past the caps on what is open */
} StoredIsolate;

#define PERIOD_LASTS UINT64_MAX

/* Some of an isolate's streams were on from `from` up to `to`, or still are. */
typedef struct StoredPeriod {
    uint32_t isolate;    /* written last; 0 while unused */
    uint32_t is_summary; /* it stands for many, so that time counts as lost */
    Word streams;        /* a bit for each */
    Word from, to;
    Word threshold_ns;
} StoredPeriod;

/* Slots and events that have ever been appended. */
typedef struct RingTotals {
    Word slots, events;
} RingTotals;

/* The `isolate` of a ring that has a copy of what a recording has yet to write. Its events may also
 * be in blocks and other rings. */
#define RING_OF_QUEUE UINT32_MAX

/* Position p is at slots[p % capacity]. Positions from all of `cleared.slots`, `oldest` and
 * `reserved - capacity`, up to `totals[current].slots`, are valid. A ring grows by being copied to
 * a larger region, so for a moment two have the same serial and the same events. */
typedef struct StoredRing {
    uint32_t isolate; /* written last */
    uint32_t current; /* 0 or 1; flipped once the other totals are written */
    Word capacity;
    Word reserved; /* raised after `overwritten_until`, and before slots are overwritten */
    RingTotals totals[2];
    RingTotals cleared;
    Word overwritten_until; /* every overwritten event has an earlier stamp; 0 in version 1 */
    uint32_t stream;        /* whose own ring it is, or EVERY_STREAM for the shared one */
    uint32_t is_left_out;   /* of the file, so never 1 there */
    uint32_t unused[4];

    /* These three are private to the process: see overwrites.h. */
    Word appended_until;   /* every event so far has an earlier stamp */
    Word out_of_order_end; /* the position at which the latest late batch gets overwritten */
    Word segments;         /* a pointer, or 0 */

    /* Version 1 has its slots here. */
    Word serial;
    Word full_capacity; /* what it may grow to */
    Word oldest;        /* positions before this were overwritten while it could not grow */
    uint32_t queue_of;  /* for a queue's ring, its isolate, or RING_OF_QUEUE for all; else 0 */
    uint32_t padding[9];
    Slot slots[];
} StoredRing;

/* A thread's latest events. Some may be in rings too: a ring's event is a copy if it has this
 * block's thread, and a stamp no earlier than that of this block's first event. An event whose
 * isolate is 0, or is not among the StoredIsolates, was cleared or released. */
typedef struct StoredBlock {
    Slot slots[BLOCK_SLOTS];
    Word published; /* written last: slots (32), events (32) */
    Word meter;     /* where the thread's Meter is in the process; not in version 1 */

    /* Metrics have counted the events with stamps up to this; not in version 1. */
    Word counted_until;
} StoredBlock;

enum {
    SPAN_INLINE_WORDS = 16
};

/* What a span keeps of its finished pieces. It is zeroed until the span is first suspended. */
typedef struct SpanPieces {
    Word first_start, earlier_ns;
    Word latest_thread; /* as in Slot.owner */
} SpanPieces;

/* Open while `generation`, written last, is odd. It may also have just been published, so that a
 * block holds it too. The slot's head has no extra slots. While a span sleeps its thread is 0, and
 * its value is the end of its latest piece. A record may instead hold the begin of an async
 * operation or a frame that is open (restore.h). */
typedef struct StoredSpan {
    Slot slot;
    Word generation;
    uint32_t cell_words;
    uint32_t spill; /* if not 0, the cells are in the StoredSpill with this id */
    Word cells[SPAN_INLINE_WORDS];
    SpanPieces pieces; /* not in version 1 */
} StoredSpan;

typedef struct StoredSpill {
    Word id;
    Word cells[SLOT_MAX_CELL_WORDS];
} StoredSpill;

#endif
