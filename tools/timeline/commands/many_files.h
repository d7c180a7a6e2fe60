/* Answers a query about more files than could be merged in memory. A first pass finds the files of
 * each process. The second reads one process at a time on each core, and adds up the answers. */
#ifndef TIMELINE_TOOL_MANY_FILES_H
#define TIMELINE_TOOL_MANY_FILES_H

#include "tools/timeline/commands/inquiry.h"

enum {
    MAX_MERGED_FILES = 16
};

/* Whether there are more than MAX_MERGED_FILES, and each can be read twice. */
bool files_are_many(const char *const *paths, size_t count);

/* Fills in the inquiry's answer and outlines. On failure it prints why. */
bool answer_for_many_files(Inquiry *inquiry, const char *const *paths, size_t count);

#endif
