/* Making names and directories with no heap and no lock, as a signal handler may. */
#ifndef TIMELINE_RUNTIME_PLATFORM_PATH_H
#define TIMELINE_RUNTIME_PLATFORM_PATH_H

#include "runtime/platform/system.h"

/* Copies `pattern` with this process's id for each %p, and %p for each %%p. False if that does
 * not fit in `room`. */
bool path_expand_pid(char *path, size_t room, const char *pattern);

/* STEM-DATE-TIME-PID-SERIAL.EXTENSION, whatever `stem` holds; a hidden name if it is NULL. */
void path_unique_name(char name[FILE_NAME_ROOM], const char *stem, const char *extension);

/* Creates a directory and any missing parents. It changes `path` meanwhile. Returns an errno value,
 * or 0. */
int path_make_directory(char *path);

#endif
