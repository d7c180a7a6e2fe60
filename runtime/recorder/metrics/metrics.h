/* Metrics: histograms of operations, the latest values of counters, and losses. Events are counted
 * a block at a time, as they are handed over, so no way of recording one has code for it. */
#ifndef TIMELINE_RUNTIME_RECORDER_METRICS_METRICS_H
#define TIMELINE_RUNTIME_RECORDER_METRICS_METRICS_H

#include <timeline/base.h>

/* Counts what is recorded from now on, for good, and in forked children. It may be called again. */
TimelineStatus metrics_start(void);

/* Keeps where they are shown, for `timeline ps`. They must have started. */
void metrics_note_folder(const char *folder);

/* Applies the setting `metrics`: starts them, and shows them to the agent in that folder. */
TimelineStatus metrics_configure(const char *setting);

/* If they are shown, tells the agent of a folder that a trigger writes to, by its absolute path. */
void metrics_show_folder(const char *folder);

#endif
