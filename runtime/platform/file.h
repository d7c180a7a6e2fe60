/* Files and directories. Each failure sets the last error, naming the path and the cause.
 * Files are created close-on-exec, and readable by their owner alone. */
#ifndef TIMELINE_RUNTIME_PLATFORM_FILE_H
#define TIMELINE_RUNTIME_PLATFORM_FILE_H

#include "runtime/platform/file_system.h"

/* Creates a directory and any missing parents. */
TimelineStatus file_make_directory(const char *directory);

/* Removes a file if it can. */
void file_remove(const char *path);

/* The nanoseconds since a file was last written; UINT64_MAX if there is none. */
uint64_t file_age_ns(const char *path);

/* `path` as it is reached from anywhere, so that a later chdir cannot move it, nor a chroot
 * that leaves it inside (root.h). heap_free it. */
char *file_absolute_path(const char *path);

/* The same for a pattern of path_expand_pid's, and the path that it gives in this process. */
char *file_absolute_pattern(const char *pattern);
char *file_expand_pattern(const char *pattern);

/* As fs_write. `name` is for the message. */
TimelineStatus file_write_all(int fd, const void *bytes, size_t length, const char *name);

/* Sets the error for a descriptor that has lost its seal. */
TimelineStatus file_fail_as_closed(const char *name);

/* The descriptor that `path` stands for, as /dev/stdout does, or -1. Opening such a path would
 * lose its offset, and check its permissions again. */
int file_named_descriptor(const char *path);

/* ---- Files that appear whole or not at all ---- */

/* A file with no name yet, or a hidden one where the file system needs that. */
typedef struct PendingFile {
    int fd;
    DescriptorSeal seal;
    bool is_stream;  /* a pipe, a device or an open descriptor, which is written in place */
    bool is_hosts;   /* so `fd` stays open */
    char *place;     /* the path that it will replace, or the directory that it will go in */
    char *temporary; /* NULL while it has no name */
} PendingFile;

/* Whether `path` is a pipe, a device or one of this process's descriptors, like /dev/stdout. */
bool file_is_stream(const char *path);

/* Begins a file for pending_file_replace. A link to a file is followed, and stays a link. */
TimelineStatus pending_file_open(PendingFile *file, const char *path);
TimelineStatus pending_file_replace(PendingFile *file);

/* In place of that, names the file unless `path` is taken. Returns 0 or an errno value. */
int pending_file_link(PendingFile *file, const char *path);

/* As file_write_all, but it fails if the host has closed the descriptor. */
TimelineStatus pending_file_write(const PendingFile *file, const void *bytes, size_t length,
                                  const char *name);

/* Begins a file for pending_file_add, which gives it a new name in `directory`, made from `stem`
 * whatever that holds. On success `*path` is the caller's to heap_free. */
TimelineStatus pending_file_open_in(PendingFile *file, const char *directory);
TimelineStatus pending_file_add(PendingFile *file, const char *stem, const char *extension,
                                char **path);

/* Call it after either open, whatever that returned. A file that was not named is gone. */
void pending_file_close(PendingFile *file);

#endif
