#include "tools/timeline/files/window.h"

#include "runtime/model/shapes.h"
#include "tools/timeline/tool.h"

#include <stdlib.h>

typedef ARRAY_OF(const Slot *) Events;

/* An event may be listed twice. */
static Events list_shown_events(const TimelineTrace *trace) {
    Layout layout = {.traces = &trace, .trace_count = 1};
    need(layout_build(&layout, NULL));
    Events shown = {0};
    ShapeCursor cursor;
    shapes_start(&cursor, &layout, HOLDS_ANY);
    for (Shape shape; shapes_next(&cursor, &shape);) {
        PUSH(shown, shape.slot);
        if (shape.lane == LANE_FRAMES && shape.kind == SHAPE_SPAN)
            PUSH(shown, shape.in.frame[1].slot); /* the mark that ends the frame */
    }
    layout_free(&layout);
    return shown;
}

static int compare_places(const void *left, const void *right) {
    const Slot *const *a = left;
    const Slot *const *b = right;
    return COMPARE((uintptr_t)*a, (uintptr_t)*b);
}

void apply_window(TimelineTrace *trace) {
    if (trace->window.rule == TIMELINE_WINDOW_NONE)
        return;
    Events shown = list_shown_events(trace);
    SORT(shown, compare_places); /* into the file's order */
    trace->runs.count = 0;
    for (size_t i = 0; i < shown.count; i++) {
        if (i == 0 || shown.items[i] != shown.items[i - 1])
            PUSH(trace->runs,
                 (SlotRun){.slots = shown.items[i], .count = slot_size(shown.items[i])});
    }
    trace->window = (TimelineWindow){0};
    heap_free(shown.items);
}
