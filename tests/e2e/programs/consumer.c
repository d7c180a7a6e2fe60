/* A user's program, as C11 or C++17: writes consumer.json, with a span inside another. */
#include <stdio.h>
#include <timeline.h>

#ifdef WITH_SERVICE
#include <timeline_service.h>
#endif

int main(void) {
    TimelineIsolate *isolate = timeline_isolate_create("consumer", NULL);
    TimelineStream *gc = timeline_stream(isolate, "GC");
    timeline_stream_set_enabled(gc, true);
    {
        TIMELINE_SCOPE(gc, "Outer", "space", "new");
        TIMELINE_SCOPE_AS(inner, gc, "Inner");
        TIMELINE_ARG(inner, "objects", 42);
    }
    bool succeeded = timeline_write(isolate, "consumer.json") == TIMELINE_OK;
#ifdef WITH_SERVICE
    TimelineService *service = timeline_service_start(NULL);
    succeeded = succeeded && service;
    timeline_service_stop(service);
#endif
    if (!succeeded)
        (void)fprintf(stderr, "%s\n", timeline_last_error());
    timeline_isolate_release(isolate);
    return succeeded ? 0 : 1;
}
