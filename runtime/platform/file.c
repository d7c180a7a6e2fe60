#include "runtime/platform/file.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/base/hints.h"
#include "runtime/platform/path.h"
#include "runtime/platform/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FILE_MODE = 0600,
    FILE_NO_REPLACE = 1
};

/* A thread may have descriptors of its own, and the main thread may have ended. */
static const char own_descriptors[] = "/proc/thread-self/fd/";

static char *path_join(const char *directory, const char *name) {
    size_t length = strlen(directory), size = length + strlen(name) + 2;
    char *path = heap_allocate(size);
    bool has_slash = length != 0 && directory[length - 1] == '/';
    if (path)
        (void)snprintf(path, size, "%s%s%s", directory, has_slash ? "" : "/", name);
    return path;
}

TimelineStatus file_make_directory(const char *directory) {
    char *path = heap_copy_string(path_from_root(directory));
    if (!path)
        return TIMELINE_ERROR_MEMORY;
    int code = path_make_directory(path);
    heap_free(path);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "create the directory", directory);
}

static char *path_make_absolute(const char *path) {
    if (path[0] == '/')
        return heap_copy_string(path);
    char current[PATH_MAX];
    if (getcwd(current, sizeof current))
        return path_join(current, path);
    error_from_os(errno, "find the directory that holds", path);
    return NULL;
}

char *file_absolute_path(const char *path) {
    char *absolute = path_make_absolute(path);
    if (absolute)
        root_note_path(absolute);
    return absolute;
}

char *file_absolute_pattern(const char *pattern) {
    char *plain = file_absolute_path(pattern);
    size_t length = plain ? strlen(plain) : 0;
    char *escaped = plain ? heap_allocate(2 * length + 1) : NULL;
    for (size_t at = 0, used = 0, given = length - strlen(pattern); escaped && at <= length; at++) {
        if (at < given && strncmp(plain + at, "%p", 2) == 0)
            escaped[used++] = '%';
        escaped[used++] = plain[at];
    }
    heap_free(plain);
    return escaped;
}

char *file_expand_pattern(const char *pattern) {
    size_t room = 5 * strlen(pattern) + 1; /* an id has up to ten digits */
    char *path = heap_allocate(room);
    if (path)
        path_expand_pid(path, room, pattern);
    return path;
}

void file_remove(const char *path) {
    (void)unlink(path_from_root(path));
}

uint64_t file_age_ns(const char *path) {
    struct stat info;
    struct timespec now;
    if (stat(path_from_root(path), &info) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return UINT64_MAX;
    int64_t age = ((int64_t)now.tv_sec - info.st_mtim.tv_sec) * 1000000000 +
                  (now.tv_nsec - info.st_mtim.tv_nsec);
    return (uint64_t)GREATER(age, 0);
}

/* ---- Names ---- */

/* Puts a file at `path` unless one is there. Returns 0 or an errno value. */
typedef int (*ClaimFn)(PendingFile *file, const char *path);

static int claim_by_creating(PendingFile *file, const char *path) {
    file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (file->fd < 0)
        return errno;
    file->seal = descriptor_seal(file->fd, false);
    return 0;
}

int file_link_new(const char *from, const char *to) {
    /* Some file systems have no hard links, and others no such rename. */
    if (link(from, to) == 0 ||
        syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, FILE_NO_REPLACE) == 0)
        return 0;
    return access(to, F_OK) == 0 ? EEXIST : errno;
}

