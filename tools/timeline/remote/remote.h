/* The commands that deal with a running VM, or start a service. */
#ifndef TIMELINE_TOOL_REMOTE_H
#define TIMELINE_TOOL_REMOTE_H

#include "tools/timeline/command.h"

extern const Command ps_command, streams_command, dump_command, record_command, view_command;

/* A dump of the VM that a PID or a URI names. On failure it prints why, and returns NULL. */
TimelineTrace *load_running(const char *target);

#endif
