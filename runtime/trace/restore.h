/* Gives a trace what rings lose of long operations, from copies of the recorder's open records.
 *
 * The copies are taken while threads go on, or as a crash left them. So they may repeat one another
 * and the trace's events, and may be out of date. The trace must own its runs, unpacked. */
#ifndef TIMELINE_RUNTIME_TRACE_RESTORE_H
#define TIMELINE_RUNTIME_TRACE_RESTORE_H

#include "runtime/trace/cells.h"
#include "runtime/trace/crash_layout.h"

/* The slots of a run that the caller's trace owns. */
static inline Slot *slot_run_writable(const SlotRun *run) {
    return (Slot *)(uintptr_t)run->slots; /* NOLINT(performance-no-int-to-ptr): drops const */
}

/* Whole events. */
typedef ARRAY_OF(Slot) SlotArray;

bool slot_array_add_all(SlotArray *array, const Slot *slots, size_t count);

static inline bool slot_array_add(SlotArray *array, const Slot *event) {
    return slot_array_add_all(array, event, slot_size(event));
}

/* Moves to the array the events of a run that were finished before a time. The caller owns the run.
 */
bool slot_array_take_earlier(SlotArray *array, SlotRun *run, uint64_t time);

/* Makes the events a run of the trace, and leaves the array empty, even on failure. */
bool slot_array_give(SlotArray *array, TimelineTrace *trace);

/* Whether an event that was finished by now is a span that had begun by `stamp`. */
static inline bool event_was_open_at(const Slot *event, uint64_t stamp) {
    return slot_kind(event) == TIMELINE_KIND_SPAN && event->start <= stamp &&
           !(slot_flags(event) & TIMELINE_RECORD_TIMED);
}

/* It keeps its stamp, which readers do not take for its end. */
static inline void event_mark_unfinished(Slot *event) {
    event->head &= ~slot_make_flags(TIMELINE_RECORD_UNWOUND | TIMELINE_RECORD_SUSPENDED);
    event->head |= slot_make_flags(TIMELINE_RECORD_UNFINISHED);
}

/* Turns the copy of a StoredSpan's slot, which `words` of its cells follow, into an event: a span
 * that is unfinished or asleep, or a begin. `event` has room for the largest. Returns the event's
 * size, or 0 if the record was being freed. */
size_t restore_finish_copy(Slot *event, size_t words, SpanPieces pieces);

/* Adds one event for each span among the copies whose end the trace lacks, in its latest state
 * before `until`, which may be NO_END. False if out of memory. */
bool restore_spans(TimelineTrace *trace, const SlotArray *copies, uint64_t until);

/* Adds to the copies what a whole event, which was finished at or after `until`, shows to have been
 * open before that. False if out of memory. */
bool restore_copy_from_later(SlotArray *copies, const Slot *event, uint64_t until);

/* ---- Begins: of async operations, the marks that begin frames, and sampled blocks ---- */

/* These two occur in blocks, rings and crash files, and are gone from a trace. */
enum {
    SLOT_FLAG_HELD = TIMELINE_RECORD_SUSPENDED, /* on a begin of which the recorder took a copy */

    /* The last cell of an event that ends an operation. It starts a slot, and is the begin itself,
     * with the head moved to the place of the value, which the two share. */
    CELL_BEGIN = 0x3f
};

ALWAYS_INLINE void slot_set_size(Slot *event, size_t slots) {
    event->head = (event->head & ~slot_make_extra(SLOT_MAX_EXTRA)) | slot_make_extra(slots - 1);
}

ALWAYS_INLINE uint64_t restore_begin_cell(size_t slots) {
    return cell_make(CELL_BEGIN, false, slots * sizeof(Slot) - sizeof(Word), 0);
}

/* Shortens an event, and the cells of its begin, until they fit in one. Returns the words left. */
size_t restore_cut_to_fit(Slot *event, const Word *cells, size_t words);

/* Appends to an event its begin, which has `words` of cells: a whole number of slots. */
ALWAYS_INLINE void restore_attach_begin(Slot *event, const Slot *begin, const Word *cells,
                                        size_t words) {
    uint64_t head = begin->head;
    if (UNLIKELY(slot_size(event) + words / SLOT_WORDS > SLOT_MAX_EXTRA)) {
        size_t left = restore_cut_to_fit(event, cells, words);
        head |= left != words ? slot_make_flags(TIMELINE_RECORD_ARGS_CUT) : 0;
        words = left;
    }
    Slot *attached = event + slot_size(event);
    size_t slots = 1;
    if (words != 0)
        slots += cells_pad(memcpy(attached + 1, cells, words * sizeof(Word)), words);
    *attached = (Slot){restore_begin_cell(slots), begin->owner, begin->start, head};
    event->head += slot_make_extra(slots);
}

/* Copies out the begin that an event carries. Returns the event's size without it, or 0 if there is
 * none. `begin` has room for the largest event. */
uint32_t restore_read_begin(const Slot *event, Slot *begin);

/* For a trace that stands alone: leaves each begin in it once, and keeps its counts true. It has
 * lost no event with a stamp in `complete`, which ends before any copy was taken, and may be empty.
 * `cleared_at` has the time of the last clear for each of its isolates. False if out of memory. */
bool restore_begins(TimelineTrace *trace, const SlotArray *copies, Interval complete,
                    const uint64_t *cleared_at);

typedef struct RemovedBegin {
    uint64_t stamp;
    uint32_t isolate;
} RemovedBegin;

/* Does the same for events that come in batches. Set the first three fields, and zero the rest. */
typedef struct KnownBegin KnownBegin;
typedef struct BeginSet {
    Interval complete; /* begins with these stamps all come by themselves, and are not tracked */
    bool keeps_marks;  /* its output will go through another set */
    uint32_t file;     /* in a series of files it starts at 1; otherwise it is 0 */

    /* The output since it was last cleared. */
    SlotArray restored;
    ARRAY_OF(RemovedBegin) removed; /* those that were repeats, or had outlived their ends */
    bool failed;                    /* for want of memory, a begin may be missing or repeated */

    KnownBegin *entries;
    size_t count, room;
    SlotArray unended; /* in a series: the begins that the next file may need */
} BeginSet;

/* Give a batch's copies before its events. */
void begin_set_add_copies(BeginSet *set, const SlotArray *copies);

/* Changes whole events in place, and returns how many slots are left. */
size_t begin_set_sift(BeginSet *set, Slot *slots, size_t count);

/* Adds the output to a trace, and to the `kept` of its isolates, which are sorted. */
bool begin_set_give(const BeginSet *set, TimelineTrace *trace);
void begin_set_clear_output(BeginSet *set);

/* For the next of a series of files: restores, in about so many slots, the begins of the trace's
 * isolates that have not ended, and forgets those of others. Returns how many did not fit. */
size_t begin_set_next_file(BeginSet *set, const TimelineTrace *trace, size_t most_slots);

/* For when ends may have been dropped: forgets the begins that are not among these copies. */
void begin_set_keep_only(BeginSet *set, const SlotArray *copies);

void begin_set_free(BeginSet *set);

#endif
