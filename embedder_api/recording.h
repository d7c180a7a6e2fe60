/* What settings need of a lossless recording, beside <timeline/keep.h>. */
#ifndef TIMELINE_EMBEDDER_RECORDING_H
#define TIMELINE_EMBEDDER_RECORDING_H

#include "embedder_api/consumer.h"
#include "embedder_api/recording_file.h"

#include <timeline/keep.h>

/* A process's own name for "run.timeline" is "run-PID.timeline". It replaces no file: if it is
 * taken, "run-PID-2.timeline" comes next. */
typedef enum RecordingName {
    RECORDING_NAME_AS_GIVEN,      /* another recording that is writing it makes an error */
    RECORDING_NAME_UNLESS_IN_USE, /* or else the process's own */
    RECORDING_NAME_UNLESS_TAKEN,  /* by any file; or else the process's own */
    RECORDING_NAME_OWN
} RecordingName;

/* As timeline_recording_start. In a signal-safe section, which here means a forked child, the file
 * waits for the first event. */
TimelineRecording *recording_start(TimelineIsolate *isolate, const char *path,
                                   const TimelineRecordingOptions *options, RecordingName name);

Consumer *recording_consumer(TimelineRecording *recording);

/* Other threads may read its names and its seal, unless the recording rotates or has ended. */
const RecordingFile *recording_current_file(const TimelineRecording *recording);

#endif
