/* Where each event belongs: in which operation, on which lane and row, and at which end of which
 * arrow. Both the model's walks and the shapes that exports draw stand on it.
 *
 * Most events belong just where they lie, and cost no memory here. Linked ones go in tables. */
#ifndef TIMELINE_RUNTIME_MODEL_LAYOUT_H
#define TIMELINE_RUNTIME_MODEL_LAYOUT_H

#include "runtime/model/events.h"
#include "runtime/model/finished_async.h"
#include "runtime/model/segments.h"
#include "runtime/trace/rows.h"

/* In place of an index in one of the tables. */
#define NO_INDEX UINT32_MAX

enum {
    LAYOUT_TRACE_BITS = 28,
    LAYOUT_MAX_TRACES = 1 << LAYOUT_TRACE_BITS,
    LAYOUT_LOOK_AHEAD = 16
};

/* Sorted tables jump about the trace, so the event of a later row is asked for early. */
#define LOOK_AHEAD(table, index)                                                                   \
    if (!IS_MINIMAL && (table).count - (index) > LAYOUT_LOOK_AHEAD)                                \
    event_prefetch((table).items[(index) + LAYOUT_LOOK_AHEAD].slot)

/* An async begin, instant or end, or a sleeping span, which is a begin that nothing ends. */
typedef struct AsyncEvent {
    const Slot *slot;
    uint64_t time;
    uint32_t isolate;
    uint32_t begin; /* its operation's, or NO_INDEX if that is gone; until sorted, its order */
    uint32_t end;   /* of a begin's operation; NO_INDEX while that is open */
    uint32_t trace : LAYOUT_TRACE_BITS;
    uint32_t is_asleep : 1;
    uint32_t is_hidden : 1; /* by a window, or for want of its begin */
} AsyncEvent;

/* A frame, known by the mark that starts it. */
typedef struct Frame {
    const Slot *slot;
    uint64_t set; /* the hash of its name */
    uint64_t start, stamp;
    uint64_t end; /* the start of the set's next frame, or NO_END */
    uint32_t isolate, trace;
    bool is_hidden;
} Frame;

/* A slice that is drawn: its EventPlace, or this bit and its index among the placed ones. */
typedef uint64_t SliceId;
#define SLICE_PLACED (UINT64_C(1) << 63)

/* One end of an arrow. Each arrow has an id of its own, because viewers would join the targets of
 * one flow into a chain. */
typedef struct ArrowEnd {
    uint64_t flow;
    uint64_t start, end; /* of its slice; for a landing, both are when it lands */
    SliceId slice;
    uint64_t id;     /* of the first arrow; the others follow it */
    uint32_t count;  /* of arrows, which only a source has several of */
    uint16_t stream; /* of the source */
    bool is_source;
    bool is_landing; /* its slice began before the source, so it gets an instant of its own */
} ArrowEnd;

/* Sees each segment during the first pass, which saves unpacking it again. */
typedef struct SegmentReader {
    bool (*read)(struct SegmentReader *self, SegmentCursor *cursor);
} SegmentReader;

typedef struct Layout {
    /* Set these first, and zero the rest. */
    const TimelineTrace *const *traces;
    size_t trace_count;
    TimelineWindow window; /* beside each trace's own */
    bool has_arrows;
    bool limits_depth; /* spans too deep for one row go on in the next; only protobuf needs it */
    bool joinable;     /* the output may be joined to that of adjoining windows */
    uint64_t salt;     /* if so, this keeps its own ids apart from theirs; else 0 */
    FinishedAsync *finished; /* if not NULL, operations that end go there, and not in `async` */

    uint64_t events;       /* that are not hidden */
    uint64_t first, last;  /* their earliest start, and their latest start or end */
    uint32_t last_id;      /* the largest of any thread or isolate, below LAYOUT_THREAD_LIMIT */
    bool has_orphans;      /* some async event has lost its begin */
    bool has_samples;      /* or other events of SAMPLED_KINDS */
    bool has_older_pieces; /* some suspended piece does not state its past */
    Segments segments;
    EventCopies copies;
    ARRAY_OF(AsyncEvent) async;   /* by isolate, then time */
    ARRAY_OF(Frame) frames;       /* by isolate and set, then time */
    ARRAY_OF(PlacedSlice) placed; /* by isolate and lane, then parents first */
    ARRAY_OF(EventPlace) moved;   /* the recorded slices among those, in order */
    ARRAY_OF(ArrowEnd) arrows;    /* by slice, and landings last */
} Layout;

enum {
    LAYOUT_THREAD_LIMIT = 1 << 30,
    LAYOUT_MAX_LINKED = ROWS_MAX_SLICES
};

/* `reader` may be NULL. Each call here that returns false has set the last error. Free the layout
 * either way. */
bool layout_build(Layout *layout, SegmentReader *reader);
void layout_free(Layout *layout);

/* How many of an isolate's async events are left out because their begin is gone. */
uint64_t layout_orphans(const Layout *layout, uint32_t isolate);

static inline bool layout_has_window(const Layout *layout, uint32_t trace) {
    return layout->window.rule != TIMELINE_WINDOW_NONE ||
           layout->traces[trace]->window.rule != TIMELINE_WINDOW_NONE;
}

/* Whether the event, taken alone, passes both the layout's window and its trace's. */
bool layout_holds(const Layout *layout, uint32_t trace, const Slot *slot);

/* ---- The steps of layout_build ---- */

/* The table must have room. Of two events with the same times, the lesser `order` comes first. */
static inline void layout_add_async(Layout *layout, const Slot *slot, uint32_t trace,
                                    uint32_t order) {
    layout->async.items[layout->async.count++] = (AsyncEvent){.slot = slot,
                                                              .time = event_start(slot),
                                                              .isolate = slot_isolate(slot),
                                                              .trace = trace % LAYOUT_MAX_TRACES,
                                                              .is_asleep = slot_is_asleep(slot),
                                                              .begin = order};
}

/* pairs.c sorts these tables, and finds each operation's ends. */
bool pairs_match_async(Layout *layout);
void pairs_match_frames(Layout *layout);

/* arrows.c connects the flows, of which the events have about `end_count` ends. With a `slice`, it
 * takes only the flows that this has. */
bool arrows_connect(Layout *layout, size_t end_count, const Slot *slice);

#endif
