#include "runtime/platform/bulk_file.h"

#include "runtime/base/error.h"
#include "runtime/platform/file.h"
#include "runtime/platform/os.h"

#if SYSTEM_POSIX

#include <errno.h>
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
    (void)madvise(*bytes, *length, MADV_SEQUENTIAL);
    return 0;
}

TimelineStatus bulk_file_map(const char *path, void **bytes, size_t *length) {
    int named = file_named_descriptor(path);
    int fd = named >= 0 ? named : fs_open(path, OPEN_TO_READ);
    if (fd < 0)
        return error_from_os(errno, "read", path);
    int code = bulk_map_descriptor(fd, bytes, length);
    if (fd != named)
        (void)close(fd);
    if (code == ESPIPE)
        return timeline_fail(TIMELINE_ERROR_IO, "cannot read %.320s: not a regular file", path);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "read", path);
}

void bulk_file_release_pages(const void *start, size_t size) {
    int saved = errno;
    size_t into_page = (uintptr_t)start % os_page_round(1);
    (void)madvise((char *)start - into_page, size + into_page, MADV_DONTNEED);
    errno = saved;
}

#endif
