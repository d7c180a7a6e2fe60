/* The part of writing that shutdown and triggers share. */
#ifndef TIMELINE_EMBEDDER_WRITE_H
#define TIMELINE_EMBEDDER_WRITE_H

#include <timeline/output.h>

/* Writes a trace into `directory`, which is created if need be, under a new name made from `stem`,
 * whatever that holds. It never replaces a file. On success `*path` is the caller's to heap_free.
 */
TimelineStatus write_into_directory(const TimelineTrace *trace, const char *directory,
                                    const char *stem, TimelineFormat format, char **path);

#endif
