/* What the steps of a merge share. processes.c groups the inputs by process and lines up their
 * clocks. Then, for each process, tables.c merges all but the events, and merge.c copies those that
 * overlap.c lets through. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_STATE_H
#define TIMELINE_RUNTIME_TRACE_MERGE_STATE_H

#include "runtime/trace/builder.h"
#include "runtime/trace/decode.h"
#include "runtime/trace/merge/merge.h"
#include "runtime/trace/merge/repacking.h"

/* One input. */
typedef struct Part {
    MergeInput *input;
    uint32_t process;      /* the index of its process's first input */
    uint64_t shift;        /* added to its times */
    uint64_t moment;       /* as its trace states it, or else that of its last event */
    uint64_t covered_from; /* the first time that it covers, if its process has other parts */
    Interval time;         /* from the first of its events to the last, once they have been read */
    bool adds_events;      /* that no later part has */
    size_t first_run, end_run; /* of the merged trace, which hold them */
} Part;

/* What the parts of a process say of one of its isolates. */
typedef struct JoinedIsolate {
    uint32_t own_id;              /* before the merge */
    const Part *last_part;        /* that lists it */
    uint64_t kept;                /* the finished events that were copied */
    TimelineIsolateInfo in_rings; /* the counts of the dump that has the greatest */
    uint64_t dropped_by_recordings;
} JoinedIsolate;

typedef struct Merge {
    TraceBuilder builder;
    Repacker repacker; /* of its events */
    Warnings *warnings;
    ARRAY_OF(Part) parts;              /* by process, then moment */
    ARRAY_OF(Interval) isolate_ranges; /* the ids that each process so far has taken */
    uint32_t highest_isolate, highest_thread;
    TextNumbering isolate_names;
    ARRAY_OF(uint32_t) name_owners; /* for each of those, the first process that has it */
} Merge;

/* The process in hand. Its isolates, threads and periods are the last of the merged trace. */
typedef struct Process {
    Merge *merge;
    Part *parts, *end;
    size_t first_isolate, first_thread, first_period;
    Numbering isolate_numbers, thread_numbers; /* each counts from those */
    ARRAY_OF(JoinedIsolate) isolates;
} Process;

/* As with the builder's calls, a failure is kept for a later look. */
static inline bool merge_note(Merge *merge, bool ok) {
    merge->builder.failed |= !ok;
    return ok;
}

static inline bool is_async(const Slot *event) {
    return slot_kind(event) >= TIMELINE_KIND_ASYNC_BEGIN &&
           slot_kind(event) <= TIMELINE_KIND_ASYNC_END;
}

/* The latest time that an event speaks of. */
static inline uint64_t last_time_of(const Slot *event) {
    bool has_end =
        slot_kind(event) == TIMELINE_KIND_SPAN && (!event_is_open(event) || slot_is_asleep(event));
    return has_end ? GREATER(event->value, event->start) : event->start;
}

/* The part's next event that its window shows, or NULL. */
static inline const Slot *part_next_event(const Part *part, SlotCursor *cursor) {
    const TimelineWindow *window = &cursor->trace->window;
    for (const Slot *event; (event = slot_cursor_next(cursor));) {
        if (window->rule == TIMELINE_WINDOW_NONE ||
            cursor->next_run > part->input->first_shown_run ||
            (!is_async(event) && slot_kind(event) != TIMELINE_KIND_FRAME &&
             window_holds(window, event)) ||
            (slot_is_of_sampled_block(event) && event->start <= window->to))
            return event;
    }
    trace_release_file(cursor->trace);
    return NULL;
}

/* processes.c: fills merge->parts, and sets the merged trace's moment. */
bool merge_find_processes(Merge *merge, MergeInput *inputs, size_t count);

/* tables.c: these come before and after the process's events. */
bool process_start_tables(Process *process, MakePeriodsPlainFn make_periods_plain);
bool process_finish_tables(Process *process);

/* These add what is new. After a failure they give NULL and 0. */
JoinedIsolate *process_isolate(Process *process, uint32_t own_id);
uint32_t process_thread_id(Process *process, uint32_t own_id);

static inline TimelineIsolateInfo *merged_isolate(const Process *process,
                                                  const JoinedIsolate *isolate) {
    return &process->merge->builder.trace->isolates
                .items[process->first_isolate + (size_t)(isolate - process->isolates.items)];
}

uint32_t merge_stream(Merge *merge, const TimelineTrace *from, uint32_t stream);

#endif
