/* What the recorder sets up once for the process. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROCESS_H
#define TIMELINE_RUNTIME_RECORDER_PROCESS_H

#include "runtime/trace/crash_layout.h"

/* NULL until process_start succeeds. It changes under registry_mutex. */
extern StoredProcess *stored_process;

/* Takes registry_mutex, and sets the process up if that is still to do. On failure the mutex is
 * not held. */
TimelineStatus process_start_and_lock(void);

/* Gives a forked child an origin of its own. It is safe in a signal handler. */
void process_after_fork(void);

/* The embedder's tags are text such as "release=1.4,zone=b". Check them, then set them. */
TimelineStatus process_check_tags(const char *tags);
TimelineStatus process_set_tags(const char *tags);

/* Gives a trace the process's details, origin, streams and labels. Call it after its events are
 * copied, so that it has every name that they use. False if out of memory. */
bool process_describe(TimelineTrace *trace);

#endif
