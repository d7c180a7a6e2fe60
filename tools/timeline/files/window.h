/* A native file of a time window holds more than the window: the begins and marks that events
 * inside it may need. */
#ifndef TIMELINE_TOOL_WINDOW_H
#define TIMELINE_TOOL_WINDOW_H

#include <timeline/trace.h>

/* Leaves the trace with no window, and with only the events that an export of it would show. */
void apply_window(TimelineTrace *trace);

#endif
