/* The files that a recording or a trigger has written, so that it can delete the oldest. */
#ifndef TIMELINE_EMBEDDER_KEPT_FILES_H
#define TIMELINE_EMBEDDER_KEPT_FILES_H

#include <timeline/base.h>

/* Zeroed, it is empty. */
typedef struct KeptFiles {
    struct KeptFile *oldest, *newest;
    size_t count;
    uint64_t bytes;
    uint64_t deleted_causes;
} KeptFiles;

TimelineStatus kept_files_add(KeptFiles *files, const char *path, uint64_t bytes);

/* Says how many slow operations the newest file names. */
void kept_files_note_causes(KeptFiles *files, uint64_t causes);

/* Deletes the oldest files until the rest are within both limits. */
void kept_files_trim(KeptFiles *files, size_t count, uint64_t bytes);

/* Frees the list, and leaves the files. */
void kept_files_forget(KeptFiles *files);

#endif
