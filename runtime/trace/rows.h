/* Spans on one row of a lane must nest. One that would cross another goes to the next row, and so
 * on. The model and the live profile both decide that here, so that they agree. */
#ifndef TIMELINE_RUNTIME_TRACE_ROWS_H
#define TIMELINE_RUNTIME_TRACE_ROWS_H

#include "runtime/trace/trace.h"

enum {
    ROWS_MAX_SLICES = 1 << 28,

    /* Each row costs a pass, so after these a span takes any row that is empty. */
    ROWS_THAT_NEST = 8,

    /* Perfetto closes the wrong spans of a protobuf track that is more than 255 deep. */
    DEPTH_PER_ROW = 250
};

/* A slice whose times were given, or a recorded one that such a slice may tie with or cross. */
typedef struct PlacedSlice {
    const Slot *slot;
    uint64_t lane; /* a thread, or the hash of a name */
    uint64_t start, end;
    uint32_t isolate, trace;
    uint32_t order; /* if their times and stamps tie, the first of two is outside */
    uint32_t row : 28;
    bool is_named : 1;
    bool is_hidden : 1;  /* an adjoining window drew it, so it only takes up room */
    bool is_fixed : 1;   /* it stays on row 0 */
    bool shares_end : 1; /* it ends just as its parent or child does */
} PlacedSlice;

/* A heap of spans, the first to end on top. */
typedef ARRAY_OF(PlacedSlice *) SpanHeap;

/* Zeroed, it takes heap as it needs, for the caller to free. With room in each for all the slices,
 * it takes none. */
typedef struct RowHeaps {
    SpanHeap fixed, movable;
} RowHeaps;

/* Sorts slices that are all on row 0 by isolate and lane, then parents first, and gives each its
 * row. With `limits_depth`, those too deep for one row go on in another. False if out of memory. */
bool rows_assign(PlacedSlice *slices, size_t count, bool limits_depth, RowHeaps *heaps);

#endif
