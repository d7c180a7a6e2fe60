/* A claim tells other processes that a file is being written. It is a lock on the descriptor that
 * writes, so it ends with that descriptor's last copy. */
#ifndef TIMELINE_RUNTIME_PLATFORM_CLAIM_H
#define TIMELINE_RUNTIME_PLATFORM_CLAIM_H

#include "runtime/platform/file.h"

/* Both do nothing where the file system has no locks. */
void claim_take(int fd);
void claim_give_up(int fd);

bool file_is_claimed(const char *path);

typedef enum Placement {
    PLACEMENT_DONE,
    PLACEMENT_CLAIMED, /* another file has the name, and is being written */
    PLACEMENT_FAILED   /* the last error says why */
} Placement;

/* As pending_file_replace, but it replaces no file that is claimed, even by a rival that starts at
 * the same moment. A file that `must_stay`, or cannot be read, is first renamed: "run.timeline"
 * becomes "run.unfinished-1.timeline", or the next free number. */
Placement pending_file_succeed(PendingFile *file, bool (*must_stay)(int fd));

#endif
