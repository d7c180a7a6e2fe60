/* The one decoder of slots. It trusts nothing in them. */
#ifndef TIMELINE_RUNTIME_DECODE_H
#define TIMELINE_RUNTIME_DECODE_H

#include "runtime/base/hints.h"
#include "runtime/base/pacer.h"
#include "runtime/trace/trace.h"

/* The run's `count` slots: where they lie, or unpacked into `room`. What is damaged in a packed run
 * reads as slots that are no heads. */
const Slot *slot_run_read(const SlotRun *run, Slot room[PACKED_RUN_SLOTS]);

/* Give it the runs of a mapped file in order, with their offsets. `*latest` starts as 0, and is the
 * offset of the latest run that gives pages back. Returns whether this one does. */
static inline bool slot_run_plan_release(SlotRun *run, size_t offset, size_t file_size,
                                         size_t *latest) {
    const size_t kept = 2 << 20; /* about what a reader keeps, on each side of it */
    if (offset - *latest < kept)
        return false;
    run->release_before = (uint32_t)LESSER(offset, 2 * kept);
    run->release_after = (uint32_t)LESSER(file_size - offset, 2 * kept);
    *latest = offset;
    return true;
}

/* The head of the next whole event from `*at` on, or NULL. Moves `*at` past it. */
static inline const Slot *slots_next_event(const Slot **at, const Slot *end) {
    while (*at != end) {
        const Slot *slot = (*at)++;
        if (slot_is_head(slot) && slot_size(slot) <= (size_t)(end - slot)) {
            *at = slot + slot_size(slot);
            return slot;
        }
    }
    return NULL;
}

/* Zeroed but for `trace`, it is at the start. */
typedef struct SlotCursor {
    const TimelineTrace *trace;
    size_t next_run;
    const Slot *at, *end;
    Slot unpacked[PACKED_RUN_SLOTS];
} SlotCursor;

/* The head of the next whole event, whatever the trace's window; NULL at the end. An event of a
 * packed run lasts only until the next call. */
static inline const Slot *slot_cursor_next(SlotCursor *cursor) {
    for (;;) {
        const Slot *slot = slots_next_event(&cursor->at, cursor->end);
        if (slot)
            return slot;
        if (cursor->next_run == cursor->trace->runs.count)
            return NULL;
        const SlotRun *run = &cursor->trace->runs.items[cursor->next_run++];
        if (run->count != 0) {
            cursor->at = slot_run_read(run, cursor->unpacked);
            cursor->end = cursor->at + run->count;
        }
    }
}

/* The same, but it ends early if the thread's pacer says so. */
static inline const Slot *slot_cursor_next_paced(SlotCursor *cursor) {
    return cursor->at != cursor->end || pacer_step(0) ? slot_cursor_next(cursor) : NULL;
}

/* A record, and room for the most arguments that one can have. */
typedef struct DecodedEvent {
    TimelineRecord record;
    TimelineField args[SLOT_MAX_CELL_WORDS / CELL_WORDS];
} DecodedEvent;

/* Decodes a whole event. Its text points into the trace. False if its kind is unknown. */
bool decode_event(const TimelineTrace *trace, const Slot *slot, DecodedEvent *event);

/* Only the name of a whole event. */
TimelineText decode_name(const TimelineTrace *trace, const Slot *slot);

/* The same for one that has no label. */
TimelineText decode_copied_name(const Slot *slot);

/* Whether a whole event, taken alone, is in the window. */
static inline bool window_holds(const TimelineWindow *window, const Slot *slot) {
    if (window->rule == TIMELINE_WINDOW_NONE)
        return true;
    bool unfinished = (slot_flags(slot) & TIMELINE_RECORD_UNFINISHED) != 0;
    if (window->rule == TIMELINE_WINDOW_FINISHED)
        return !unfinished && window->from <= slot_stamp(slot) && slot_stamp(slot) <= window->to;
    uint64_t end = slot_kind(slot) == TIMELINE_KIND_SPAN       ? slot->value
                   : slot_kind(slot) == SLOT_KIND_SCRIPT_STACK ? slot_stamp(slot)
                                                               : slot->start;
    return window->from <= window->to && slot->start <= window->to &&
           (unfinished || end >= window->from);
}

/* Whether the event may give one in a window its name, its start or its lane. An async end counts
 * too, or its begin would seem to last into the window. A block may be live in it. */
static inline bool slot_matters_outside_window(const Slot *slot) {
    uint32_t kind = slot_kind(slot);
    return (kind >= TIMELINE_KIND_ASYNC_BEGIN && kind <= TIMELINE_KIND_ASYNC_END) ||
           kind == TIMELINE_KIND_FRAME || slot_is_of_sampled_block(slot) ||
           (kind == TIMELINE_KIND_SPAN && (slot_flags(slot) & TIMELINE_RECORD_TIMED));
}

static inline bool window_needs(const TimelineWindow *window, const Slot *slot) {
    return window_holds(window, slot) || slot_matters_outside_window(slot);
}

/* False if it needs no event of the run, which then need not be read. */
static inline bool window_may_need_run(const TimelineWindow *window, const SlotRun *run) {
    return window->rule == TIMELINE_WINDOW_NONE || run->time.to == 0 || run->has_links ||
           (run->time.from <= window->to && run->time.to >= window->from);
}

#endif
