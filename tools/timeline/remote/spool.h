/* A trace on its way from a VM to a file. Ours arrive in the native format, which costs the VM
 * least and can be read however early it ends; any other format is made here afterwards. */
#ifndef TIMELINE_TOOL_REMOTE_SPOOL_H
#define TIMELINE_TOOL_REMOTE_SPOOL_H

#include "runtime/platform/file.h"
#include "tools/timeline/remote/vm.h"

#define OUTPUT_OPTION                                                                              \
    { "output", 'o', "FILE", ".timeline, .json, .json.gz or .pftrace (required)" }

typedef struct Spool {
    const char *path;
    TimelineFormat arriving;
    bool is_final; /* what arrives is the file itself */
    PendingFile file;
    TimelineTrace **taker; /* if not NULL, it gets the trace, and no output is written */
} Spool;

/* Finds out now whether the output can be written, and if not prints why. Close it either way. */
bool spool_open(Spool *spool, const char *path, TimelineFormat arriving);
bool spool_write(Spool *spool, const void *bytes, size_t length);

/* Writes the output, and says in one line what it holds. `trouble` is why it ends early, or NULL.
 */
ExitStatus spool_finish(Spool *spool, const RemoteVm *vm, const char *trouble);

/* The same after a fetch into it, or else says why the fetch brought no file. */
ExitStatus spool_finish_fetch(Spool *spool, const RemoteVm *vm, Fetch *fetch, const char *trouble);

/* Says in one line what went to a path, as spool_finish does. */
ExitStatus say_what_was_saved(const char *path, const TimelineTrace *trace, const char *trouble);

void spool_close(Spool *spool);

#endif
