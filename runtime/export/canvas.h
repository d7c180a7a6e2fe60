/* What the JSON and Perfetto writers share: the marks, the lanes met so far, and the piece of
 * output that is being filled. */
#ifndef TIMELINE_RUNTIME_EXPORT_CANVAS_H
#define TIMELINE_RUNTIME_EXPORT_CANVAS_H

#include "runtime/export/drawing.h"

enum {
    CANVAS_PIECE_BYTES = 64 * 1024,
    CANVAS_PREFIX_BITS = 10,
    CANVAS_PREFIX_BYTES = 160,
    CANVAS_LANE_NAME_BYTES = TIMELINE_MAX_STRING + 64,
    CANVAS_MARK_BYTES = 1024 /* the most that a mark takes beside its text, args and arrows */
};

typedef ARRAY_OF(char) Piece;

/* The start of an event's encoding, which the next from its site and thread will repeat. */
typedef struct Prefix {
    uint64_t head, owner;
    const TimelineTrace *trace;
    uint32_t lane_number;
    uint8_t kind; /* a MarkKind */
    uint8_t length;
    bool says_all; /* the event needs no decoding: it has no arguments of any sort */
    char bytes[CANVAS_PREFIX_BYTES];
} Prefix;

typedef struct Lane {
    uint64_t key;    /* the same in every export; never 0 */
    uint32_t number; /* small, and unique in this export */
    bool is_new;     /* the writer has yet to name it */
} Lane;

typedef struct Canvas {
    Layout layout;
    MarkCursor marks;
    bool sources;
    size_t next_trace, next_isolate;
    Piece piece;
    Lane *lanes; /* a hash table, at most half full */
    size_t lane_count, lane_room;
    Prefix *prefixes;
    uint8_t prefix_known[1 << CANVAS_PREFIX_BITS]; /* so that the others are never touched */
    char lane_name[CANVAS_LANE_NAME_BYTES];
    Drawing drawing;
} Canvas;

/* Zeroed but for the layout's first fields and `sources`. Close it even if this fails. */
bool canvas_open(Canvas *canvas);
void canvas_close(Canvas *canvas);

static inline bool canvas_is_full(const Canvas *canvas) {
    return canvas->piece.count >= CANVAS_PIECE_BYTES;
}

/* Where to write up to `bytes`, or NULL if out of memory. */
static inline char *canvas_reserve(Canvas *canvas, size_t bytes) {
    Piece *piece = &canvas->piece;
    return ARRAY_RESERVE(*piece, bytes + PRINT_SLACK) ? piece->items + piece->count : NULL;
}

/* The same, for the drawing and `more` bytes, with the names of its lane and its process. */
char *canvas_reserve_drawing(Canvas *canvas, size_t more);

static inline void canvas_commit(Canvas *canvas, const char *end) {
    canvas->piece.count = (size_t)(end - canvas->piece.items);
}

/* Describes the next isolate of any trace in the drawing, or returns NULL after the last and starts
 * over. `*trace` is set to its trace. */
const TimelineIsolateInfo *canvas_next_isolate(Canvas *canvas, const TimelineTrace **trace);

/* ---- Lanes ---- */

/* These return false if out of memory. The mark is the one in the drawing. An async lane is never
 * new, and its number is unique only among those. */
bool canvas_find_lane(Canvas *canvas, const Mark *mark, Lane *lane);
bool canvas_find_process(Canvas *canvas, uint32_t isolate, Lane *lane);

/* Valid until the next of either call. */
TimelineText canvas_lane_name(Canvas *canvas, const Mark *mark);
TimelineText canvas_process_name(Canvas *canvas, const TimelineTrace *trace, uint32_t isolate);

/* Viewers take ids from 1 to 2^31 - 1. */
static inline uint32_t canvas_process_id(uint32_t isolate) {
    return isolate & INT32_MAX ? isolate & INT32_MAX : INT32_MAX;
}

/* Whether the mark is on a thread's first lane, whose id is the thread's own. */
static inline bool canvas_is_on_thread(const Mark *mark) {
    return mark->lane == LANE_THREAD && !(mark->entry && mark->entry->link != 0) &&
           slot_thread(mark->slot) - 1 < LAYOUT_THREAD_LIMIT - 1;
}

/* ---- Prefixes ---- */

static inline size_t canvas_prefix_index(const Mark *mark) {
    uint64_t mixed = mark->slot->head + mark->slot->owner * 0xd6e8feb86659fd93U + mark->kind;
    return (size_t)((mixed ^ mixed >> 29) * 0x9e3779b97f4a7c15U >> (64 - CANVAS_PREFIX_BITS));
}

/* NULL if no mark like this one is remembered. */
static inline const Prefix *canvas_find_prefix(const Canvas *canvas, const Mark *mark) {
    size_t index = canvas_prefix_index(mark);
    const Prefix *prefix = &canvas->prefixes[index];
    return canvas->prefix_known[index] && prefix->head == mark->slot->head &&
                   prefix->owner == mark->slot->owner && prefix->trace == mark->trace &&
                   prefix->kind == mark->kind && !mark->entry
               ? prefix
               : NULL;
}

/* Remembers the bytes for the mark in the drawing, if they depend only on its head and owner. */
void canvas_keep_prefix(Canvas *canvas, const Mark *mark, uint32_t lane_number, const char *bytes,
                        const char *end);

#endif
