/* Gives a trace what rings lose of long operations, from copies of the recorder's open records.
 *
 * The copies are taken while threads go on, or as a crash left them. So they may repeat one another
 * and the trace's events, and may be out of date. The trace must own its runs, unpacked. */
#ifndef TIMELINE_RUNTIME_TRACE_RESTORE_H
#define TIMELINE_RUNTIME_TRACE_RESTORE_H

#include "runtime/trace/crash_layout.h"

/* Whole events. */
typedef ARRAY_OF(Slot) SlotArray;

bool slot_array_add(SlotArray *array, const Slot *event);

/* Makes the events a run of the trace, and leaves the array empty, even on failure. */
bool slot_array_give(SlotArray *array, TimelineTrace *trace);

/* Turns the copy of a StoredSpan's slot, which `words` of its cells follow, into an event: a span
 * that is unfinished, or asleep. That takes up to two more slots. Returns the event's size, or 0 if
 * the record was being freed. */
size_t restore_finish_copy(Slot *event, size_t words, SpanPieces pieces);

/* Adds one event for each span among the copies whose end the trace lacks, in its latest state.
 * False if out of memory. */
bool restore_spans(TimelineTrace *trace, const SlotArray *copies);

/* All of the above, for a trace that stands alone. */
bool trace_restore(TimelineTrace *trace, const SlotArray *copies);

#endif
