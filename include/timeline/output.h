/* Writing traces out. Include <timeline.h>, not this file. Every call here [blocks]. */
#ifndef TIMELINE_OUTPUT_H
#define TIMELINE_OUTPUT_H

#include "trace.h"

typedef enum TimelineFormat {
    TIMELINE_FORMAT_AUTO, /* a file's extension decides; JSON where there is no file */
    TIMELINE_FORMAT_JSON,
    TIMELINE_FORMAT_JSON_GZIP,
    TIMELINE_FORMAT_PERFETTO,
    TIMELINE_FORMAT_NATIVE
} TimelineFormat;

typedef struct TimelineWriteOptions {
    TimelineFormat format;
    bool pretty;  /* indents JSON */
    bool sources; /* gives each event its file, line and function as arguments */
    TimelineWindow window;
    uint64_t reserved[4];
} TimelineWriteOptions;

/* Takes all the bytes, or returns false to end the write with an error. */
typedef bool (*TimelineWriteFn)(const char *bytes, size_t length, void *context);

/* Writes one isolate or all as .json, .json.gz, .pftrace or .timeline. The file appears whole or
 * not at all, and only its owner can read it. */
TIMELINE_API TimelineStatus timeline_write(TimelineIsolate *isolate, const char *path);
TIMELINE_API TimelineStatus timeline_write_file(TimelineIsolate *isolate, const char *path,
                                                const TimelineWriteOptions *options);
TIMELINE_API TimelineStatus timeline_write_fd(TimelineIsolate *isolate, int fd,
                                              const TimelineWriteOptions *options);
TIMELINE_API TimelineStatus timeline_write_callback(TimelineIsolate *isolate, TimelineWriteFn write,
                                                    void *context,
                                                    const TimelineWriteOptions *options);

/* The format that a path gets: by its extension, or JSON for a pipe or a device such as
 * /dev/stdout. For any other it fails, and returns TIMELINE_FORMAT_AUTO. */
TIMELINE_API TimelineFormat timeline_format_of(const char *path);

/* Writes a trace that you already hold. */
TIMELINE_API TimelineStatus timeline_trace_write(const TimelineTrace *trace, const char *path,
                                                 const TimelineWriteOptions *options);

/* ---- Pulling, for a server that must not block ---- */

/* One thread at a time may use it. */
typedef struct TimelineExport TimelineExport;

/* Exports traces of this process, which have no isolate in common, as one. They must outlive the
 * export. Returns NULL on failure. */
TIMELINE_API TimelineExport *timeline_export_open(const TimelineTrace *const *traces, size_t count,
                                                  const TimelineWriteOptions *options);

/* Yields the next piece, of about 64 KiB, valid until the next call; length 0 at the end. */
TIMELINE_API TimelineStatus timeline_export_next(TimelineExport *exporter, const char **bytes,
                                                 size_t *length);

/* The earliest and latest times among the exported events; both 0 if there are none. */
TIMELINE_API TimelineWindow timeline_export_extent(const TimelineExport *exporter);

TIMELINE_API void timeline_export_close(TimelineExport *exporter);

#endif
