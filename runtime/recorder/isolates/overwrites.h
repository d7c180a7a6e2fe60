/* Keeps a ring's `overwritten_until` true, at the cost of reading one old event for each batch.
 *
 * While batches come in order of stamp, the last event overwritten is the latest. But a thread may
 * hand over late, and then a later one can lie anywhere among those overwritten. So while a ring
 * holds such a batch, it notes its latest stamp as it fills each 64th or so, and goes by that. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_OVERWRITES_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_OVERWRITES_H

#include "runtime/recorder/isolates/ring.h"

/* Call it just before the batch is copied to `next`, which is at position `end`. */
void overwrites_note(StoredRing *ring, uint64_t end, const Slot *next, Batch batch);

/* Call it as a ring is given back. NULL does nothing. */
void overwrites_free(StoredRing *ring);

#endif
