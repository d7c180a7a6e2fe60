/* Single calls to the file system, from which file.h is made. Paths are UTF-8. Unless a comment
 * says otherwise, an int result is an errno value, or 0. They may all change errno. */
#ifndef TIMELINE_RUNTIME_PLATFORM_FILE_SYSTEM_H
#define TIMELINE_RUNTIME_PLATFORM_FILE_SYSTEM_H

#include "runtime/platform/descriptor.h"
#include "runtime/platform/system.h"

enum {
    STANDARD_OUTPUT = 1,
    STANDARD_ERROR = 2
};

typedef enum FileKind {
    KIND_REGULAR_FILE,
    KIND_DIRECTORY,
    KIND_STREAM /* a pipe, a socket or a device */
} FileKind;

typedef struct FileStatus {
    FileKind kind;
    FileIdentity identity;
    uint64_t size;
    int64_t written_ns; /* since 1970 */
} FileStatus;

/* ---- Paths ---- */

int fs_status(const char *path, FileStatus *status); /* of what a link leads to */
bool fs_name_is_taken(const char *path);             /* even by a link that leads nowhere */
int fs_check_writable(const char *directory);

/* Whether the path names one place, whatever the current directory. Slashes alone part it. */
bool fs_is_absolute(const char *path);

/* Such a path for one that is not. It need not exist. */
int fs_make_absolute(const char *path, char absolute[PATH_ROOM]);

/* The path of the file itself, if `path` is a link. It must exist. */
int fs_resolve(const char *path, char resolved[PATH_ROOM]);

int fs_make_directory(const char *path);
int fs_remove(const char *path);
int fs_rename(const char *from, const char *to); /* it replaces `to` in one step */

/* Gives a file the name `to` unless that is taken; it may keep its old name too. */
int fs_link_new(const char *from, const char *to);

int fs_list(const char *directory, void (*visit)(const char *name, void *context), void *context);

/* ---- Descriptors ---- */

typedef enum OpenPurpose {
    OPEN_TO_CREATE, /* a new file, which only its owner can read */
    OPEN_TO_STREAM, /* to write to a pipe or a device */
    OPEN_TO_APPEND,
    OPEN_TO_READ, /* this and the next do not wait, even for a pipe */
    OPEN_TO_LOCK
} OpenPurpose;

/* These three return a descriptor that no other program inherits, or -1 with errno set. On POSIX, a
 * duplicate is never a standard one. */
int fs_open(const char *path, OpenPurpose purpose);
int fs_duplicate(int fd);
int fs_open_unnamed(const char *directory); /* few systems can */

/* Names such a file, unless `path` is taken. */
int fs_name_unnamed(int fd, const char *path);

int fs_close(int fd);
int fs_descriptor_status(int fd, FileStatus *status);
bool fs_is_terminal(int fd);
bool fs_only_appends(int fd);

/* False unless all of them were read. */
bool fs_read_at(int fd, void *bytes, size_t length, uint64_t offset);

/* The first bytes of a file, to be read until os_pages_unmap. Windows and WASI copy them. */
int fs_map(int fd, size_t length, void **bytes);

/* Writes all the bytes, through short writes and signals. A closed pipe or a file size limit is an
 * error, never a signal. */
int fs_write(int fd, const void *bytes, size_t length);

typedef enum FileLock {
    FILE_UNLOCKED,
    FILE_LOCKED_SHARED,
    FILE_LOCKED_ALONE
} FileLock;

/* The lock ends with the descriptor's last copy. It does not wait, and returns false only if
 * another's lock is in the way. */
bool fs_lock(int fd, FileLock lock);

/* A mark on an open file, where the system has room for one. Elsewhere it reads as 0. */
void fs_set_mark(int fd);
int fs_mark(int fd);

#endif
