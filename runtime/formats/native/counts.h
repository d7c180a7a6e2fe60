/* Keeps a trace's counts true when it holds only some of the events that it was made with. */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_COUNTS_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_COUNTS_H

#include "runtime/trace/trace.h"

/* Sets each isolate's `kept` to the finished events that the runs hold for it. */
void counts_recount_kept(TimelineTrace *trace);

#endif
