/* The counts behind an isolate's live profile: a node for each path that each thread takes. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROFILE_LIVE_PROFILE_H
#define TIMELINE_RUNTIME_RECORDER_PROFILE_LIVE_PROFILE_H

#include "runtime/trace/trace.h"

typedef struct LiveRow {
    uint32_t parent;             /* an earlier row's index plus one; 0 for an outermost span */
    const Label *label, *stream; /* both NULL for the overflow */
    uint64_t count, total_ns, self_ns, max_ns;
} LiveRow;

typedef ARRAY_OF(LiveRow) LiveRows;

/* Appends the nodes of one isolate, or all that keep a profile. Paths recur, once per thread. A
 * row's count is 0 if none of its spans has ended since the last reset. */
TimelineStatus live_profile_read(TimelineIsolate *isolate, LiveRows *rows);

void live_profile_reset(TimelineIsolate *isolate);

/* For an isolate that has lost its id. Its profile goes once no open span can count into it. */
void live_profile_free(TimelineIsolate *isolate);

#endif
