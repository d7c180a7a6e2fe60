/* Puts several traces into one. */
#ifndef TIMELINE_RUNTIME_TRACE_MERGE_H
#define TIMELINE_RUNTIME_TRACE_MERGE_H

#include "runtime/base/warnings.h"
#include "runtime/trace/trace.h"

typedef struct MergeInput {
    TimelineTrace *trace;
    const char *name; /* of its file */
} MergeInput;

/* Times stay as they are, unless every input says when its time 0 was. Isolates, threads and flows
 * of different inputs stay apart. Returns NULL, with the last error set, on failure. */
TimelineTrace *traces_merge(const MergeInput *inputs, size_t count, Warnings *warnings);

#endif
