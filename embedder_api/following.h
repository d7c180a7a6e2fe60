/* What settings have started follows a process through its forks.
 *
 * A child starts with a queue for its recording and nothing else, so one that only execs or
 * unshares has no new thread or file. Its first event brings its files. Its first safe point brings
 * its threads; until then, the threads that record stand in for those. */
#ifndef TIMELINE_EMBEDDER_FOLLOWING_H
#define TIMELINE_EMBEDDER_FOLLOWING_H

#include <timeline/base.h>

/* Adds the fork handlers, once. */
TimelineStatus following_start(void);

#endif
