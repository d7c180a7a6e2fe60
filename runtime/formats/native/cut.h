/* What a .timeline file that was cut has lost. Counts come before their events, so it can tell. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_CUT_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_CUT_H

#include "runtime/trace/trace.h"

/* The batch that the cut fell in, or after. A file that states no batch is all one. */
typedef struct LastBatch {
    Interval whole; /* the file has every event up to its start; with all the batch, to its end */
    size_t first_run;
    ARRAY_OF(uint64_t) counted; /* its events, for each of the trace's isolates */
} LastBatch;

/* Counts the missing events as dropped, and states the time in which they may lie as lost. The
 * trace's isolates are sorted. False if out of memory. */
bool cut_state_losses(TimelineTrace *trace, LastBatch *batch);

#endif
