#include "runtime/platform/claim.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    OPEN_TO_LOOK = O_NONBLOCK | O_NOCTTY | O_CLOEXEC
};

void claim_take(int fd) {
    (void)flock(fd, LOCK_EX | LOCK_NB);
}

void claim_give_up(int fd) {
    (void)flock(fd, LOCK_UN);
}

static bool lock_is_refused(int fd, int kind) {
    return flock(fd, kind | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool file_is_claimed(int directory, const char *path) {
    int fd = openat(directory, path, O_RDONLY | OPEN_TO_LOOK);
    if (fd < 0)
        return false;
    bool claimed = lock_is_refused(fd, LOCK_SH);
    (void)close(fd);
    return claimed;
}

static TimelineStatus file_set_aside(const char *path) {
    const char *dot = strrchr(path, '.');
    size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
    size_t size = strlen(path) + sizeof ".unfinished-4294967295";
    char *aside = heap_allocate(size);
    if (!aside)
        return TIMELINE_ERROR_MEMORY;
    int code = EEXIST;
    for (unsigned number = 1; code == EEXIST; number++) {
        (void)snprintf(aside, size, "%.*s.unfinished-%u%s", (int)stem, path, number, path + stem);
        code = file_link_new(path, aside);
    }
    heap_free(aside);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "set aside the unfinished", path);
}

/* `old` is the file in the way, or -1 if that cannot be opened. */
static Placement pending_file_displace(PendingFile *file, int old, bool (*must_stay)(int fd)) {
    /* The lock keeps a rival from displacing the same file, and then this one. */
    if (old >= 0 && (lock_is_refused(old, LOCK_EX) ||
                     !is_same_file(descriptor_identity(old), path_identity(file->place))))
        return PLACEMENT_CLAIMED;
    bool stays = old >= 0 ? must_stay(old) : path_identity(file->place).inode != 0;
    if (stays && file_set_aside(file->place) != TIMELINE_OK)
        return PLACEMENT_FAILED;
    return pending_file_replace(file) == TIMELINE_OK ? PLACEMENT_DONE : PLACEMENT_FAILED;
}

Placement pending_file_succeed(PendingFile *file, bool (*must_stay)(int fd)) {
    if (file->is_stream || pending_file_link(file, file->place) == 0)
        return PLACEMENT_DONE;
    int old = open(file->place, O_RDWR | OPEN_TO_LOOK); /* NFS locks only what is open to write */
    if (old < 0)
        old = open(file->place, O_RDONLY | OPEN_TO_LOOK);
    Placement placement = pending_file_displace(file, old, must_stay);
    if (old >= 0)
        (void)close(old);
    return placement;
}
