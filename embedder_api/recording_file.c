#include "embedder_api/recording_file.h"

#include "embedder_api/write.h"
#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/formats/formats.h"
#include "runtime/platform/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <timeline/keep.h>
#include <unistd.h>

static const char *recording_file_native_path(const RecordingFile *file) {
    return file->native_path ? file->native_path : file->path;
}

static TimelineStatus recording_file_drain(RecordingFile *file) {
    const char *name = recording_file_native_path(file);
    for (;;) {
        const char *bytes;
        size_t length;
        TimelineStatus status = native_writer_next(file->writer, &bytes, &length);
        if (status != TIMELINE_OK || length == 0)
            return status;
        status = file->is_stream ? file_write_all(file->fd, bytes, length, name)
                                 : bulk_file_append(file->fd, file->size, bytes, length, name);
        if (status != TIMELINE_OK)
            return status;
        file->size += length;
    }
}

TimelineStatus recording_file_refuse(const char *path) {
    return timeline_fail(TIMELINE_ERROR_IO, "another recording is writing %.320s", path);
}

/* The file gets its name once it has a header, so a failed start leaves an older one alone. */
static TimelineStatus recording_file_create(RecordingFile *file) {
    const char *path = recording_file_native_path(file);
    file->is_stream = file_is_stream(path);
    /* A child process that inherits TIMELINE_OUT must not take its parent's file from under it. */
    if (!file->is_stream && bulk_file_is_claimed(AT_FDCWD, path))
        return recording_file_refuse(file->path);
    PendingFile pending;
    TimelineStatus status = pending_file_open(&pending, path);
    if (status == TIMELINE_OK) {
        file->fd = fcntl(pending.fd, F_DUPFD_CLOEXEC, 0);
        status = file->fd < 0 ? error_from_os(errno, "open", path) : status;
    }
    if (status == TIMELINE_OK)
        status = recording_file_drain(file);
    if (status == TIMELINE_OK)
        status = pending_file_replace(&pending);
    pending_file_close(&pending);
    if (status == TIMELINE_OK && !file->is_stream)
        file->claim = bulk_file_claim(path);
    return status;
}

/* Passes over the files that killed runs have left, but not over one that is being written. */
static TimelineStatus recording_file_choose_native_path(RecordingFile *file) {
    struct stat info;
    if (stat(file->path, &info) == 0 && S_ISDIR(info.st_mode))
        return error_from_os(EISDIR, "write", file->path);
    size_t size = strlen(file->path) + sizeof ".4294967295.timeline";
    char *path = file->native_path = heap_allocate(size);
    if (!path)
        return TIMELINE_ERROR_MEMORY;
    unsigned number = 0;
    do
        (void)snprintf(path, size, "%s.%u.timeline", file->path, ++number);
    while (lstat(path, &info) == 0 && !bulk_file_is_claimed(AT_FDCWD, path));
    return TIMELINE_OK;
}

TimelineStatus recording_file_open(RecordingFile *file, const char *path) {
    size_t extension_length;
    TimelineFormat format = format_by_extension(path, &extension_length);
    *file = (RecordingFile){.fd = -1, .path = path};
    file->writer = native_writer_open_growing(NATIVE_FOR_DISK);
    if (!file->writer)
        return TIMELINE_ERROR_MEMORY;
    bool converts = format != TIMELINE_FORMAT_AUTO && format != TIMELINE_FORMAT_NATIVE;
    TimelineStatus status = converts ? recording_file_choose_native_path(file) : TIMELINE_OK;
    return status == TIMELINE_OK ? recording_file_create(file) : status;
}

TimelineStatus recording_file_append(RecordingFile *file, const TimelineTrace *batch) {
    native_writer_add(file->writer, batch, false);
    return recording_file_drain(file);
}

TimelineStatus recording_file_finish(RecordingFile *file) {
    native_writer_add(file->writer, NULL, true);
    TimelineStatus status = recording_file_drain(file);
    if (status != TIMELINE_OK || !file->native_path)
        return status;
    TimelineTrace *trace = timeline_trace_read(file->native_path);
    status = trace ? timeline_trace_write(trace, file->path, NULL) : error_last_status();
    timeline_trace_free(trace);
    if (status == TIMELINE_OK)
        (void)unlink(file->native_path);
    return status;
}

TimelineStatus recording_file_explain(const RecordingFile *file, TimelineStatus status) {
    if (status == TIMELINE_OK || !file->native_path)
        return status;
    return timeline_fail(status, "%.240s; the events so far are in %s", timeline_last_error(),
                         file->native_path);
}

void recording_file_close(RecordingFile *file) {
    if (file->fd >= 0)
        (void)close(file->fd);
    bulk_file_release(file->claim);
    native_writer_close(file->writer);
    heap_free(file->native_path);
    *file = (RecordingFile){.fd = -1};
}
