/* Decides what is drawn, on which lane and in which order, for any format.
 *
 * Most events are drawn as they lie, and cost no memory here. Async events, frame marks and events
 * with given times go in a table, and are drawn after those, sorted. */
#ifndef TIMELINE_RUNTIME_MODEL_LAYOUT_H
#define TIMELINE_RUNTIME_MODEL_LAYOUT_H

#include "runtime/base/hints.h"
#include "runtime/model/entries.h"
#include "runtime/trace/decode.h"

/* Viewers hold times as signed numbers, and add to them. */
#define LAYOUT_LATEST_TIME (UINT64_C(1) << 62)

typedef enum LaneKind {
    LANE_THREAD,
    LANE_NAMED,
    LANE_FRAMES,
    LANE_ASYNC, /* one for each operation */
    LANE_COUNTER,
    LANE_PROCESS /* an isolate, which holds the others */
} LaneKind;

typedef struct Layout {
    const TimelineTrace *const *traces;
    size_t trace_count;
    TimelineWindow window;
    bool limits_depth; /* spans too deep for one lane go on in the next */
    bool joinable;     /* the output may be joined to that of adjoining windows */
    uint64_t salt;     /* if so, this keeps its own ids apart from theirs; else 0 */
    uint32_t last_id;  /* the largest of any thread or isolate, below LAYOUT_THREAD_LIMIT */

    /* group: entry_group. key: a thread, the hash of a name, or 0 if async. time: the start.
     * tie: a frame's end. link: how many lanes further on it is drawn, or its async begin's row. */
    Entries table;
    size_t async_rows;            /* these come first, and are sorted apart from the rest */
    ARRAY_OF(const Slot *) moved; /* other events that went into the table, in the order they lie */

    /* group: the number of a shape. key: the id of the first arrow. tie: the stream of their
     * source, doubled, plus one if this is that source. link: at a source, how many arrows leave
     * it. */
    Entries arrows;
} Layout;

enum {
    LAYOUT_THREAD_LIMIT = 1 << 30
};

/* The group of a landing. Its time is its shape's, and its link the span's row or ENTRY_NONE. */
#define ARROW_LANDING UINT64_MAX

/* The first six fields are set, and the rest zero. `scratch` is for decoding. Each of the calls
 * here that returns false has set the last error. */
bool layout_build(Layout *layout, DecodedEvent *scratch);
void layout_free(Layout *layout);

/* How many of an isolate's async events are left out because their begin is gone. */
uint64_t layout_orphans(const Layout *layout, uint32_t isolate);

static inline bool arrow_is_source(const Entry *arrow) {
    return arrow->tie & 1;
}

/* An arrow's id is `key` plus any number below this. */
static inline uint32_t arrow_fan(const Entry *arrow) {
    return arrow_is_source(arrow) ? arrow->link : 1;
}

static inline uint32_t arrow_stream(const Entry *arrow) {
    return (uint32_t)(arrow->tie >> 1);
}

/* ---- Between the parts of the layout ---- */

static inline uint64_t entry_group(uint32_t isolate, LaneKind lane) {
    return (uint64_t)isolate << 32 | lane;
}

static inline LaneKind entry_lane(const Entry *entry) {
    return (LaneKind)(entry->group & 0xff);
}

static inline bool event_is_open(const Slot *slot) {
    return slot_kind(slot) == TIMELINE_KIND_SPAN &&
           (slot_flags(slot) & TIMELINE_RECORD_UNFINISHED) != 0;
}

static inline uint64_t event_start(const Slot *slot) {
    return LESSER(slot->start, LAYOUT_LATEST_TIME);
}

/* Never before the start; after all other times if the event is an open span. */
static inline uint64_t event_end(const Slot *slot) {
    if (slot_kind(slot) != TIMELINE_KIND_SPAN)
        return event_start(slot);
    if (event_is_open(slot))
        return UINT64_MAX;
    uint64_t end = GREATER(slot->value, slot->start);
    return LESSER(end, LAYOUT_LATEST_TIME);
}

/* Spans and instants, which nest on lanes and can have arrows. */
enum {
    LAYOUT_SLICE_KINDS =
        1 << TIMELINE_KIND_SPAN | 1 << TIMELINE_KIND_INSTANT | 1 << TIMELINE_KIND_LOG
};

static inline bool event_is_slice(const Slot *slot) {
    return LAYOUT_SLICE_KINDS >> slot_kind(slot) & 1;
}

static inline bool event_is_async(const Slot *slot) {
    return slot_kind(slot) >= TIMELINE_KIND_ASYNC_BEGIN &&
           slot_kind(slot) <= TIMELINE_KIND_ASYNC_END;
}

static inline bool event_needs_entry(const Slot *slot) {
    unsigned kinds = 1 << TIMELINE_KIND_ASYNC_BEGIN | 1 << TIMELINE_KIND_ASYNC_INSTANT |
                     1 << TIMELINE_KIND_ASYNC_END | 1 << TIMELINE_KIND_FRAME;
    if (slot_flags(slot) & TIMELINE_RECORD_TIMED)
        kinds |= LAYOUT_SLICE_KINDS;
    return kinds >> slot_kind(slot) & 1;
}

/* Whether the event passes both the export's window and its trace's. */
bool layout_holds(const Layout *layout, const TimelineTrace *trace, const Slot *slot);

/* pairs.c: these link and hide the rows of all async events, or of one set of frames. */
bool pairs_match_async(Layout *layout);
void pairs_match_frames(Layout *layout, size_t first, size_t count);

/* lanes.c: moves spans to further lanes, first those that would cross others, then on request
 * those that are too deep. The rows are one lane's. */
bool lanes_untangle(Entry *entries, size_t count, bool limits_depth);

static inline bool cell_is_flow(uint64_t cell) {
    return cell_type(cell) == cell_type_of(TIMELINE_TYPE_FLOW_OUT) ||
           cell_type(cell) == cell_type_of(TIMELINE_TYPE_FLOW_IN);
}

/* The first cell from word `*at` on that has a flow's id, or NULL. Moves `*at` past it. */
ALWAYS_INLINE const Word *next_flow_cell(const Slot *slot, size_t *at) {
    for (size_t words = (size_t)(slot_size(slot) - 1) * SLOT_WORDS; *at < words;) {
        const Word *cell = slot_cells(slot) + *at;
        *at += cell_size(cell[0]);
        if (cell_is_flow(cell[0]) && cell[1] != 0)
            return cell;
    }
    return NULL;
}

/* arrows.c: `end_count` is the number of those cells in all events. */
bool arrows_connect(Layout *layout, size_t end_count);

#endif
