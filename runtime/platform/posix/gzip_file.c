#include "runtime/platform/gzip_file.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/platform/system.h"

#if SYSTEM_POSIX

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool gzip_file_open(GzipFile *file, const char *path, const char *name) {
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    struct stat status = {0};
    *file = (GzipFile){fd >= 0 && fstat(fd, &status) == 0 ? gzdopen(fd, "rb") : NULL, .name = name};
    if (!file->stream) {
        error_from_os(errno, "open", name);
        if (fd >= 0)
            close(fd);
        return false;
    }
    gzbuffer(file->stream, 1 << 16);
    file->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    file->is_mappable = path && file->size != 0 && gzdirect(file->stream);
    return true;
}

bool gzip_file_read(GzipFile *file, char *bytes, size_t room, size_t *length) {
    int got = gzread(file->stream, bytes, (unsigned)LESSER(room, (size_t)INT32_MAX));
    int code;
    const char *message = gzerror(file->stream, &code);
    file->was_cut |= code == Z_BUF_ERROR;
    *length = (size_t)GREATER(got, 0);
    if (code == Z_OK || code == Z_BUF_ERROR)
        return true;
    const char *reason = strstr(message, ": "); /* after zlib's name for the descriptor */
    timeline_fail(TIMELINE_ERROR_IO, "cannot read %s: %s%s", file->name,
                  code == Z_DATA_ERROR ? "its gzip data is damaged: " : "",
                  reason ? reason + 2 : message);
    return false;
}

uint64_t gzip_file_offset(const GzipFile *file) {
    z_off_t offset = gzoffset(file->stream);
    return (uint64_t)GREATER(offset, 0);
}

void gzip_file_close(GzipFile *file) {
    gzclose(file->stream);
}

#endif
