/* The coverage of several files of one process is the union of theirs. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_UNITE_H
#define TIMELINE_RUNTIME_TRACE_MERGE_UNITE_H

#include "runtime/trace/trace.h"

/* The periods must be plain: each file's STREAM_ON ones are only those in which it lost nothing,
 * and EVERY_STREAM only says that an isolate ended. This takes from the losses what any file
 * covers. It leaves the periods from `first` on in order, and returns false if out of memory. */
bool periods_unite(TimelineTrace *trace, size_t first);

/* Whether a stream lost its events at this time, by the periods that were so united. */
bool periods_are_lost_at(const TimelineTrace *trace, size_t first, uint32_t isolate,
                         uint32_t stream, uint64_t time);

#endif
