/* Puts the traces of several processes into one. */
#ifndef TIMELINE_TOOL_MERGE_H
#define TIMELINE_TOOL_MERGE_H

#include "tools/timeline/files/input.h"

/* Times stay as they are, unless every input says when its time 0 was. Isolates, threads and flows
 * of different inputs stay apart. Frees the inputs' traces. On failure it prints why, and returns
 * NULL. */
TimelineTrace *merge_inputs(Input *inputs, size_t count);

#endif
