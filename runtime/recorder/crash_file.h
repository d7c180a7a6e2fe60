/* The life of the crash file.
 *
 * Threads write to their blocks and spans with no lock, so regions can move into a file only while
 * no other thread records. A forked child therefore starts its file as it first enters a writer,
 * and its other threads wait there. */
#ifndef TIMELINE_RUNTIME_RECORDER_CRASH_FILE_H
#define TIMELINE_RUNTIME_RECORDER_CRASH_FILE_H

#include <timeline/base.h>

typedef enum CrashFileScope {
    CRASH_FILE_OF_THIS_PROCESS,
    /* Each forked child that records gets one too, %p in the directory is the process id, and
     * failures that no call can return go to stderr. The file stays empty until the first event,
     * and goes to whichever process has that, so a parent that only forks and exits leaves none. */
    CRASH_FILE_OF_EACH_PROCESS
} CrashFileScope;

/* The directory's `path` is absolute. No other thread may be recording. Rings stay where they are.
 * Returns an errno value, or 0; EBUSY if the process has started one before. */
int crash_file_start(const char *path, CrashFileScope scope);

/* Call these from outside a writer, with no Lock held. */
bool crash_file_is_due(void);
void crash_file_start_if_due(void);

/* These take no lock. A file that cannot be deleted is marked as that of a normal exit. */
const char *crash_file_path(void);
void crash_file_remove(void);

/* A forked child often leaves by _exit, and may have no thread to keep its recording up to date. So
 * one that would have no crash file gets one beside the recording, whose absolute path pattern this
 * is: its tail. Starting a crash file there renames it. Ending them removes this process's. */
void crash_file_keep_tails(const char *pattern);
void crash_file_end_tails(void);

/* In a forked child, after arenas_after_fork. */
void crash_file_after_fork(void);

#endif