int pending_file_link(PendingFile *file, const char *path) {
    if (file->temporary)
        return file_link_new(file->temporary, path);
    if (!descriptor_keeps_seal(file->fd, file->seal))
        return EBADF;
    char source[sizeof own_descriptors + 12];
    (void)snprintf(source, sizeof source, "%s%d", own_descriptors, file->fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static TimelineStatus claim_unique(PendingFile *file, ClaimFn claim, const char *directory,
                                   const char *stem, const char *extension, char **path) {
    for (;;) {
        char name[NAME_MAX + 1];
        path_unique_name(name, stem, extension);
        char *candidate = path_join(directory, name);
        if (!candidate)
            return TIMELINE_ERROR_MEMORY;
        int code = claim(file, candidate);
        if (code == 0) {
            *path = candidate;
            return TIMELINE_OK;
        }
        heap_free(candidate);
        if (code != EEXIST && code != EINTR)
            return error_from_os(code, "create a file in", directory);
    }
}

/* ---- Writing ---- */

/* Returns 0 or an errno value. */
static int write_through_interruptions(int fd, const char *bytes, size_t length) {
    while (length != 0) {
        ssize_t written = write(fd, bytes, length);
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (written == 0) {
            return EIO;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int file_write_quietly(int fd, const void *bytes, size_t length) {
    sigset_t signals, old_mask, already_pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &old_mask);
    sigpending(&already_pending);
    int code = write_through_interruptions(fd, bytes, length);
    int raised = code == EPIPE ? SIGPIPE : code == EFBIG ? SIGXFSZ : 0;
    if (raised != 0 && !sigismember(&already_pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        while (sigtimedwait(&signals, NULL, &(struct timespec){0}) < 0 && errno == EINTR) {
        }
    }
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return code;
}

TimelineStatus file_write_all(int fd, const void *bytes, size_t length, const char *name) {
    int code = file_write_quietly(fd, bytes, length);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "write", name);
}

/* ---- Pending files ---- */

int file_named_descriptor(const char *path) {
    static const char *const prefixes[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (strncmp(path, prefixes[i], length) != 0)
            continue;
        char *end;
        unsigned long number = strtoul(path + length, &end, 10);
        if (end != path + length && !*end && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

bool file_is_stream(const char *path) {
    struct stat info;
    return file_named_descriptor(path) >= 0 ||
           (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode));
}

static TimelineStatus open_unnamed(PendingFile *file, const char *directory) {
    /* Without /proc, such a file could never be given its name. */
    if (access(own_descriptors, X_OK) == 0)
        file->fd = open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, FILE_MODE);
    if (file->fd < 0)
        return claim_unique(file, claim_by_creating, directory, NULL, ".tmp", &file->temporary);
    file->seal = descriptor_seal(file->fd, false);
    return TIMELINE_OK;
}

/* The path is shorter than PATH_MAX. */
static const char *parent_directory(const char *path, char parent[PATH_MAX]) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    size_t length = GREATER((size_t)(slash - path), 1);
    parent[length] = '\0';
    return memcpy(parent, path, length);
}

static TimelineStatus open_stream(PendingFile *file, const char *path) {
    int descriptor = file_named_descriptor(path);
    file->is_stream = true;
    do {
        file->fd = descriptor >= 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0)
                                   : open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    } while (file->fd < 0 && errno == EINTR);
    if (file->fd < 0)
        return error_from_os(errno, "open", path);
    file->seal = descriptor_seal(file->fd, descriptor >= 0);
    return TIMELINE_OK;
}

TimelineStatus pending_file_open(PendingFile *file, const char *path) {
    *file = (PendingFile){.fd = -1};
    path = path_from_root(path);
    if (file_is_stream(path))
        return open_stream(file, path);
    /* stat goes first, as it refuses a link that a stranger left in a shared directory. */
    struct stat info;
    char buffer[PATH_MAX];
    bool exists = stat(path, &info) == 0;
    if (exists ? !realpath(path, buffer) : errno != ENOENT)
        return error_from_os(errno, "write", path);
    if (exists && S_ISDIR(info.st_mode))
        return error_from_os(EISDIR, "write", path);
    file->place = heap_copy_string(exists ? buffer : path);
    if (!file->place)
        return TIMELINE_ERROR_MEMORY;
    TimelineStatus status = open_unnamed(file, parent_directory(file->place, buffer));
    return status == TIMELINE_OK ? status : error_prefix(status, path);
}

TimelineStatus pending_file_open_in(PendingFile *file, const char *directory) {
    directory = path_from_root(directory);
    *file = (PendingFile){.fd = -1, .place = heap_copy_string(directory)};
    TimelineStatus status = file->place ? file_make_directory(directory) : TIMELINE_ERROR_MEMORY;
    return status == TIMELINE_OK ? open_unnamed(file, directory) : status;
}

TimelineStatus file_fail_as_closed(const char *name) {
    return timeline_fail(TIMELINE_ERROR_IO,
                         "cannot write %.320s: the program has closed its descriptor", name);
}

TimelineStatus pending_file_write(const PendingFile *file, const void *bytes, size_t length,
                                  const char *name) {
    return descriptor_keeps_seal(file->fd, file->seal)
               ? file_write_all(file->fd, bytes, length, name)
               : file_fail_as_closed(name);
}

/* A network file system may report a failed write only when the file is closed. */
static TimelineStatus close_if_named(PendingFile *file) {
    if (!file->temporary)
        return TIMELINE_OK;
    bool failed =
        descriptor_keeps_seal(file->fd, file->seal) && close(file->fd) != 0 && errno != EINTR;
    file->fd = -1;
    return failed ? error_from_os(errno, "write", file->place) : TIMELINE_OK;
}

TimelineStatus pending_file_replace(PendingFile *file) {
    if (file->is_stream || (!file->temporary && pending_file_link(file, file->place) == 0))
        return TIMELINE_OK;
    char buffer[PATH_MAX];
    TimelineStatus status = file->temporary ? close_if_named(file)
                                            : claim_unique(file, pending_file_link,
                                                           parent_directory(file->place, buffer),
                                                           NULL, ".tmp", &file->temporary);
    if (status == TIMELINE_OK && rename(file->temporary, file->place) != 0)
        return error_from_os(errno, "write", file->place);
    return status;
}

TimelineStatus pending_file_add(PendingFile *file, const char *stem, const char *extension,
                                char **path) {
    TimelineStatus status = close_if_named(file);
    if (status != TIMELINE_OK)
        return status;
    return claim_unique(file, pending_file_link, file->place, stem, extension, path);
}

void pending_file_close(PendingFile *file) {
    if (descriptor_keeps_seal(file->fd, file->seal))
        (void)close(file->fd);
    if (file->temporary)
        (void)unlink(file->temporary);
    heap_free(file->temporary);
    heap_free(file->place);
}
