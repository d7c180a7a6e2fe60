/* One file of a lossless recording. It is always written natively, so that a kill leaves something
 * to read. If its name asks for another format, it is written beside that and converted. */
#ifndef TIMELINE_EMBEDDER_RECORDING_FILE_H
#define TIMELINE_EMBEDDER_RECORDING_FILE_H

#include "runtime/formats/native/writer.h"
#include "runtime/platform/descriptor.h"

#include <timeline/output.h>

typedef struct RecordingFile {
    int fd; /* -1 while closed */
    DescriptorSeal seal;
    bool is_stream, must_be_new;
    bool name_is_taken; /* that is why it did not open */
    uint64_t size;
    NativeWriter *writer;
    const char *path;
    char *native_path; /* NULL unless it is to be converted */
} RecordingFile;

/* Starts the file. Unless it must be new, it replaces any but another recording's, and sets an
 * unfinished one aside. `path` is absolute or a stream, and must outlive it. Call
 * recording_file_close whatever this returns. */
TimelineStatus recording_file_open(RecordingFile *file, const char *path, bool must_be_new);

/* Fails because another recording has claimed `path`. */
TimelineStatus recording_file_refuse(RecordingFile *file, const char *path);

/* Opens the file again if the host has closed its descriptor. False if it cannot. */
bool recording_file_keeps_descriptor(RecordingFile *file);

TimelineStatus recording_file_append(RecordingFile *file, const TimelineTrace *batch);

/* Marks the file as whole, and converts it if need be. */
TimelineStatus recording_file_finish(RecordingFile *file);

/* The same for the file of a process that has ended with all its events written. On failure the
 * file stays as it is. */
void recording_file_finish_for_parent(const char *native_path, const char *path);

const char *recording_file_native_path(const RecordingFile *file);

/* Adds to the last error where the events so far can be found. */
TimelineStatus recording_file_explain(const RecordingFile *file, TimelineStatus status);

void recording_file_close(RecordingFile *file);

/* In a forked child, closes its copy of the descriptor, if it has one. */
void recording_file_disown(const RecordingFile *file);

#endif
