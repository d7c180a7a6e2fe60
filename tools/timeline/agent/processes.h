/* The processes that show their metrics in a folder (runtime/platform/metrics_folder.h). Only their
 * files are read, so none of them can make the agent wait. */
#ifndef TIMELINE_TOOL_AGENT_PROCESSES_H
#define TIMELINE_TOOL_AGENT_PROCESSES_H

#include "tools/timeline/agent/groups.h"

typedef struct Processes Processes;

/* `setting` is as for TIMELINE_METRICS. On failure it prints why, and returns NULL. */
Processes *processes_open(const char *setting, const TagLabels *labels);

/* Finds those that are new, and takes the last counts of those that have ended. */
void processes_follow(Processes *processes);

void processes_print_metrics(Processes *processes, FILE *to);
void processes_close(Processes *processes);

#endif
