/* References to a VM's objects. An event holds only a serial number; the pointer is in a capped
 * table of its isolate's, which is all that the collector has to visit. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_OBJECTS_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_OBJECTS_H

#include "runtime/trace/trace.h"

/* Has the VMs describe the objects that the trace's events refer to. False if out of memory. */
bool objects_describe(TimelineTrace *trace);

/* After this, the VM is never called again. */
void objects_stop(TimelineIsolate *isolate);

void objects_free(TimelineIsolate *isolate);
void objects_after_fork(TimelineIsolate *isolate);

#endif
