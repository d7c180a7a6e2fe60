#include "runtime/platform/claim.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void claim_take(int fd) {
    fs_lock(fd, FILE_LOCKED_ALONE);
}

void claim_give_up(int fd) {
    fs_lock(fd, FILE_UNLOCKED);
}

bool file_is_claimed(const char *path) {
    int fd = fs_open(path, OPEN_TO_READ);
    if (fd < 0)
        return false;
    bool claimed = !fs_lock(fd, FILE_LOCKED_SHARED);
    fs_close(fd);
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
        code = fs_link_new(path, aside);
    }
    heap_free(aside);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "set aside the unfinished", path);
}

/* `old` is the file in the way, or -1 if that cannot be opened. */
static Placement pending_file_displace(PendingFile *file, int old, bool (*must_stay)(int fd)) {
    /* The lock keeps a rival from displacing the same file, and then this one. */
    if (old >= 0 && (!fs_lock(old, FILE_LOCKED_ALONE) ||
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
    int old = fs_open(file->place, OPEN_TO_LOCK); /* NFS locks only what is open to write */
    if (old < 0)
        old = fs_open(file->place, OPEN_TO_READ);
    Placement placement = pending_file_displace(file, old, must_stay);
    if (old >= 0)
        fs_close(old);
    return placement;
}
