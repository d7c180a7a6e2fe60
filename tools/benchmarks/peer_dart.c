/* The Dart VM's cases: a library that peer_dart.dart loads, calling the VM's embedding API. */
#include "tools/benchmarks/worker.h"

#include <dart_tools_api.h>

static void record_spans(intptr_t argument_count, long count) {
    const char *names[] = {"index", "path"}, *values[] = {"12345", TEXT_28_BYTES};
    REPEAT {
        int64_t start = Dart_TimelineGetMicros();
        Dart_RecordTimelineEvent("Span", start, Dart_TimelineGetMicros(), 0, NULL,
                                 Dart_Timeline_Event_Duration, argument_count, names, values);
    }
}

CASE(span) {
    record_spans(0, count);
}

/* It takes only strings, and is not charged for formatting the integer. */
CASE(span_args) {
    record_spans(2, count);
}

CASE(instant) {
    REPEAT Dart_RecordTimelineEvent("Instant", Dart_TimelineGetMicros(), 0, 0, NULL,
                                    Dart_Timeline_Event_Instant, 0, NULL, NULL);
}

void serve(void);

void serve(void) {
    serve_cases();
}
