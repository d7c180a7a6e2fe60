/* Finding the files in a folder. */
#ifndef TIMELINE_RUNTIME_PLATFORM_FOLDER_H
#define TIMELINE_RUNTIME_PLATFORM_FOLDER_H

#include "runtime/base/heap.h"

/* Zeroed, it is empty. */
typedef ARRAY_OF(char *) Paths;

void paths_free(Paths *paths);

bool folder_exists(const char *path);

/* Appends the paths of the regular files directly in the folder that are not hidden, in order of
 * name. Returns false, with the last error set, on failure. */
bool folder_list(const char *folder, Paths *paths);

#endif
