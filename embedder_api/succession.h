/* The parent of a daemon leaves by _exit, and so writes no shutdown file. It therefore copies its
 * rings as it forks, and a child that finds it gone writes those files in its place. */
#ifndef TIMELINE_EMBEDDER_SUCCESSION_H
#define TIMELINE_EMBEDDER_SUCCESSION_H

#include <stdbool.h>

/* Both run in a signal-safe section, for one fork at a time. */
void succession_before_fork(void);
void succession_after_fork(bool child);

/* Tells the children that this process writes its own files. */
void succession_renounce(void);

/* In a child that has just left its parent's session, waits a moment for that parent to end. */
void succession_await_parent(void);

/* Writes the parent's files if it has ended without. With `at_exit`, it waits as above. */
void succession_settle(bool at_exit);

#endif
