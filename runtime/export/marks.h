/* Walks what a layout draws: the events that are drawn as they lie, then its table's rows. */
#ifndef TIMELINE_RUNTIME_EXPORT_MARKS_H
#define TIMELINE_RUNTIME_EXPORT_MARKS_H

#include "runtime/export/layout.h"

typedef enum MarkKind {
    MARK_SPAN,
    MARK_OPEN_SPAN,
    MARK_INSTANT,
    MARK_ASYNC_BEGIN,
    MARK_ASYNC_INSTANT,
    MARK_ASYNC_END,
    MARK_COUNTER,
    MARK_LANDING /* an instant, for an arrow into a span that began before the arrow's source */
} MarkKind;

/* One thing to draw. */
typedef struct Mark {
    MarkKind kind;
    LaneKind lane;
    const TimelineTrace *trace;
    const Slot *slot;
    uint64_t start, end;
    const Entry *entry; /* NULL for an event that is drawn as it lies */
    const Entry *arrows;
    size_t arrow_count;
} Mark;

/* Zeroed but for `layout`, it is at the start. */
typedef struct MarkCursor {
    const Layout *layout;
    SlotCursor slots;
    size_t next_trace, next_moved, next_entry, next_arrow;
    uint64_t number;     /* of the next mark */
    const Slot *counted; /* an allocation whose counter is drawn, and whose instant is not yet */
    bool windowed;
    bool unhindered; /* the rest of the run's spans and instants are drawn as they lie, with no
                        arrow */
} MarkCursor;

/* False at the end. */
bool marks_next(MarkCursor *cursor, Mark *mark);

/* marks_next_event for loops that need no speed. */
const Slot *marks_search_for_event(MarkCursor *cursor);

/* False near the end of a run, too. */
static inline bool marks_at_whole_event(const SlotCursor *cursor) {
    return (uintptr_t)cursor->end - (uintptr_t)cursor->at > SLOT_MAX_EXTRA * sizeof(Slot) &&
           slot_is_head(cursor->at);
}

/* The next event of any trace, whatever the windows. Its trace is the one before `next_trace`. */
ALWAYS_INLINE const Slot *marks_next_event(MarkCursor *cursor) {
    const Slot *slot = cursor->slots.at;
    if (UNLIKELY(!marks_at_whole_event(&cursor->slots)))
        return marks_search_for_event(cursor);
    cursor->slots.at += slot_size(slot);
    return slot;
}

#endif
