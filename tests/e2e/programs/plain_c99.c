/* The plain functions, from C99. */
#include <timeline.h>

int main(void) {
    TimelineIsolate *isolate = timeline_isolate_create("c99", &(TimelineOptions){.streams = "GC"});
    TimelineStream *gc = timeline_stream(isolate, "GC");
    TimelineEvent span = timeline_begin(gc, timeline_label("Span"));
    timeline_add_args(span, &(TimelineArg){.key = "count", .value = timeline_int(1)}, 1);
    timeline_end(span);
    timeline_isolate_release(isolate);
    return timeline_event_is_empty(span);
}
