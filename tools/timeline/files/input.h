/* Reads a trace from any kind of file. */
#ifndef TIMELINE_TOOL_INPUT_H
#define TIMELINE_TOOL_INPUT_H

#include "tools/timeline/command.h"

typedef enum InputDetail {
    INPUT_FOR_ANALYSIS, /* JSON keeps only the arguments that a report shows */
    INPUT_WHOLE
} InputDetail;

typedef struct Input {
    const char *name; /* for messages */
    TimelineTrace *trace;
    uint64_t unreadable_events;
    uint64_t epoch_ns; /* since 1970, if the file says when its time 0 was; else 0 */
} Input;

/* As load_trace. The caller frees input->trace. */
bool input_load(Input *input, const char *path, InputDetail detail);

/* False, with a message, if more than one operand is standard input. */
bool inputs_are_distinct(const Arguments *arguments);

#endif
