/* Keeps events packed, as they are in a .timeline file. All but a few go to a scratch file, so they
 * take memory only while they are read. Where that cannot be written, they stay on the heap. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_REPACKING_H
#define TIMELINE_RUNTIME_TRACE_MERGE_REPACKING_H

#include "runtime/trace/trace.h"

typedef enum ScratchState {
    SCRATCH_UNTRIED,
    SCRATCH_OPEN,
    SCRATCH_ABSENT,
    SCRATCH_FULL
} ScratchState;

/* Set `trace`, and zero the rest. The runs that it adds cannot be read until it has finished. */
typedef struct Repacker {
    TimelineTrace *trace;
    ARRAY_OF(uint8_t) buffer; /* the bytes of the trace's last runs */
    size_t buffered_runs;
    ScratchState scratch;
    int scratch_fd;
    size_t scratch_bytes; /* of the runs that were written whole */
    size_t waiting_count;
    Slot waiting[PACKED_RUN_SLOTS];
} Repacker;

/* Adds the events that wait to the trace as one run, if there are any. False if out of memory. */
bool repacker_end_run(Repacker *repacker);

/* Copies an event to where it would go next, for the caller to add to `waiting_count`. NULL if out
 * of memory. */
static inline Slot *repacker_copy(Repacker *repacker, const Slot *event) {
    size_t size = slot_size(event);
    if (repacker->waiting_count + size > PACKED_RUN_SLOTS && !repacker_end_run(repacker))
        return NULL;
    Slot *copy = &repacker->waiting[repacker->waiting_count];
    for (size_t i = 0; i < size; i++)
        copy[i] = event[i];
    return copy;
}

/* Call it after a failure too. If it fails, the trace is only fit to be freed. */
bool repacker_finish(Repacker *repacker);

/* Gives back the pages of the trace's file, if it has one, until they are next read. A merge may
 * have thousands of traces, each too small to do that as its runs are read. */
void trace_release_file(const TimelineTrace *trace);

/* Gives back the memory of a trace's events until they are read: it packs those of an import, and
 * frees their slots. After a failure, for want of memory, the trace is only fit to be freed. */
bool trace_set_aside(TimelineTrace *trace);

#endif
