#include "runtime/platform/file.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/platform/path.h"
#include "runtime/platform/root.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    if (fs_is_absolute(path))
        return heap_copy_string(path);
    char absolute[PATH_ROOM];
    int code = fs_make_absolute(path, absolute);
    if (code == 0)
        return heap_copy_string(absolute);
    error_from_os(code, "find the directory that holds", path);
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
    size_t given = length - LESSER(length, strlen(pattern)); /* where the pattern itself starts */
    char *escaped = plain ? heap_allocate(2 * length + 1) : NULL;
    for (size_t at = 0, used = 0; escaped && at <= length; at++) {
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
    fs_remove(path_from_root(path));
}

uint64_t file_age_ns(const char *path) {
    FileStatus status;
    if (fs_status(path_from_root(path), &status) != 0)
        return UINT64_MAX;
    int64_t age = os_wall_ns() - status.written_ns;
    return (uint64_t)GREATER(age, 0);
}

/* ---- Names ---- */

/* Puts a file at `path` unless one is there. Returns 0 or an errno value. */
typedef int (*ClaimFn)(PendingFile *file, const char *path);

static int claim_by_creating(PendingFile *file, const char *path) {
    file->fd = fs_open(path, OPEN_TO_CREATE);
    if (file->fd < 0)
        return errno;
    file->seal = descriptor_seal(file->fd, false);
    return 0;
}

int pending_file_link(PendingFile *file, const char *path) {
    if (file->temporary) {
        int code = fs_link_new(file->temporary, path);
        file->seal = descriptor_seal_after_rename(file->fd, file->seal);
        return code;
    }
    return descriptor_keeps_seal(file->fd, file->seal) ? fs_name_unnamed(file->fd, path) : EBADF;
}

static TimelineStatus claim_unique(PendingFile *file, ClaimFn claim, const char *directory,
                                   const char *stem, const char *extension, char **path) {
    for (;;) {
        char name[FILE_NAME_ROOM];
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
        if (code != EEXIST)
            return error_from_os(code, "create a file in", directory);
    }
}

/* ---- Writing ---- */

TimelineStatus file_write_all(int fd, const void *bytes, size_t length, const char *name) {
    int code = fs_write(fd, bytes, length);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "write", name);
}

/* ---- Pending files ---- */

int file_named_descriptor(const char *path) {
    static const char *const prefixes[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "/dev/stdout") == 0)
        return STANDARD_OUTPUT;
    if (strcmp(path, "/dev/stderr") == 0)
        return STANDARD_ERROR;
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
    FileStatus status;
    return file_named_descriptor(path) >= 0 ||
           (fs_status(path, &status) == 0 && status.kind == KIND_STREAM);
}

static TimelineStatus open_unnamed(PendingFile *file, const char *directory) {
    file->fd = fs_open_unnamed(directory);
    if (file->fd < 0)
        return claim_unique(file, claim_by_creating, directory, NULL, ".tmp", &file->temporary);
    file->seal = descriptor_seal(file->fd, false);
    return TIMELINE_OK;
}

/* The path is shorter than PATH_ROOM. */
static const char *parent_directory(const char *path, char parent[PATH_ROOM]) {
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
    file->is_hosts = descriptor >= 0 && !SYSTEM_POSIX; /* a copy would be refused, or not append */
    file->fd = file->is_hosts    ? descriptor
               : descriptor >= 0 ? fs_duplicate(descriptor)
                                 : fs_open(path, OPEN_TO_STREAM);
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
    /* The status goes first, as that refuses a link which a stranger left in a shared directory. */
    FileStatus old;
    char buffer[PATH_ROOM];
    int code = fs_status(path, &old);
    bool is_plain = code == ENOENT && !SYSTEM_WINDOWS; /* whose paths may hold backslashes */
    if (code == 0)
        code = old.kind == KIND_DIRECTORY ? EISDIR : fs_resolve(path, buffer);
    else if (code == ENOENT)
        code = is_plain ? 0 : fs_make_absolute(path, buffer);
    if (code != 0)
        return error_from_os(code, "write", path);
    file->place = heap_copy_string(is_plain ? path : buffer);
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
    int code = descriptor_keeps_seal(file->fd, file->seal) ? fs_close(file->fd) : 0;
    file->fd = -1;
    return code != 0 ? error_from_os(code, "write", file->place) : TIMELINE_OK;
}

TimelineStatus pending_file_replace(PendingFile *file) {
    if (file->is_stream || (!file->temporary && pending_file_link(file, file->place) == 0))
        return TIMELINE_OK;
    char buffer[PATH_ROOM];
    TimelineStatus status = file->temporary ? close_if_named(file)
                                            : claim_unique(file, pending_file_link,
                                                           parent_directory(file->place, buffer),
                                                           NULL, ".tmp", &file->temporary);
    int code = status == TIMELINE_OK ? fs_rename(file->temporary, file->place) : 0;
    return code == 0 ? status : error_from_os(code, "write", file->place);
}

TimelineStatus pending_file_add(PendingFile *file, const char *stem, const char *extension,
                                char **path) {
    TimelineStatus status = close_if_named(file);
    if (status != TIMELINE_OK)
        return status;
    return claim_unique(file, pending_file_link, file->place, stem, extension, path);
}

void pending_file_close(PendingFile *file) {
    if (!file->is_hosts && descriptor_keeps_seal(file->fd, file->seal))
        fs_close(file->fd);
    if (file->temporary)
        fs_remove(file->temporary);
    heap_free(file->temporary);
    heap_free(file->place);
}
