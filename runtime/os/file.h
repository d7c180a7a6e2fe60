/* Files and directories. Each failure sets the last error, naming the path and the cause.
 * Files are created close-on-exec, and readable by their owner alone. */
#ifndef TIMELINE_RUNTIME_FILE_H
#define TIMELINE_RUNTIME_FILE_H

#include <timeline/base.h>

/* Creates a directory and any missing parents. */
TimelineStatus file_make_directory(const char *directory);

/* `path` as it is reached from anywhere, so that a later chdir cannot move it. heap_free it. */
char *file_absolute_path(const char *path);

/* Creates and opens, for reading and writing, a new file in `directory`, which is created if need
 * be. Its name is made from `stem`, whatever that holds, and ends in `extension` (with its dot).
 * On success `*path` is the caller's to heap_free. */
TimelineStatus file_create_unique(const char *directory, const char *stem, const char *extension,
                                  int *fd, char **path);

/* Writes all the bytes, through short writes and signals. A closed pipe or a file size limit is an
 * error, never a signal. `name` is for the message. */
TimelineStatus file_write_all(int fd, const void *bytes, size_t length, const char *name);

#endif
