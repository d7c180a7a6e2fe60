// The main cases of recording.c, from C++.
#include "tools/benchmarks/worker.h"

#include <string>
#include <timeline.h>

static TimelineStream *on;

CASE(span) {
    REPEAT {
        TIMELINE_SCOPE(on, "Span");
    }
}

CASE(span_args) {
    const std::string path = opaque(TEXT_28_BYTES);
    REPEAT {
        TIMELINE_SCOPE(on, "Span", "index", i, "path", path);
    }
}

CASE(instant) {
    REPEAT TIMELINE_INSTANT(on, "Instant");
}

CASE(counter) {
    REPEAT TIMELINE_COUNTER(on, "Counter", i);
}

CASE(message) {
    const std::string text = opaque(TEXT_28_BYTES);
    REPEAT TIMELINE_LOG(on, TIMELINE_LEVEL_INFO, text);
}

int main() {
    TimelineOptions options{};
    options.streams = "GC";
    on = timeline_builtin_stream(timeline_isolate_create("bench", &options), TIMELINE_STREAM_GC);
    insist(timeline_stream_enabled(on), timeline_last_error());
    serve_cases();
}
