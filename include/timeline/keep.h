/* Keeping what the ring would lose: lossless recordings, feeds, sinks, triggers and crash files.
 * Include <timeline.h>, not this file. Every call here [blocks] unless it says otherwise.
 * A forked child has none of these until it starts its own, but for those of settings.h. */
#ifndef TIMELINE_KEEP_H
#define TIMELINE_KEEP_H

#include "output.h"

/* Reads a .timeline file or a crash file. Returns NULL on failure. */
TIMELINE_API TimelineTrace *timeline_trace_read(const char *path);

/* Whether the file ended early, so that the trace holds only its whole events. [pure] */
TIMELINE_API bool timeline_trace_was_cut(const TimelineTrace *trace);

/* ---- Lossless recording ---- */

typedef struct TimelineRecording TimelineRecording;

typedef struct TimelineRecordingOptions {
    bool drop_when_behind; /* count drops, in place of making threads wait for the disk */
    uint64_t rotate_bytes; /* start a new file at about this size, from 4096; 0 means never */
    size_t keep_files;     /* when rotating, delete all but so many; 0 keeps all */
    uint64_t reserved[4];
} TimelineRecordingOptions;

/* Starts a thread that writes every event of one isolate, or all, from now on. The extension picks
 * the format, and one that is unknown means .timeline. Returns NULL on failure. */
TIMELINE_API TimelineRecording *timeline_recording_start(TimelineIsolate *isolate, const char *path,
                                                         const TimelineRecordingOptions *options);

/* The error that has ended the recording early, if any. [pure] */
TIMELINE_API TimelineStatus timeline_recording_status(const TimelineRecording *recording);

/* Finishes the file, frees the recording and returns its status. A normal exit finishes it too. */
TIMELINE_API TimelineStatus timeline_recording_stop(TimelineRecording *recording);

/* ---- Sinks ---- */

typedef struct TimelineSink TimelineSink;

/* Starts a thread that calls `receive` with each finished event from now on, under no lock that
 * recording needs. Recording never waits for it: what it falls behind on is counted. Once
 * `receive` returns false it is not called again. Returns NULL on failure. */
TIMELINE_API TimelineSink *timeline_sink_start(TimelineIsolate *isolate, TimelineRecordFn receive,
                                               void *context);

/* Delivers what is left and frees the sink. Returns how many events it missed. From inside
 * `receive`, it delivers no more. */
TIMELINE_API uint64_t timeline_sink_stop(TimelineSink *sink);

/* ---- Feeds: a sink with no thread, for a server ---- */

/* One thread at a time may use it. */
typedef struct TimelineFeed TimelineFeed;

/* Queues up to `queue_bytes` (0 means 8 MiB) of events from now on, and counts the rest. The first
 * take also has the begins of open async operations and frames. */
TIMELINE_API TimelineFeed *timeline_feed_open(TimelineIsolate *isolate, size_t queue_bytes);

/* Leaves the host's name, the command line and the tags out of what is taken from now on, for a
 * reader who may know only its own isolate. */
TIMELINE_API void timeline_feed_hide_origin(TimelineFeed *feed);

/* Takes what has been recorded since the last take, as a trace to free. Its isolates' `dropped`
 * say what was missed meanwhile. Returns NULL on failure. */
TIMELINE_API TimelineTrace *timeline_feed_take(TimelineFeed *feed);

/* The same, as the next piece of one continuous .timeline file, valid until the next call. Call it
 * until the length is 0, which ends a take. With `last`, it adds the open spans and ends the file.
 */
TIMELINE_API TimelineStatus timeline_feed_take_native(TimelineFeed *feed, bool last,
                                                      const char **bytes, size_t *length);

TIMELINE_API void timeline_feed_close(TimelineFeed *feed);

/* ---- Triggers ---- */

typedef struct TimelineTrigger TimelineTrigger;

typedef struct TimelineTriggerOptions {
    const char *stream;    /* NULL means that it fires only by hand */
    uint64_t longer_than;  /* nanoseconds of elapsed time */
    TimelineFormat format; /* JSON by default */
    uint64_t min_interval; /* nanoseconds between files; 0 means one second */
    size_t max_files;      /* 0 means 20 */
    uint64_t max_bytes;    /* 0 means 256 MiB */
    uint64_t reserved[4];
} TimelineTriggerOptions;

/* Starts a thread that writes an isolate's ring to `directory` when a span, an async operation or a
 * frame is slow, or hangs. The file holds and names it. Past a cap, it deletes the oldest of its
 * own files. Returns NULL on failure. */
TIMELINE_API TimelineTrigger *timeline_trigger_start(TimelineIsolate *isolate,
                                                     const char *directory,
                                                     const TimelineTriggerOptions *options);

/* Asks for a file now, within the trigger's limits. [records] */
TIMELINE_API void timeline_trigger_fire(TimelineTrigger *trigger);

/* Finishes a pending write and frees the trigger. Returns the first error that it met. */
TIMELINE_API TimelineStatus timeline_trigger_stop(TimelineTrigger *trigger);

/* ---- Crash survival ---- */

/* Moves rings, labels and open spans into a new mapped file in `directory`, so that they outlive
 * the process. Call it before any other thread records. A normal exit removes the file. No
 * descriptor stays open. Nothing may truncate the file while the process runs. */
TIMELINE_API TimelineStatus timeline_crash_file_start(const char *directory);

/* The file's path, or NULL. [pure] */
TIMELINE_API const char *timeline_crash_file_path(void);

/* Removes the file now, for a process that leaves by _exit or exec. Recording goes on. */
TIMELINE_API void timeline_crash_file_remove(void);

#endif
