/* An event's bytes: the same in a thread's block, a ring, a trace and a file.
 *
 * An event is one head Slot, then up to 127 slots of cells. Only a head starts with the byte 0xFF,
 * so a reader that lands anywhere, as in a wrapped ring, finds the next event with no index.
 * Text that would put 0xFF there has 0xFE instead; neither is ever valid UTF-8. */
#ifndef TIMELINE_RUNTIME_SLOT_H
#define TIMELINE_RUNTIME_SLOT_H

#include <timeline/trace.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "slots are little-endian");

typedef uint64_t Word __attribute__((aligned(8)));

typedef struct Slot {
    Word head;  /* from the low bit: 0xFF (8), kind (4), flags (5), extra slots (7), stream (16),
                   label (24) */
    Word owner; /* isolate (32), thread (32) */
    Word start;
    Word value; /* a span's end, a counter's number, an async id or a log's level */
} Slot;

enum {
    SLOT_WORDS = 4,
    SLOT_MARKER = 0xff,
    SLOT_MAX_EXTRA = 127,
    SLOT_MAX_CELL_WORDS = SLOT_MAX_EXTRA * SLOT_WORDS,
    SLOT_MAX_STREAM = 0xffff,
    SLOT_MAX_LABEL = 0xffffff,
    SLOT_KIND_SHIFT = 8,
    SLOT_FLAGS_SHIFT = 12,
    SLOT_EXTRA_SHIFT = 17,
    SLOT_STREAM_SHIFT = 24,
    SLOT_LABEL_SHIFT = 40,

    /* Beside the TimelineKinds, where a counter is signed. */
    SLOT_KIND_COUNTER_UINT = 14,
    SLOT_KIND_COUNTER_DOUBLE = 15,

    /* These are no TimelineRecords; stacks.h reads them. A sample's value is CPU time in ns, and
     * its cells are its native frames, and an imported one's script frames. A script's stack
     * belongs to the samples of its isolate and thread whose starts lie from its start to its
     * stamp. */
    SLOT_KIND_SAMPLE = 10,
    SLOT_KIND_SCRIPT_STACK = 11,

    /* Nor are these; allocations.h reads them. The value is a block's address, and the label is its
     * pool. A block is stated as it is allocated, and again once its script's stack is known. That
     * and its free have the time of the allocation in CELL_FIRST_START. */
    SLOT_KIND_SAMPLED_BLOCK = 12,
    SLOT_KIND_SAMPLED_FREE = 13,

    /* On a sampled block: it may be gone though the trace has no free of it. */
    SLOT_FLAG_NOT_LIVE = TIMELINE_RECORD_UNWOUND,

    /* On a frame's mark: the mark after it is lost, so it only ends the frame before. */
    SLOT_FLAG_BEGINS_NO_FRAME = TIMELINE_RECORD_UNWOUND
};

/* It ends the name of a pool's events once it has lacked the size of a free. */
#define POOL_INEXACT_SUFFIX " (inexact)"

/* The lane of the spans that were ended on another thread than they ran on. */
#define MOVED_SPANS_LANE "Moved spans"

static inline uint64_t slot_make_head(uint32_t kind, uint32_t stream, TimelineLabel label) {
    return SLOT_MARKER | (uint64_t)kind << SLOT_KIND_SHIFT | (uint64_t)stream << SLOT_STREAM_SHIFT |
           (uint64_t)label << SLOT_LABEL_SHIFT;
}

static inline uint64_t slot_make_flags(uint32_t record_flags) {
    return (uint64_t)record_flags << SLOT_FLAGS_SHIFT;
}

static inline uint64_t slot_make_extra(size_t slots) {
    return (uint64_t)slots << SLOT_EXTRA_SHIFT;
}

static inline uint64_t slot_make_owner(uint32_t isolate, uint32_t thread) {
    return isolate | (uint64_t)thread << 32;
}

static inline bool slot_is_head(const Slot *slot) {
    return (slot->head & 0xff) == SLOT_MARKER;
}

static inline uint32_t slot_kind(const Slot *slot) {
    return (uint32_t)(slot->head >> SLOT_KIND_SHIFT) & 0xf;
}

static inline uint32_t slot_flags(const Slot *slot) {
    return (uint32_t)(slot->head >> SLOT_FLAGS_SHIFT) & 0x1f;
}

/* The slots that the event takes, its head included. */
static inline uint32_t slot_size(const Slot *slot) {
    return 1 + ((uint32_t)(slot->head >> SLOT_EXTRA_SHIFT) & SLOT_MAX_EXTRA);
}

static inline uint32_t slot_stream(const Slot *slot) {
    return (uint32_t)(slot->head >> SLOT_STREAM_SHIFT) & SLOT_MAX_STREAM;
}

static inline TimelineLabel slot_label(const Slot *slot) {
    return (TimelineLabel)(slot->head >> SLOT_LABEL_SHIFT);
}

