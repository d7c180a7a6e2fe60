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

/* A forked child often leaves by _exit, which writes no shutdown file, and it may have no thread to
 * keep its recording up to date. So one that would have no crash file gets one for their sake: its
 * tail. Starting a crash file there renames it. */
typedef enum TailUse {
    TAIL_OF_RECORDING, /* it comes first */
    TAIL_OF_SHUTDOWN_FILES,
    TAIL_USES
} TailUse;

/* Tails lie beside this absolute path pattern, and are named after it. */
void crash_file_keep_tails(TailUse use, const char *pattern);

/* Also removes this process's tail, unless its shutdown files need it. */
void crash_file_end_recording_tails(void);

/* Whether a thread other than this one has a writer, so that regions cannot move. */
bool other_threads_record(void);

/* Shows the records to another process, from a file. */
typedef struct RecordsShower {
    /* While regions may move: as the crash file is filled or renamed; or, with NULL, when one would
     * be filled if the process had any. */
    void (*start)(const char *crash_path);

    void (*before_removal)(void); /* of the crash file; it may take no lock */
    void (*after_fork)(void);     /* in the child */
} RecordsShower;

/* For this process and each forked child that records. No other thread may be recording, unless the
 * crash file is in use. */
void crash_file_show_records(const RecordsShower *shower);

/* In a forked child, after arenas_after_fork. */
void crash_file_after_fork(void);

#endif
