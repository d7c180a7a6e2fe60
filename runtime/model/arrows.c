/* Turns flow arguments into arrows. Only slices that are drawn take part, so no arrow dangles. */
#include "runtime/base/pacer.h"
#include "runtime/base/sort.h"
#include "runtime/model/shapes.h"

/* Recorded boundaries are this far apart, so no child is open so long before its parent's end. */
enum {
    ARROW_LANDING_MARGIN = 2
};

static bool slice_has_flow(const Slot *slice, uint64_t flow) {
    size_t at = 0;
    const Word *cell;
    while ((cell = next_flow_cell(slice, &at)) && cell[1] != flow) {
    }
    return cell != NULL;
}

static bool collect_flow_ends(Layout *layout, size_t count, const Slot *slice) {
    ShapeCursor *cursor = heap_allocate_zeroed(1, sizeof *cursor);
    Layout only_slices = *layout;
    bool ok = cursor && ARRAY_RESERVE(layout->arrows, count);
    only_slices.async.count = only_slices.frames.count = 0;
    if (ok)
        shapes_start(cursor, &only_slices, HOLDS_FLOWS);
    size_t shapes = 0;
    for (Shape shape; ok && shapes_next(cursor, &shape);) {
        ok = ++shapes % PACKED_RUN_SLOTS != 0 || pacer_step(PACKED_RUN_SLOTS);
        size_t at = 0;
        for (const Word *cell;
             ok && event_is_slice(shape.slot) && (cell = next_flow_cell(shape.slot, &at));) {
            if (slice && !slice_has_flow(slice, cell[1]))
                continue;
            bool is_source = cell_type(cell[0]) == cell_type_of(TIMELINE_TYPE_FLOW_OUT);
            ok = ARRAY_PUSH(layout->arrows, (ArrowEnd){.flow = cell[1],
                                                       .start = shape.start,
                                                       .end = event_end(shape.slot),
                                                       .slice = shape_slice_id(cursor, &shape),
                                                       .stream = (uint16_t)slot_stream(shape.slot),
                                                       .is_source = is_source});
        }
    }
    heap_free(cursor);
    return ok;
}

/* A slice that both ends and starts a flow ends it first. */
static inline int compare_by_flow(const void *left, const void *right) {
    const ArrowEnd *a = left, *b = right;
    ORDER_BY(a->flow, b->flow);
    ORDER_BY(a->start, b->start);
    ORDER_BY(a->slice, b->slice);
    ORDER_BY(a->is_source, b->is_source);
    return 0;
}

static inline int compare_by_slice(const void *left, const void *right) {
    const ArrowEnd *a = left, *b = right;
    ORDER_BY(a->is_landing, b->is_landing);
    ORDER_BY(a->slice, b->slice);
    ORDER_BY(a->id, b->id);
    return 0;
}

/* A target takes the latest source before it or, failing that, the first one while it is open. */
static void connect_flow(const Layout *layout, ArrowEnd *ends, size_t count, uint64_t *next_id) {
    ArrowEnd *source = NULL;
    for (ArrowEnd *end = ends; end != ends + count && !source; end++)
        source = end->is_source ? end : NULL;
    /* The other end of an arrow may be in another window, and there it has this same id. */
    uint64_t loose_id = hash_mix(0, ends->flow);
    for (ArrowEnd *end = ends; end != ends + count; end++) {
        if (end != ends && end->slice == end[-1].slice && end->is_source == end[-1].is_source)
            continue;
        if (end->is_source) {
            source = end;
        } else if (!source || source->slice == end->slice || source->start > end->end) {
            end->count = layout->joinable;
            end->id = loose_id;
        } else {
            end->is_landing = source > end;
            if (end->is_landing) {
                bool has_room =
                    end->end != NO_END && end->end - source->start > ARROW_LANDING_MARGIN;
                end->start = end->end = has_room ? end->end - ARROW_LANDING_MARGIN : source->start;
            }
            end->count = 1;
            end->id = (*next_id)++;
            end->stream = source->stream;
            if (source->count++ == 0)
                source->id = end->id;
        }
    }
    if (layout->joinable && source && source->count == 0) {
        source->id = loose_id;
        source->count = 1;
    }
}

bool arrows_connect(Layout *layout, size_t end_count, const Slot *slice) {
    if (!collect_flow_ends(layout, end_count, slice))
        return false;
    SORT_INLINE(layout->arrows, compare_by_flow);
    ArrowEnd *ends = layout->arrows.items;
    uint64_t next_id = layout->salt / 2 + 1;
    size_t kept = 0;
    for (size_t first = 0, end = 0; first != layout->arrows.count;) {
        while (end != layout->arrows.count && ends[end].flow == ends[first].flow)
            end++;
        connect_flow(layout, ends + first, end - first, &next_id);
        for (; first != end; first++) {
            if (ends[first].count != 0)
                ends[kept++] = ends[first];
        }
    }
    layout->arrows.count = kept;
    SORT_INLINE(layout->arrows, compare_by_slice);
    return true;
}
