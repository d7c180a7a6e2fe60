/* A command's line, and its help. */
#ifndef TIMELINE_TOOL_OPTIONS_H
#define TIMELINE_TOOL_OPTIONS_H

#include "tools/timeline/command.h"

/* Parses `words`, the first of which is the command's name, and runs the command or its help. */
ExitStatus command_run(const Command *command, int count, char **words);

void command_print_help(const Command *command);

#endif