static inline uint32_t slot_isolate(const Slot *slot) {
    return (uint32_t)slot->owner;
}

static inline uint32_t slot_thread(const Slot *slot) {
    return (uint32_t)(slot->owner >> 32);
}

static inline const Word *slot_cells(const Slot *slot) {
    return (const Word *)(slot + 1);
}

/* When the event was finished. It strictly increases along each thread's events, so with the
 * thread it identifies one. The event must be whole. */
static inline uint64_t slot_stamp(const Slot *slot) {
    if ((slot_flags(slot) & TIMELINE_RECORD_TIMED) && slot_size(slot) > 1)
        return slot_cells(slot)[1];
    return slot_kind(slot) == TIMELINE_KIND_SPAN ? slot->value : slot->start;
}

/* A cell is an even number of words. The first holds, from the low bit: type (8), cut (8), text
 * length (16) and key label (32). Then comes one word of value, or the text. Zero words are
 * padding. A type is a TimelineType plus one, or one of these. */
enum {
    CELL_PADDING = 0,
    CELL_NAME = 0x20,  /* text: the name of an event whose label is 0 */
    CELL_KEY = 0x21,   /* text: the key of the next cell, whose key label is 0 */
    CELL_TIMED = 0x22, /* first in a timed event: the key is its lane, the value its stamp */
    /* Every piece of a span that is suspended at some time has both of these, with key 0. The
     * first, with the isolate and the name, tells the pieces of one operation from all others. */
    CELL_FIRST_START = 0x23,  /* the start of its first piece */
    CELL_EARLIER_NS = 0x24,   /* the length of its earlier pieces together, kept or not */
    CELL_ABANDONED = 0x25,    /* in the empty last piece of one that never ran again; value 0 */
    CELL_SCRIPT_FRAME = 0x28, /* see stacks.h */
    CELL_NATIVE_FRAME = 0x29,
    CELL_BYTES = 0x2a,      /* that a sampled block stands for; key 0 */
    CELL_SPAN_FRAME = 0x2b, /* a span that was open as a block was allocated, as a script's frame */
    CELL_WORDS = 2
};

static inline uint32_t cell_type_of(TimelineType type) {
    return (uint32_t)type + 1;
}

static inline uint64_t cell_make(uint32_t type, bool cut, size_t length, TimelineLabel key) {
    return type + ((uint64_t)cut << 8) + ((length | (uint64_t)key << 16) << 16);
}

static inline uint32_t cell_type(uint64_t cell) {
    return cell & 0xff;
}

static inline bool cell_is_cut(uint64_t cell) {
    return (cell >> 8 & 1) != 0;
}

static inline uint32_t cell_length(uint64_t cell) {
    return (uint32_t)(cell >> 16) & 0xffff;
}

static inline TimelineLabel cell_key(uint64_t cell) {
    return (TimelineLabel)(cell >> 32);
}

/* The words of a cell with so many bytes of text; a value's cell has none. */
static inline size_t cell_words(size_t length) {
    return (length + 8 + 15) / sizeof(Word) & ~(size_t)1;
}

/* The words of the cell that starts with this word. */
static inline size_t cell_size(uint64_t cell) {
    return cell_words(cell_length(cell));
}

/* The first cell of this type in a whole event, or NULL. */
static inline const Word *slot_find_cell(const Slot *slot, uint32_t type) {
    const Word *cells = slot_cells(slot);
    size_t words = (size_t)(slot_size(slot) - 1) * SLOT_WORDS;
    for (size_t at = 0; at < words; at += cell_size(cells[at])) {
        if (cell_type(cells[at]) == type)
            return cells + at;
    }
    return NULL;
}

/* When the operation of a whole event began. */
static inline uint64_t slot_first_start(const Slot *slot) {
    const Word *cell = slot_find_cell(slot, CELL_FIRST_START);
    return cell ? cell[1] : slot->start;
}

static inline bool slot_is_of_sampled_block(const Slot *slot) {
    return slot_kind(slot) == SLOT_KIND_SAMPLED_BLOCK || slot_kind(slot) == SLOT_KIND_SAMPLED_FREE;
}

static inline bool event_is_open(const Slot *slot) {
    return slot_kind(slot) == TIMELINE_KIND_SPAN &&
           (slot_flags(slot) & TIMELINE_RECORD_UNFINISHED) != 0;
}

/* Whether the event stands for a span that was asleep when the trace was taken. Such an event is
 * on no lane. Its start is that of the span's first piece, its value is the end of the latest, and
 * its CELL_EARLIER_NS counts them all. */
static inline bool slot_is_asleep(const Slot *slot) {
    uint32_t asleep = TIMELINE_RECORD_UNFINISHED | TIMELINE_RECORD_SUSPENDED;
    return slot_kind(slot) == TIMELINE_KIND_SPAN && (slot_flags(slot) & asleep) == asleep;
}

#endif
