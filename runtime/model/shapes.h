/* Walks what a layout draws: the events that are drawn as they lie, then its table's rows. */
#ifndef TIMELINE_RUNTIME_MODEL_SHAPES_H
#define TIMELINE_RUNTIME_MODEL_SHAPES_H

#include "runtime/model/layout.h"

typedef enum ShapeKind {
    SHAPE_SPAN,
    SHAPE_OPEN_SPAN,
    SHAPE_INSTANT,
    SHAPE_ASYNC_BEGIN,
    SHAPE_ASYNC_INSTANT,
    SHAPE_ASYNC_END,
    SHAPE_COUNTER,
    SHAPE_LANDING /* an instant, for an arrow into a span that began before the arrow's source */
} ShapeKind;

/* One thing to draw. */
typedef struct Shape {
    ShapeKind kind;
    LaneKind lane;
    const TimelineTrace *trace;
    const Slot *slot;
    uint64_t start, end;
    const Entry *entry; /* NULL for an event that is drawn as it lies */
    const Entry *arrows;
    size_t arrow_count;
} Shape;

/* Zeroed but for `layout`, it is at the start. */
typedef struct ShapeCursor {
    const Layout *layout;
    SlotCursor slots;
    size_t next_trace, next_moved, next_entry, next_arrow;
    uint64_t number;     /* of the next shape */
    const Slot *counted; /* an allocation whose counter is drawn, and whose instant is not yet */
    bool windowed;
    bool unhindered; /* the rest of the run's spans and instants are drawn as they lie, with no
                        arrow */
} ShapeCursor;

/* False at the end. */
bool shapes_next(ShapeCursor *cursor, Shape *shape);

/* shapes_next_event for loops that need no speed. */
const Slot *shapes_search_for_event(ShapeCursor *cursor);

/* False near the end of a run, too. */
static inline bool shapes_at_whole_event(const SlotCursor *cursor) {
    return (uintptr_t)cursor->end - (uintptr_t)cursor->at > SLOT_MAX_EXTRA * sizeof(Slot) &&
           slot_is_head(cursor->at);
}

/* The next event of any trace, whatever the windows. Its trace is the one before `next_trace`. */
ALWAYS_INLINE const Slot *shapes_next_event(ShapeCursor *cursor) {
    const Slot *slot = cursor->slots.at;
    if (UNLIKELY(!shapes_at_whole_event(&cursor->slots)))
        return shapes_search_for_event(cursor);
    cursor->slots.at += slot_size(slot);
    return slot;
}

#endif
