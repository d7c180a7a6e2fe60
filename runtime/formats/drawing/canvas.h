/* What the JSON and Perfetto writers share: the shapes, the lanes met so far, and the piece of
 * output that is being filled. */
#ifndef TIMELINE_RUNTIME_FORMATS_DRAWING_CANVAS_H
#define TIMELINE_RUNTIME_FORMATS_DRAWING_CANVAS_H

#include "runtime/base/numbering.h"
#include "runtime/formats/drawing/drawing.h"

enum {
    CANVAS_PIECE_BYTES = 64 * 1024,
    CANVAS_PREFIX_BITS = 10,
    CANVAS_PREFIX_BYTES = 160,
    CANVAS_LANE_NAME_BYTES = TIMELINE_MAX_STRING + 64,
    CANVAS_SHAPE_BYTES = 1024 /* the most that a shape takes beside its text, args and arrows */
};

typedef ARRAY_OF(char) OutputBuffer;

/* All that the start of an event's encoding depends on. */
typedef struct PrefixKey {
    uint64_t head, owner;
    uint64_t place; /* its kind, and a hash of its lane or, at an async end, its begin's label */
    const TimelineTrace *trace;
} PrefixKey;

/* The start of an event's encoding, which the next with its key will repeat. */
typedef struct Prefix {
    PrefixKey key;
    uint32_t detail; /* the writer's own */
    uint8_t length;
    bool is_labelled; /* else each such event has a name of its own, which the bytes lack */
    bool is_bare;     /* such events have a label, and no arguments but those in their cells */
    char bytes[CANVAS_PREFIX_BYTES];
} Prefix;

typedef struct Track {
    uint64_t key;    /* the same in every export; never 0 */
    uint32_t number; /* small, and unique in this export */
    bool is_new;     /* the writer has yet to name it */
} Track;

typedef struct Canvas {
    Layout layout;
    ShapeCursor shapes;
    bool sources;
    size_t next_trace, next_isolate;
    OutputBuffer piece;
    Numbering lanes;      /* by their keys */
    Track latest_process; /* which each async operation asks for again */
    uint32_t latest_process_id;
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
    OutputBuffer *piece = &canvas->piece;
    return ARRAY_RESERVE(*piece, bytes + PRINT_SLACK) ? piece->items + piece->count : NULL;
}

/* The same, for the drawing and `more` bytes, with the names of its lane and its process. */
char *canvas_reserve_drawing(Canvas *canvas, size_t more);

static inline void canvas_commit(Canvas *canvas, const char *end) {
    canvas->piece.count = (size_t)(end - canvas->piece.items);
}

/* The next isolate of any trace, whose trace is stored in `*trace`. After the last it returns NULL,
 * and starts over. */
const TimelineIsolateInfo *canvas_next_isolate(Canvas *canvas, const TimelineTrace **trace);

/* ---- Lanes ---- */

/* These return false if out of memory. The shape is the one in the drawing. An async lane is never
 * new, and its number is unique only among those, and it has a key only if the layout is joinable.
 */
bool canvas_find_lane(Canvas *canvas, const Shape *shape, Track *lane);
bool canvas_find_process(Canvas *canvas, uint32_t isolate, Track *lane);

/* Valid until the next of either call. */
TimelineText canvas_lane_name(Canvas *canvas, const Shape *shape);
TimelineText canvas_process_name(Canvas *canvas, const TimelineTrace *trace, uint32_t isolate);

static inline const AsyncEvent *canvas_async_begin(const Canvas *canvas, const Shape *shape) {
    return &canvas->layout.async.items[shape->in.async->begin];
}

static inline uint32_t canvas_async_number(const Shape *shape) {
    return shape->in.async->begin + 1;
}

/* Viewers take ids from 1 to 2^31 - 1. */
static inline uint32_t canvas_process_id(uint32_t isolate) {
    return isolate & INT32_MAX ? isolate & INT32_MAX : INT32_MAX;
}

/* Whether the shape is on a thread's first lane, whose id is the thread's own. */
static inline bool canvas_is_on_thread(const Shape *shape) {
    return shape->lane == LANE_THREAD && shape_row(shape) == 0 &&
           slot_thread(shape->slot) - 1 < LAYOUT_THREAD_LIMIT - 1;
}

/* ---- Prefixes ---- */

/* Where a shape's prefix is or would go. */
typedef struct PrefixSearch {
    PrefixKey key;
    size_t index;
    const Prefix *found; /* NULL if there is none */
    bool described;      /* the drawing has what the prefix lacks; else that is nothing */
} PrefixSearch;

uint64_t canvas_place_of(const Canvas *canvas, const Shape *shape);

/* Finds a shape's prefix, and describes the shape unless that says it all. */
static inline PrefixSearch canvas_take_up(Canvas *canvas, const Shape *shape) {
    const Slot *slot = shape->slot;
    PrefixKey key = {slot->head, slot->owner,
                     shape->in.placed ? canvas_place_of(canvas, shape) : shape->kind, shape->trace};
    uint64_t mixed = (key.head + key.place + key.owner * 0xd6e8feb86659fd93U) * HASH_SPREAD;
    size_t index = (size_t)(mixed >> (64 - CANVAS_PREFIX_BITS));
    const Prefix *prefix = &canvas->prefixes[index];
    if (!canvas->prefix_known[index] || prefix->key.head != key.head ||
        prefix->key.owner != key.owner || prefix->key.place != key.place ||
        prefix->key.trace != key.trace)
        prefix = NULL;
    bool is_bare = prefix && prefix->is_bare;
    if (is_bare && (slot_size(slot) == 1 || !shape_shows_args(shape)))
        return (PrefixSearch){key, index, prefix, false};
    bool described = true;
    if (!PREFERS_SIZE && is_bare && drawing_take_usual_args(&canvas->drawing, shape->trace, slot))
        described = canvas->drawing.arg_count != 0;
    else
        drawing_describe(&canvas->drawing, &canvas->layout, shape, canvas->sources);
    return (PrefixSearch){key, index, prefix, described};
}

/* Remembers the bytes for the shape in the drawing. They must not depend on a copied name. */
void canvas_keep_prefix(Canvas *canvas, const PrefixSearch *search, uint32_t detail,
                        const char *bytes, const char *end);

#endif
