/* A tap is a bounded queue that gets a copy of each event as threads hand their blocks over.
 * Lossless recordings, sinks and feeds read one. One thread at a time may take from it. */
#ifndef TIMELINE_RUNTIME_TAP_H
#define TIMELINE_RUNTIME_TAP_H

#include "runtime/trace/trace.h"

typedef struct Tap Tap;

typedef enum TapPolicy {
    TAP_DROP_WHEN_FULL,
    TAP_WAIT_WHEN_FULL /* its reader must not record, or it could wait for itself */
} TapPolicy;

/* Gets what one isolate, or all, finish from now on. It keeps no isolate alive. */
Tap *tap_open(TimelineIsolate *isolate, size_t queue_bytes, TapPolicy policy);

/* Returns when the queue is worth taking, tap_wake is called, or the time is up. */
void tap_wait(Tap *tap, uint64_t timeout_ns);
void tap_wake(Tap *tap);

typedef enum TapReach {
    TAP_QUEUED, /* only the queue: cheapest, for a reader that is behind */
    TAP_STAGED, /* also what threads have not yet handed over, as far as there is room */
    TAP_FINAL   /* all of that and the open spans; the tap gets nothing more */
} TapReach;

/* What came since the last take, with every name that it needs. Its isolates are those that had
 * events or losses meanwhile, and `kept` and `dropped` count only those. With `borrow`, its slots
 * are not copied, and it must be freed before the next take. Returns NULL on failure. */
TimelineTrace *tap_take(Tap *tap, TapReach reach, bool borrow);

/* Stops the tap, and frees any thread that waits for it: for a reader that has failed. */
void tap_detach(Tap *tap);

void tap_close(Tap *tap);

/* Whether this is a forked child's copy, which gets nothing and has no reader thread. */
bool tap_is_inherited(const Tap *tap);

#endif
