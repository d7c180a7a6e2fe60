/* Names for native frames, from the files on this machine. */
#ifndef TIMELINE_TOOL_SYMBOLS_H
#define TIMELINE_TOOL_SYMBOLS_H

#include "runtime/trace/trace.h"

/* Fills the trace's `symbols`, once, and notes which modules it could not find. */
void name_native_frames(TimelineTrace *trace);

#endif
