/* A plugin for host.c. Each build has another LABEL, of the same length. */
#include <timeline.h>

#ifndef LABEL
#define LABEL "Plugin"
#endif

void plugin_run(TimelineStream *stream);

/* With no stream, it uses a library of its own. */
void plugin_run(TimelineStream *stream) {
    TimelineIsolate *own =
        stream ? NULL : timeline_isolate_create("plugin", &(TimelineOptions){.streams = "GC"});
    TIMELINE_INSTANT(stream ? stream : timeline_stream(own, "GC"), LABEL, LABEL " key", 1);
    timeline_isolate_release(own);
}
