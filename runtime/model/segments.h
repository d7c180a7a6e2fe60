/* A segment is a few hundred events as they lie in a trace, with a note of their times and kinds.
 * After the first pass over a trace, each later one reads only the segments that concern it. */
#ifndef TIMELINE_RUNTIME_MODEL_SEGMENTS_H
#define TIMELINE_RUNTIME_MODEL_SEGMENTS_H

#include "runtime/base/hints.h"
#include "runtime/trace/decode.h"

/* What some event of a segment is, or has. */
typedef enum SegmentContent {
    HOLDS_SPANS = 1,
    HOLDS_POINTS = 2,
    HOLDS_LINKED = 4, /* events that mean nothing alone, as event_is_linked says */
    HOLDS_FLOWS = 8,
    HOLDS_PIECES = 16, /* of spans that are suspended at some time */
    HOLDS_SAMPLES = 32,
    HOLDS_POOLS = 64,
    HOLDS_LOGS = 128,
    HOLDS_SHAPES = HOLDS_SPANS | HOLDS_POINTS /* events that are drawn as they lie */
} SegmentContent;

typedef struct Segment {
    const SlotRun *run;
    size_t offset;        /* of its first slot in the run */
    uint64_t first, last; /* the earliest start and the latest end */
    uint32_t trace;       /* an index */
    uint16_t count;       /* of slots */
    uint8_t contents;
} Segment;

typedef ARRAY_OF(Segment) Segments;

/* Where an event lies: its segment's index, and below that its slot's. */
typedef uint64_t EventPlace;

enum {
    PLACE_SLOT_BITS = 10,
    SEGMENT_LOOK_AHEAD = 64 /* slots; events of mixed sizes defeat the processor's own foresight */
};
_Static_assert(PACKED_RUN_SLOTS + SLOT_MAX_EXTRA < 1 << PLACE_SLOT_BITS, "a segment's slots");

/* Set `segments` and `wanted`, and zero the rest. Its events last until it leaves their segment. */
typedef struct SegmentCursor {
    const Segments *segments;
    unsigned wanted; /* it passes over a segment with none of these contents */
    const Segment *segment;
    const Slot *first, *at, *end;
    Slot unpacked[PACKED_RUN_SLOTS];
} SegmentCursor;

/* Goes to the start of a segment. */
void segment_cursor_enter(SegmentCursor *cursor, const Segment *segment);

/* Goes to the next one that is wanted. False at the end. */
bool segment_cursor_advance(SegmentCursor *cursor);

/* Goes to an event, and returns it. */
const Slot *segment_cursor_seek(SegmentCursor *cursor, EventPlace place);

/* Asks for a slot and the two after it, which need not exist. */
ALWAYS_INLINE void event_prefetch(const Slot *slot) {
    __builtin_prefetch(slot);
    __builtin_prefetch((const void *)((uintptr_t)slot + 2 * sizeof(Slot)));
}

/* The next whole event of this segment, or NULL. */
ALWAYS_INLINE const Slot *segment_next_event(SegmentCursor *cursor) {
    if (!IS_MINIMAL)
        event_prefetch((const Slot *)((uintptr_t)cursor->at + SEGMENT_LOOK_AHEAD * sizeof(Slot)));
    return slots_next_event(&cursor->at, cursor->end);
}

/* The next of any segment that is wanted, or NULL. */
ALWAYS_INLINE const Slot *segments_next_event(SegmentCursor *cursor) {
    const Slot *slot;
    while (UNLIKELY(!(slot = segment_next_event(cursor))) && segment_cursor_advance(cursor)) {
    }
    return slot;
}

/* For a slot of the current segment, or its end. */
static inline EventPlace segment_cursor_place(const SegmentCursor *cursor, const Slot *slot) {
    return (EventPlace)(cursor->segment - cursor->segments->items) << PLACE_SLOT_BITS |
           (EventPlace)(slot - cursor->first);
}

/* Copies of events from packed runs. Zeroed, it is empty. */
typedef struct EventCopies {
    ARRAY_OF(Slot *) blocks;
    size_t room; /* in the last block */
} EventCopies;

const Slot *event_copies_add(EventCopies *copies, const Slot *event);

/* An event of the current segment, where it lasts as long as the trace and the copies do. NULL if
 * out of memory. */
static inline const Slot *event_copies_keep(EventCopies *copies, const SegmentCursor *cursor,
                                            const Slot *event) {
    return IS_MINIMAL || cursor->segment->run->slots ? event : event_copies_add(copies, event);
}

void event_copies_free(EventCopies *copies);

#endif
