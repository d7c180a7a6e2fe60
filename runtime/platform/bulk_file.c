#include "runtime/platform/bulk_file.h"

#include "runtime/base/error.h"
#include "runtime/platform/file.h"

#include <errno.h>

/* Returns 0 or an errno value. */
static int bulk_map_descriptor(int fd, void **bytes, size_t *length) {
    FileStatus file;
    int code = fs_descriptor_status(fd, &file);
    if (code != 0)
        return code;
    if (file.kind != KIND_REGULAR_FILE)
        return file.kind == KIND_DIRECTORY ? EISDIR : ESPIPE;
    *length = (size_t)file.size;
    if (*length != file.size)
        return EFBIG;
    *bytes = NULL;
    return *length != 0 ? fs_map(fd, *length, bytes) : 0;
}

TimelineStatus bulk_file_map(const char *path, void **bytes, size_t *length) {
    int named = file_named_descriptor(path);
    int fd = named >= 0 ? named : fs_open(path, OPEN_TO_READ);
    if (fd < 0)
        return error_from_os(errno, "read", path);
    int code = bulk_map_descriptor(fd, bytes, length);
    if (fd != named)
        fs_close(fd);
    if (code == ESPIPE)
        return timeline_fail(TIMELINE_ERROR_IO, "cannot read %.320s: not a regular file", path);
    return code == 0 ? TIMELINE_OK : error_from_os(code, "read", path);
}
