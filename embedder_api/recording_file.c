#include "embedder_api/recording_file.h"

#include "runtime/base/error.h"
#include "runtime/base/heap.h"
#include "runtime/formats/formats.h"
#include "runtime/formats/native/ending.h"
#include "runtime/platform/claim.h"
#include "runtime/platform/root.h"
#include "runtime/trace/trace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <timeline/keep.h>

const char *recording_file_native_path(const RecordingFile *file) {
    return file->native_path ? file->native_path : file->path;
}

bool recording_file_keeps_descriptor(RecordingFile *file) {
    if (descriptor_keeps_seal(file->fd, file->seal))
        return true;
    const char *path = path_from_root(recording_file_native_path(file));
    bool is_there = !file->is_stream && is_same_file(path_identity(path), file->seal.file);
    file->fd = is_there ? fs_open(path, OPEN_TO_APPEND) : -1;
    if (file->fd < 0)
        return false;
    file->seal = descriptor_seal(file->fd, false);
    claim_take(file->fd);
    return true;
}

static TimelineStatus recording_file_drain(RecordingFile *file) {
    const char *name = recording_file_native_path(file);
    for (;;) {
        const char *bytes;
        size_t length;
        TimelineStatus status = native_writer_next(file->writer, &bytes, &length);
        if (status != TIMELINE_OK || length == 0)
            return status;
        status = recording_file_keeps_descriptor(file)
                     ? file_write_all(file->fd, bytes, length, name)
                     : file_fail_as_closed(name);
        if (status != TIMELINE_OK)
            return status;
        file->size += length;
    }
}

TimelineStatus recording_file_refuse(RecordingFile *file, const char *path) {
    file->name_is_taken = true;
    return timeline_fail(TIMELINE_ERROR_IO, "another recording is writing %.320s", path);
}

static TimelineStatus recording_file_place(RecordingFile *file, PendingFile *pending) {
    if (file->must_be_new) {
        int code = pending_file_link(pending, pending->place);
        file->name_is_taken = code == EEXIST;
        return code == 0 ? TIMELINE_OK : error_from_os(code, "create", pending->place);
    }
    Placement placement = pending_file_succeed(pending, native_file_is_unfinished);
    if (placement == PLACEMENT_CLAIMED)
        return recording_file_refuse(file, file->path);
    return placement == PLACEMENT_DONE ? TIMELINE_OK : error_last_status();
}

/* The file gets its name once it has a header, so a failed start leaves an older one alone. */
static TimelineStatus recording_file_create(RecordingFile *file) {
    const char *path = recording_file_native_path(file);
    PendingFile pending;
    TimelineStatus status = pending_file_open(&pending, path);
    if (status == TIMELINE_OK) {
        file->is_stream = pending.is_stream;
        file->seal = pending.seal;
        file->fd = fs_duplicate(pending.fd);
        status = file->fd < 0 ? error_from_os(errno, "open", path) : status;
    }
    if (status == TIMELINE_OK && !file->is_stream)
        claim_take(file->fd);
    if (status == TIMELINE_OK)
        status = recording_file_drain(file);
    if (status == TIMELINE_OK && !file->is_stream) {
        status = recording_file_place(file, &pending);
        file->seal = descriptor_seal_after_rename(file->fd, file->seal);
    }
    pending_file_close(&pending);
    return status;
}

/* Passes over the files that killed runs have left, but not over one that is being written. */
static TimelineStatus recording_file_choose_native_path(RecordingFile *file) {
    FileStatus old;
    bool exists = fs_status(path_from_root(file->path), &old) == 0;
    file->name_is_taken = exists && file->must_be_new;
    if (file->name_is_taken || (exists && old.kind == KIND_DIRECTORY))
        return error_from_os(file->name_is_taken ? EEXIST : EISDIR, "write", file->path);
    size_t size = strlen(file->path) + sizeof ".4294967295.timeline";
    char *path = file->native_path = heap_allocate(size);
    if (!path)
        return TIMELINE_ERROR_MEMORY;
    unsigned number = 0;
    do
        (void)snprintf(path, size, "%s.%u.timeline", file->path, ++number);
    while (fs_name_is_taken(path_from_root(path)) && !file_is_claimed(path_from_root(path)));
    return TIMELINE_OK;
}

TimelineStatus recording_file_open(RecordingFile *file, const char *path, bool must_be_new) {
    size_t extension_length;
    TimelineFormat format = format_by_extension(path, &extension_length);
    *file = (RecordingFile){.fd = -1, .path = path, .must_be_new = must_be_new};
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

/* After setuid, chroot or a rename, only the descriptor may still lead to the file. */
static TimelineTrace *recording_file_read_back(const RecordingFile *file) {
    if (is_same_file(path_identity(file->native_path), file->seal.file)) {
        TimelineTrace *trace = timeline_trace_read(file->native_path);
        if (trace || error_last_status() != TIMELINE_ERROR_IO)
            return trace;
    }
    char open_file[sizeof "/dev/fd/2147483647"];
    (void)snprintf(open_file, sizeof open_file, "/dev/fd/%d", file->fd);
    return timeline_trace_read(open_file);
}

TimelineStatus recording_file_finish(RecordingFile *file) {
    native_writer_add(file->writer, NULL, true);
    TimelineStatus status = recording_file_drain(file);
    if (status != TIMELINE_OK || !file->native_path)
        return status;
    TimelineTrace *trace = recording_file_read_back(file);
    status = trace ? timeline_trace_write(trace, file->path, NULL) : error_last_status();
    timeline_trace_free(trace);
    if (status == TIMELINE_OK)
        file_remove(file->native_path);
    return status;
}

void recording_file_finish_for_parent(const char *native_path, const char *path) {
    TimelineTrace *trace = timeline_trace_read(native_path);
    if (!trace)
        return;
    trace->was_cut = false;
    bool converts = strcmp(native_path, path) != 0;
    TimelineWriteOptions options = {.format =
                                        converts ? TIMELINE_FORMAT_AUTO : TIMELINE_FORMAT_NATIVE};
    if (timeline_trace_write(trace, path, &options) == TIMELINE_OK && converts)
        file_remove(native_path);
    timeline_trace_free(trace);
}

TimelineStatus recording_file_explain(const RecordingFile *file, TimelineStatus status) {
    if (status == TIMELINE_OK || !file->native_path)
        return status;
    return timeline_fail(status, "%.240s; the events so far are in %s", timeline_last_error(),
                         file->native_path);
}

void recording_file_disown(const RecordingFile *file) {
    if (descriptor_keeps_seal(file->fd, file->seal))
        fs_close(file->fd);
}

void recording_file_close(RecordingFile *file) {
    /* A forked child may hold a copy of the descriptor, which would keep the claim up. */
    if (!file->is_stream && descriptor_keeps_seal(file->fd, file->seal))
        claim_give_up(file->fd);
    recording_file_disown(file);
    native_writer_close(file->writer);
    heap_free(file->native_path);
    *file = (RecordingFile){.fd = -1};
}
