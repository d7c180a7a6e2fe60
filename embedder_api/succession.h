/* The parent of a daemon leaves by _exit, and so finishes nothing. A process therefore notes its
 * estate as it forks: its files, and copies of its rings. A child that finds it gone does with
 * those what its exit would have done. */
#ifndef TIMELINE_EMBEDDER_SUCCESSION_H
#define TIMELINE_EMBEDDER_SUCCESSION_H

#include "embedder_api/recording_file.h"

/* Whether the next fork is one of the first few, after which a process most likely leaves. */
bool succession_next_fork_is_early(void);

/* Tells the children that this process still runs, so that none takes a later kill for that. */
void succession_note_alive(void);

/* Both run in a signal-safe section. `recording` holds every event so far, or is NULL. */
void succession_before_fork(const RecordingFile *recording);
void succession_after_fork(bool child);

/* Tells the children that this process writes its own shutdown files, or at exit all of them. */
void succession_renounce(bool at_exit);

/* Decides, once, whether the parent has left as a daemon's does, and if so removes its crash file.
 * It may wait a moment for that, and may run in a signal-safe section. */
void succession_decide(void);

/* Also finishes the parent's recording, and writes its shutdown files, if it has ended. */
void succession_settle(void);

#endif
