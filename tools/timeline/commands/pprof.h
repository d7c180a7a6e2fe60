/* A call tree in pprof's format, for `convert`. */
#ifndef TIMELINE_TOOL_PPROF_H
#define TIMELINE_TOOL_PPROF_H

#include "tools/timeline/command.h"

/* Reads the operands and --of. On failure it prints why. */
ExitStatus convert_to_pprof(const Arguments *arguments, const char *path);

#endif
