/* Ending an isolate's recording. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_STOP_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_STOP_H

#include <timeline/base.h>

/* Switches its streams off for good, draws a line after its events so far, and sees that queues
 * have them all. Snapshots still can read them. */
void recorder_stop(TimelineIsolate *isolate);

#endif
