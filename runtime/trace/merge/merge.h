/* Puts several traces into one. Those of one process are joined, with each isolate and each event
 * once. Different processes stay apart, on one time axis. docs/cli.md has the rules. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_MERGE_H
#define TIMELINE_RUNTIME_TRACE_MERGE_MERGE_H

#include "runtime/base/warnings.h"
#include "runtime/trace/trace.h"

typedef struct MergeInput {
    TimelineTrace *trace; /* the merge may free it, and then leaves NULL here */
    const char *name;     /* of its file */

    /* Only the model can tell which async events and frame marks a window shows. So in a trace that
     * has a window, those count only in the runs from this one on, where the caller puts them. */
    size_t first_shown_run;
} MergeInput;

/* Gives a trace the plain periods of unite.h, which takes the model. */
typedef bool (*MakePeriodsPlainFn)(TimelineTrace *trace);

/* Returns NULL, with the last error set, on failure. */
TimelineTrace *traces_merge(MergeInput *inputs, size_t count, MakePeriodsPlainFn make_periods_plain,
                            Warnings *warnings);

#endif
