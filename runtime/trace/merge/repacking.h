/* Keeps events packed in memory, as they are in a .timeline file. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_REPACKING_H
#define TIMELINE_RUNTIME_TRACE_MERGE_REPACKING_H

#include "runtime/trace/trace.h"

/* Events that wait to be packed. */
typedef struct WaitingRun {
    size_t count;
    Slot slots[PACKED_RUN_SLOTS];
} WaitingRun;

/* Adds them to the trace as one run, if there are any. False if out of memory. */
bool waiting_run_pack(WaitingRun *run, TimelineTrace *trace);

/* Copies an event to where it would go next, for the caller to count. NULL if out of memory. */
static inline Slot *waiting_run_copy(WaitingRun *run, TimelineTrace *trace, const Slot *event) {
    size_t size = slot_size(event);
    if (run->count + size > PACKED_RUN_SLOTS && !waiting_run_pack(run, trace))
        return NULL;
    Slot *copy = &run->slots[run->count];
    for (size_t i = 0; i < size; i++)
        copy[i] = event[i];
    return copy;
}

/* Packs the events of an import, and frees their slots. Other traces stay as they are. After a
 * failure, for want of memory, the trace is only fit to be freed. */
bool trace_repack(TimelineTrace *trace);

#endif
