/* Where a command's result goes. */
#ifndef TIMELINE_TOOL_OUTPUT_H
#define TIMELINE_TOOL_OUTPUT_H

#include "tools/timeline/command.h"

/* Whether `path` is, by any name, none of the command's operands. If it is one, it says so. */
bool output_spares_inputs(const char *path, const Arguments *arguments);

/* Has `print` fill a file, which appears whole or not at all. */
typedef void (*PrintFn)(FILE *to, const void *context);
ExitStatus output_print(const char *path, PrintFn print, const void *context);

ExitStatus output_trace(const TimelineTrace *trace, const char *path,
                        const TimelineWriteOptions *options);

#endif
