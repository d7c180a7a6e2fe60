/* Async operations that have ended, packed. A query that only adds them up then needs about ten
 * bytes for each, where the layout's and the model's tables take 176. */
#ifndef TIMELINE_RUNTIME_MODEL_FINISHED_ASYNC_H
#define TIMELINE_RUNTIME_MODEL_FINISHED_ASYNC_H

#include "runtime/trace/trace.h"

/* A segment that has async events. */
typedef struct AsyncSegment {
    uint64_t earliest;     /* of their times */
    uint32_t index;        /* among all segments */
    uint32_t async_before; /* how many async events the segments before it have */
} AsyncSegment;

/* Zeroed, it is empty. */
typedef struct FinishedAsync {
    ARRAY_OF(AsyncSegment) sources; /* the layout's first pass lists these */
    ARRAY_OF(SlotRun) runs;         /* in each, every begin is followed by its end */

    /* Of the events that are not hidden, with the operations' instants, which are not kept. */
    uint64_t events, first, last;
} FinishedAsync;

struct Layout;

/* For a layout of one trace. Packs its finished operations, and puts the events of the open ones in
 * its table. False, with the last error set, on failure. */
bool finished_async_fill(FinishedAsync *finished, struct Layout *layout);
void finished_async_free(FinishedAsync *finished);

#endif
