/* A process that a PID names, as the commands see it. What fails here prints one line why. */
#ifndef TIMELINE_TOOL_REMOTE_PROCESS_H
#define TIMELINE_TOOL_REMOTE_PROCESS_H

#include "runtime/platform/other_process.h"
#include "tools/timeline/remote/http.h"

#include <timeline.h>

typedef struct Process {
    OtherProcess found;
    char uri[URI_LIMIT]; /* "" if it has no service */
} Process;

bool process_find(Process *process, uint32_t pid);

/* False if it has no service that can answer. */
bool process_check_service(const Process *process);

/* A service also has the isolates that have lately ended, so it is asked wherever that can work. */
bool process_is_read_directly(const Process *process);

/* Reads its memory. The copies of the library that it has give one trace. */
TimelineTrace *process_load(const Process *process);

#endif
