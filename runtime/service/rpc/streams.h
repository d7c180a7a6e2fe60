/* Switching streams for a client, and switching them back. */
#ifndef TIMELINE_SERVICE_STREAMS_H
#define TIMELINE_SERVICE_STREAMS_H

#include "runtime/service/rpc/request.h"

/* Switches the request's isolates to its "recordedStreams", or fails the request. */
bool streams_apply_request(Request *request);

/* Which streams were on in one isolate, or in each. */
typedef struct SavedStreams SavedStreams;

/* Isolate 0 means all. Returns NULL without memory. */
SavedStreams *streams_save(uint32_t isolate);

/* Has `saved` put back what `earlier` would have in its one isolate, and frees `earlier`. */
void streams_inherit(SavedStreams *saved, SavedStreams *earlier);

/* Restoring frees it too. */
void streams_restore(SavedStreams *saved);
void streams_forget(SavedStreams *saved);

#endif
