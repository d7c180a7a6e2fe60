/* One file of a lossless recording. It is always written natively, so that a kill leaves something
 * to read. If its name asks for another format, it is written beside that and converted. */
#ifndef TIMELINE_EMBEDDER_RECORDING_FILE_H
#define TIMELINE_EMBEDDER_RECORDING_FILE_H

#include "runtime/formats/native/writer.h"
#include "runtime/platform/bulk_file.h"

#include <timeline/output.h>

typedef struct RecordingFile {
    int fd; /* -1 while closed */
    bool is_stream;
    uint64_t size;
    FileClaim *claim;
    NativeWriter *writer;
    const char *path;
    char *native_path; /* NULL unless it is to be converted */
} RecordingFile;

/* Starts the file, replacing any but another recording's. `path` is absolute or a stream, and must
 * outlive it. Call recording_file_close whatever this returns. */
TimelineStatus recording_file_open(RecordingFile *file, const char *path);

/* Fails because another recording has claimed `path`. */
TimelineStatus recording_file_refuse(const char *path);

TimelineStatus recording_file_append(RecordingFile *file, const TimelineTrace *batch);

/* Marks the file as whole, and converts it if need be. */
TimelineStatus recording_file_finish(RecordingFile *file);

/* Adds to the last error where the events so far can be found. */
TimelineStatus recording_file_explain(const RecordingFile *file, TimelineStatus status);

void recording_file_close(RecordingFile *file);

#endif
