/* Has the model spell out what a trace leaves to it, for merging, which cannot ask the model. */
#ifndef TIMELINE_RUNTIME_FORMATS_PLAIN_TRACE_H
#define TIMELINE_RUNTIME_FORMATS_PLAIN_TRACE_H

#include "runtime/trace/trace.h"

/* Replaces the periods with the plain ones of trace/merge/unite.h. Both calls return false, with
 * the last error set, on failure. */
bool periods_make_plain(TimelineTrace *trace);

/* Adds a run with copies of the async events and frame marks that the trace's window shows. */
bool trace_add_shown_run(TimelineTrace *trace);

#endif
