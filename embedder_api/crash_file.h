#ifndef TIMELINE_EMBEDDER_API_CRASH_FILE_H
#define TIMELINE_EMBEDDER_API_CRASH_FILE_H

#include <timeline/base.h>

/* As timeline_crash_file_start, and for each forked child that records too. %p in `directory` is
 * the process id. It does nothing in a process that has a crash file. */
TimelineStatus crash_file_keep_for_each_process(const char *directory);

#endif
