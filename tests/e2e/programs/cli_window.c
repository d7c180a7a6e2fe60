/* Records five alike rounds, and writes the time of the middle one to each path given. */
#include <timeline.h>

static void record_round(TimelineStream *stream) {
    TIMELINE_FRAME(stream, "Screen");
    uint64_t read = TIMELINE_ASYNC_BEGIN(stream, "Read");
    timeline_end(TIMELINE_BEGIN(stream, "Work"));
    uint64_t now = timeline_now();
    TIMELINE_SPAN_ON(stream, timeline_label("GPU"), now, now + 1, "Draw");
    TIMELINE_ASYNC_END(stream, read);
}

/* A time that is well clear of the events on both sides. */
static uint64_t pause_briefly(void) {
    uint64_t middle = timeline_now() + 100000;
    while (timeline_now() < middle + 100000)
        continue;
    return middle;
}

int main(int argc, char **argv) {
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    TimelineStream *stream = timeline_stream(isolate, "API");
    TimelineWriteOptions options = {.window.rule = TIMELINE_WINDOW_OVERLAP};
    record_round(stream);
    record_round(stream);
    uint64_t across = TIMELINE_ASYNC_BEGIN(stream, "Across");
    options.window.from = pause_briefly();
    record_round(stream);
    options.window.to = pause_briefly();
    TIMELINE_ASYNC_END(stream, across);
    record_round(stream);
    record_round(stream);
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    bool failed = false;
    for (int i = 1; i < argc; i++)
        failed |= timeline_trace_write(trace, argv[i], &options) != TIMELINE_OK;
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
    return failed;
}
