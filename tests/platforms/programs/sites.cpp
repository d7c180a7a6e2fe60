/* Prints the name and the function of each event, from each macro that gives a result. */
#include <timeline.h>

#include <stdio.h>

static bool print_place(const TimelineTrace *trace, const TimelineRecord *record, void *) {
    printf("%.*s in %s\n", static_cast<int>(record->name.length), record->name.bytes,
           timeline_trace_source(trace, record->label).function);
    return true;
}

static void collect(TimelineStream *stream, int size) {
    TIMELINE_SCOPE(stream, "Scope", "size", size);
    TIMELINE_ASYNC_BEGIN(stream, "Async");
    TIMELINE_INSTANT(stream, "Instant");
}

int main() {
    TimelineIsolate *isolate = timeline_isolate_create("vm", nullptr);
    TimelineStream *stream = timeline_stream(isolate, "GC");
    collect(stream, 1);
    timeline_stream_set_enabled(stream, true);
    collect(stream, 2);
    TimelineTrace *trace = timeline_snapshot(isolate, nullptr);
    timeline_trace_each(trace, print_place, nullptr);
    timeline_trace_free(trace);
}
