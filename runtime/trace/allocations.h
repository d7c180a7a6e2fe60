/* What a trace says was allocated, and by what. */
#ifndef TIMELINE_RUNTIME_TRACE_ALLOCATIONS_H
#define TIMELINE_RUNTIME_TRACE_ALLOCATIONS_H

#include "runtime/trace/stacks.h"

/* Visits each block that was allocated in the trace's window or, with `only_live`, each that is
 * live at its end, however old. The sample has the time of the allocation, and its weight is the
 * bytes that the block stands for. A sampled block outlasts what its stream covers.
 *
 * The window ends at `until` if that is earlier. An isolate's sampled blocks are used if it has
 * any, and otherwise its pools' own events, which have no stacks. False if it was stopped, or
 * memory ran out. */
bool trace_each_allocation(const TimelineTrace *trace, bool only_live, uint64_t until,
                           SampleFn visit, void *context);

#endif
