/* Has the model spell out what a trace leaves to it, for merging, which cannot ask the model. */
#ifndef TIMELINE_RUNTIME_FORMATS_PLAIN_TRACE_H
#define TIMELINE_RUNTIME_FORMATS_PLAIN_TRACE_H

#include "runtime/trace/merge/merge.h"

/* Replaces the periods with the plain ones of trace/merge/unite.h. Both calls return false, with
 * the last error set, on failure. */
bool periods_make_plain(TimelineTrace *trace);

/* Gives `input` the trace, even on failure, with copies of the async events and frame marks that
 * its window shows in a last run. A NULL trace is a failure. */
bool merge_input_make(MergeInput *input, TimelineTrace *trace, const char *name);

#endif
