/* The file that an isolate's shutdown writes, where something else has to write it. These print
 * what fails in the directory that settings gave. */
#ifndef TIMELINE_EMBEDDER_SHUTDOWN_H
#define TIMELINE_EMBEDDER_SHUTDOWN_H

#include <timeline/trace.h>

/* Whether its file goes to the directory that settings gave. */
bool shutdown_file_is_default(const TimelineIsolate *isolate);

/* Writes a snapshot of one isolate to that directory. */
void shutdown_file_write_for_parent(const TimelineTrace *trace);

/* Writes the file of each isolate that still runs. They go on running, since other threads may. */
void shutdown_files_write_at_exit(void);

#endif
