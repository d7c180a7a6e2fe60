#ifndef TIMELINE_EMBEDDER_OBSERVERS_H
#define TIMELINE_EMBEDDER_OBSERVERS_H

#include <timeline/isolate.h>

/* Call it under no lock of the library's. */
void observers_tell(TimelineChange change, TimelineIsolate *isolate);

#endif
