/* Settings as text, from the environment or a command line. Include <timeline.h>, not this file.
 * Every call here [blocks]. Declare your streams first, and create isolates after.
 *
 *     streams      TIMELINE_STREAMS      a stream list, for all isolates
 *     capacity     TIMELINE_CAPACITY     the default for isolates that give none
 *     dir          TIMELINE_DIR          likewise, the directory written at shutdown or exit
 *     service      TIMELINE_SERVICE      a port on loopback; 0 picks a free one
 *     out          TIMELINE_OUT          a lossless recording of all isolates
 *     when-behind  TIMELINE_WHEN_BEHIND  wait or drop: what a thread that outruns it does
 *     tags         TIMELINE_TAGS         KEY=VALUE,..., which every trace of the process carries
 *     sample-rate  TIMELINE_SAMPLE_RATE  of the stream Samples, for each second of CPU time
 *     crash-dir    TIMELINE_CRASH_DIR    where the crash file goes
 *     metrics      TIMELINE_METRICS      on, or a folder: counts operations for `timeline agent`
 *     trigger      TIMELINE_TRIGGER      rules such as GC:20ms,Script:1s; switches those streams
 *                                        on, and writes to `dir` or the working directory
 *
 * In a path, %p is the process id. What settings start goes on in each forked child that records,
 * with files of its own. A failure that no call can return is printed on stderr. */
#ifndef TIMELINE_SETTINGS_H
#define TIMELINE_SETTINGS_H

#include "base.h"

/* timeline_service_serve is one. */
typedef TimelineStatus (*TimelineServeFn)(uint16_t port);

/* NULL or empty text leaves a setting alone. */
typedef struct TimelineSettings {
    const char *streams, *capacity, *dir, *service, *out, *crash_dir, *trigger;
    bool use_environment;  /* for each setting that is NULL */
    TimelineServeFn serve; /* without it, a `service` setting is an error */
    uint64_t reserved[8 - sizeof(void *) / 2];
    const char *when_behind, *tags, *sample_rate, *metrics;
} TimelineSettings;

/* Checks all the settings, then applies them. An error names the setting or the variable. */
TIMELINE_API TimelineStatus timeline_configure(const TimelineSettings *settings);

/* Takes every setting from the environment. `serve` may be NULL if the service is not linked. */
TIMELINE_API TimelineStatus timeline_configure_from_environment(TimelineServeFn serve);

/* Stops the recording and the trigger that settings started, and returns their first error.
 * A normal exit does this too, and prints the error. */
TIMELINE_API TimelineStatus timeline_configure_finish(void);

/* In a forked child, starts the threads and the service that settings call for. Creating an
 * isolate, finding a stream and writing a trace do so too. Anywhere else it costs one load, so a
 * binding can call it wherever its VM may allocate. */
TIMELINE_API void timeline_safe_point(void);

/* Reads a number of slots such as "8192", "64k" or "1M", up to TIMELINE_MAX_CAPACITY. */
TIMELINE_API TimelineStatus timeline_parse_capacity(const char *text, size_t *capacity);

/* Reads a duration such as "20ms" or "1.5s"; the units are ns, us, ms, s, m and h. */
TIMELINE_API TimelineStatus timeline_parse_duration(const char *text, uint64_t *nanoseconds);

#endif
