/* Turns the files of triggers and crashes into requests in the spool. It changes none of them. */
#ifndef TIMELINE_TOOL_AGENT_WATCHER_H
#define TIMELINE_TOOL_AGENT_WATCHER_H

#include "tools/timeline/agent/spool.h"
#include "tools/timeline/command.h"
#include "tools/timeline/otlp/settings.h"

/* Set the first four, and zero the rest. */
typedef struct Watcher {
    OptionValues folders;
    char *metrics_folder; /* where processes show further folders; NULL if those are not wanted */
    AgentSpool *spool;
    DecodedPairs resource;

    /* Another thread may read these two, and set the third. Relaxed: they guard no data. */
    uint64_t files, unreadable_files;
    bool is_stopping;

    uint64_t looks;
    Numbering troubles;    /* the files and folders whose failure it has told of */
    Numbering ended_spans; /* the ids of the latest slow spans whose ends it has read */
} Watcher;

/* Goes once through the folders. */
void watcher_look(Watcher *watcher);
void watcher_free(Watcher *watcher);

#endif
