/* Finds the events that several files of one process have in common.
 *
 * Exports change ids and labels, so an event is known by its name, its times and its lane. Events
 * are remembered only where two files reach the same time of a lane and differ there, so neither
 * the parts of a rotation nor two copies of one file cost much memory. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_OVERLAP_H
#define TIMELINE_RUNTIME_TRACE_MERGE_OVERLAP_H

#include "runtime/trace/merge/state.h"

typedef struct Overlap Overlap;

/* Reads all the parts of the process. Returns NULL if out of memory. */
Overlap *overlap_open(Process *process);
void overlap_close(Overlap *overlap);

/* Give it a copy of each event of each part, the latest part first, before the ids are changed.
 * Returns whether the merge keeps the event, which it may have altered. */
bool overlap_keeps(Overlap *overlap, const Part *part, Slot *event);

/* After a part's last event: gives the end of an async operation that was open in the part, and
 * that ended at a time which no file covers. Returns false when there are no more. */
bool overlap_next_lost_end(Overlap *overlap, const Part *part, Slot *end);

/* After those: forgets the events that no earlier part can have. False if out of memory. */
bool overlap_leave_part(Overlap *overlap, const Part *part);

#endif
