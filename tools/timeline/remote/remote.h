/* The commands that talk to a service, or start one. */
#ifndef TIMELINE_TOOL_REMOTE_H
#define TIMELINE_TOOL_REMOTE_H

#include "tools/timeline/command.h"

extern const Command streams_command, dump_command, record_command, view_command;

#endif
