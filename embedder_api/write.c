/* Sends an export to a file, a descriptor or a callback. */
#include "embedder_api/write.h"

#include "runtime/base/error.h"
#include "runtime/formats/export.h"
#include "runtime/formats/formats.h"
#include "runtime/platform/file.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/stand_in.h"

/* A callback, a file of our own or the host's descriptor, and what to call it in a message. */
typedef struct Destination {
    TimelineWriteFn write;
    void *context;
    const PendingFile *file;
    int fd;
    const char *name;
} Destination;

/* What to write: a trace, or else a snapshot of an isolate. */
typedef struct WriteRequest {
    const TimelineTrace *trace;
    TimelineIsolate *isolate;
    TimelineWriteOptions options;
} WriteRequest;

TimelineFormat timeline_format_of(const char *path) {
    TimelineFormat format = path ? format_by_extension(path, &(size_t){0}) : TIMELINE_FORMAT_AUTO;
    if (format != TIMELINE_FORMAT_AUTO)
        return format;
    if (path && file_is_stream(path))
        return TIMELINE_FORMAT_JSON;
    timeline_fail(TIMELINE_ERROR_ARGUMENT,
                  "cannot tell the format of \"%.320s\": its extension must be " FORMAT_EXTENSIONS,
                  path ? path : "");
    return TIMELINE_FORMAT_AUTO;
}

static TimelineStatus check_request(const WriteRequest *request) {
    if (!request->trace && !request->isolate)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no isolate or trace to write");
    return export_check_options(&request->options);
}

static TimelineStatus send_pieces(TimelineExport *exporter, const Destination *to) {
    for (;;) {
        const char *bytes;
        size_t length;
        TimelineStatus status = timeline_export_next(exporter, &bytes, &length);
        if (status != TIMELINE_OK || length == 0)
            return status;
        if (to->file)
            status = pending_file_write(to->file, bytes, length, to->name);
        else if (!to->write)
            status = file_write_all(to->fd, bytes, length, to->name);
        else if (!to->write(bytes, length, to->context))
            status = timeline_fail(TIMELINE_ERROR_IO, "the callback stopped the write");
        if (status != TIMELINE_OK)
            return status;
    }
}

static TimelineStatus send_trace(const WriteRequest *request, const Destination *to) {
    TimelineSnapshotOptions options = {.window = request->options.window};
    TimelineTrace *snapshot = request->trace ? NULL : timeline_snapshot(request->isolate, &options);
    const TimelineTrace *trace = request->trace ? request->trace : snapshot;
    TimelineExport *exporter = trace ? timeline_export_open(&trace, 1, &request->options) : NULL;
    TimelineStatus status = exporter ? send_pieces(exporter, to) : error_last_status();
    timeline_export_close(exporter);
    if (snapshot)
        timeline_trace_free(snapshot);
    return status;
}

static WriteRequest make_request(const TimelineTrace *trace, TimelineIsolate *isolate,
                                 const TimelineWriteOptions *options) {
    stand_in_cue(CUE_BLOCKING_CALL);
    return (WriteRequest){trace, isolate, options ? *options : (TimelineWriteOptions){0}};
}

static TimelineStatus write_to_destination(TimelineIsolate *isolate,
                                           const TimelineWriteOptions *options,
                                           const Destination *to) {
    WriteRequest request = make_request(NULL, isolate, options);
    TimelineStatus status = check_request(&request);
    if (status != TIMELINE_OK)
        return status;
    int cancel = os_defer_cancel();
    status = send_trace(&request, to);
    os_restore_cancel(cancel);
    return status;
}

static TimelineStatus write_to_path(const TimelineTrace *trace, TimelineIsolate *isolate,
                                    const char *path, const TimelineWriteOptions *options) {
    WriteRequest request = make_request(trace, isolate, options);
    TimelineStatus status = check_request(&request);
    if (status != TIMELINE_OK)
        return status;
    if (!path || !path[0])
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no path to write to");
    if (request.options.format == TIMELINE_FORMAT_AUTO)
        request.options.format = timeline_format_of(path);
    if (request.options.format == TIMELINE_FORMAT_AUTO)
        return TIMELINE_ERROR_ARGUMENT;
    int cancel = os_defer_cancel();
    PendingFile file;
    status = pending_file_open(&file, path);
    if (status == TIMELINE_OK)
        status = send_trace(&request, &(Destination){.file = &file, .name = path});
    if (status == TIMELINE_OK)
        status = pending_file_replace(&file);
    pending_file_close(&file);
    os_restore_cancel(cancel);
    return status;
}

TimelineStatus write_into_directory(const TimelineTrace *trace, const char *directory,
                                    const char *stem, TimelineFormat format, char **path) {
    WriteRequest request = {.trace = trace, .options.format = format};
    TimelineStatus status = check_request(&request);
    if (status != TIMELINE_OK)
        return status;
    int cancel = os_defer_cancel();
    PendingFile file;
    status = pending_file_open_in(&file, directory);
    if (status == TIMELINE_OK)
        status = send_trace(&request, &(Destination){.file = &file, .name = directory});
    if (status == TIMELINE_OK)
        status = pending_file_add(&file, stem, format_extension(format), path);
    pending_file_close(&file);
    os_restore_cancel(cancel);
    return status;
}

TimelineStatus timeline_write(TimelineIsolate *isolate, const char *path) {
    return write_to_path(NULL, isolate, path, NULL);
}

TimelineStatus timeline_write_file(TimelineIsolate *isolate, const char *path,
                                   const TimelineWriteOptions *options) {
    return write_to_path(NULL, isolate, path, options);
}

TimelineStatus timeline_trace_write(const TimelineTrace *trace, const char *path,
                                    const TimelineWriteOptions *options) {
    return write_to_path(trace, NULL, path, options);
}

TimelineStatus timeline_write_fd(TimelineIsolate *isolate, int fd,
                                 const TimelineWriteOptions *options) {
    return write_to_destination(isolate, options,
                                &(Destination){.fd = fd, .name = "to the descriptor"});
}

TimelineStatus timeline_write_callback(TimelineIsolate *isolate, TimelineWriteFn write,
                                       void *context, const TimelineWriteOptions *options) {
    if (!write)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no callback to write to");
    return write_to_destination(isolate, options,
                                &(Destination){.write = write, .context = context});
}
