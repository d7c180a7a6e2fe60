/* Walks what an export draws: the events that are drawn as they lie, then the layout's tables. */
#ifndef TIMELINE_RUNTIME_MODEL_SHAPES_H
#define TIMELINE_RUNTIME_MODEL_SHAPES_H

#include "runtime/model/layout.h"

typedef enum ShapeKind {
    SHAPE_SPAN,
    SHAPE_OPEN_SPAN,
    SHAPE_INSTANT,
    SHAPE_ASYNC_BEGIN, /* or a sleeping span */
    SHAPE_ASYNC_INSTANT,
    SHAPE_ASYNC_END,
    SHAPE_COUNTER,
    SHAPE_LANDING /* an instant, for an arrow into a span that began before the arrow's source */
} ShapeKind;

typedef enum LaneKind {
    LANE_THREAD,
    LANE_NAMED,
    LANE_FRAMES,
    LANE_ASYNC, /* one for each operation */
    LANE_COUNTER,
    LANE_PROCESS /* an isolate, which holds the others */
} LaneKind;

/* One thing to draw. Its slot lasts until the next. */
typedef struct Shape {
    ShapeKind kind;
    LaneKind lane;
    const TimelineTrace *trace;
    const Slot *slot;
    uint64_t start, end;
    union {                        /* by `lane` */
        const PlacedSlice *placed; /* NULL for an event that is drawn as it lies */
        const Frame *frame;
        const AsyncEvent *async;
    } in;
    const ArrowEnd *arrows;
    size_t arrow_count;
} Shape;

/* NULL unless the shape is a slice that has been placed. */
static inline const PlacedSlice *shape_placement(const Shape *shape) {
    return shape->lane <= LANE_NAMED ? shape->in.placed : NULL;
}

static inline uint32_t shape_row(const Shape *shape) {
    const PlacedSlice *placed = shape_placement(shape);
    return placed ? placed->row : 0;
}

typedef struct ShapeCursor {
    const Layout *layout;
    const TimelineTrace *trace; /* of the current segment */
    size_t next_moved, next_async, next_placed, next_frame, next_arrow;
    const Slot *counted; /* an allocation whose counter is drawn, and whose instant is not yet */
    bool in_tables;
    bool unhindered; /* the rest of the segment's slices are drawn as they lie, with no arrow */
    SegmentCursor events;
} ShapeCursor;

/* It passes over the segments that have none of the `wanted` SegmentContents. */
void shapes_start(ShapeCursor *cursor, const Layout *layout, unsigned wanted);

/* False at the end. */
bool shapes_next(ShapeCursor *cursor, Shape *shape);

/* For the latest shape, if that is a slice. */
static inline SliceId shape_slice_id(const ShapeCursor *cursor, const Shape *shape) {
    return shape->in.placed
               ? SLICE_PLACED | (SliceId)(shape->in.placed - cursor->layout->placed.items)
               : segment_cursor_place(&cursor->events, shape->slot);
}

#endif
