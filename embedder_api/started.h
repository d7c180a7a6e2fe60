/* What settings have started: a recording, a trigger and the service. A forked child starts each
 * again for itself. Starting one with the text that it already has, as a host and its module may,
 * changes nothing. */
#ifndef TIMELINE_EMBEDDER_STARTED_H
#define TIMELINE_EMBEDDER_STARTED_H

#include "embedder_api/recording_file.h"

#include <timeline/settings.h>

/* `setting` is a constant: the name under which later failures are printed. */
TimelineStatus started_set_recording(const char *setting, const char *path, bool drop_when_behind);
TimelineStatus started_set_trigger(const char *setting, const char *text, const char *directory);
TimelineStatus started_set_service(const char *setting, TimelineServeFn serve, uint16_t port);

TimelineStatus started_check_trigger(const char *text);

/* Switches on what the trigger watches, or it would never fire. */
TimelineStatus started_enable_trigger_streams(const char *text);

/* Waits a short while for the recording to write the events so far. */
void started_flush(void);

/* At exit: a recording that drops must not keep the process alive for a reader that has stopped. */
void started_give_up_if_stalled(void);

/* ---- For following.c ---- */

/* Between these no other thread changes what is started. The first returns the recording's file, if
 * that holds every event so far. In a child, the second opens a queue, with no thread or file. */
const RecordingFile *started_before_fork(void);
void started_after_fork(bool child);

/* Each does its work once in a child. The first may run in a signal-safe section. */
void started_resume_trigger(void);
void started_resume_service(void);

#endif
