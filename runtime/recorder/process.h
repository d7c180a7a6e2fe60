/* What the recorder sets up once for the process. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROCESS_H
#define TIMELINE_RUNTIME_RECORDER_PROCESS_H

#include "runtime/trace/crash_layout.h"

/* NULL until process_start succeeds. It changes under registry_mutex. */
extern StoredProcess *stored_process;

/* Takes registry_mutex, and sets the process up if that is still to do. On failure the mutex is
 * not held. */
TimelineStatus process_start_and_lock(void);

/* Gives a trace the process's details, streams and labels. Call it after its events are copied,
 * so that it has every name that they use. */
void process_describe(TimelineTrace *trace);

#endif
