#include "runtime/platform/bulk_file.h"

#include "runtime/base/error.h"
#include "runtime/platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0 or an errno value. */
static int bulk_map_descriptor(int fd, void **bytes, size_t *length) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return errno;
    if (!S_ISREG(info.st_mode))
        return S_ISDIR(info.st_mode) ? EISDIR : ESPIPE;
    *length = (size_t)info.st_size;
    if ((off_t)*length != info.st_size)
        return EFBIG;
    *bytes = NULL;
    if (*length == 0)
        return 0;
    *bytes = mmap(NULL, *length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (*bytes == MAP_FAILED)
        return errno;
    (void)madvise(*bytes, *length, MADV_SEQUENTIAL); /* a new recording is not in the page cache */
    return 0;
}

TimelineStatus bulk_file_map(const char *path, void **bytes, size_t *length) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return error_from_os(errno, "read", path);
    int code = bulk_map_descriptor(fd, bytes, length);
    (void)close(fd);
    if (code == ESPIPE)
        return timeline_fail(TIMELINE_ERROR_IO, "cannot read %.320s: not a regular file", path);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "read", path);
}

/* Returns how many bytes it wrote. Whatever stopped it, a plain write will meet or get past. */
static size_t bulk_write_direct(int fd, const char *pages, size_t length) {
    if (fcntl(fd, F_SETFL, O_DIRECT) != 0)
        return 0;
    ssize_t written = write(fd, pages, length);
    (void)fcntl(fd, F_SETFL, 0);
    return written < 0 ? 0 : (size_t)written;
}

TimelineStatus bulk_file_append(int fd, uint64_t offset, const char *bytes, size_t length,
                                const char *name) {
    size_t done = 0;
    if (length >= BULK_FILE_DIRECT_BYTES && bulk_file_misalignment(bytes, offset) == 0) {
        done = bulk_file_misalignment(NULL, offset);
        TimelineStatus status = file_write_all(fd, bytes, done, name);
        if (status != TIMELINE_OK)
            return status;
        size_t pages = (length - done) / BULK_FILE_PAGE;
        done += bulk_write_direct(fd, bytes + done, pages * BULK_FILE_PAGE);
    }
    return file_write_all(fd, bytes + done, length - done, name);
}

/* A lock lasts as long as anything refers to its open file. Here that is a mapping, which unlike a
 * descriptor can be kept from a forked child. */
FileClaim *bulk_file_claim(const char *path) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *mapping = flock(fd, LOCK_EX | LOCK_NB) == 0 ? mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0)
                                                      : MAP_FAILED;
    (void)close(fd);
    if (mapping == MAP_FAILED)
        return NULL;
    (void)madvise(mapping, 1, MADV_DONTFORK);
    return mapping;
}

void bulk_file_release(FileClaim *claim) {
    if (claim)
        (void)munmap(claim, 1);
}

bool bulk_file_is_claimed(int directory, const char *path) {
    int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool claimed = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    (void)close(fd);
    return claimed;
}
