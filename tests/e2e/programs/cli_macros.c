/* Begins one name at two places, and writes the trace to the path given. */
#include <timeline.h>

int main(int argc, char **argv) {
    TimelineIsolate *isolate = timeline_isolate_create("main", &(TimelineOptions){.streams = "GC"});
    TimelineStream *stream = timeline_stream(isolate, "GC");
    timeline_end(TIMELINE_BEGIN(stream, "Sweep"));
    timeline_end(TIMELINE_BEGIN(stream, "Sweep"));
    bool failed = argc != 2 || timeline_write(isolate, argv[1]) != TIMELINE_OK;
    timeline_isolate_release(isolate);
    return failed;
}
