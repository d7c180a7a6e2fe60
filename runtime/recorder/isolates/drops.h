/* When events were dropped. The process remembers the latest times, for all its isolates. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_DROPS_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_DROPS_H

#include "runtime/trace/trace.h"

/* Safe anywhere: it takes no lock. `stream` may be EVERY_STREAM. */
void drops_note(uint32_t isolate, uint32_t stream, Interval time);

/* As periods_add_drops, for this process. */
bool drops_describe(TimelineTrace *trace, uint64_t since);

#endif
