/* The cases of metrics.py. With the argument "idle" it is one process of a fleet instead: it
 * records under 20 names, prints a line, and waits for the end of its input. */
#include "tools/benchmarks/worker.h"

#include <timeline.h>

enum {
    NAMES = 20
};

static TimelineStream *stream;
static TimelineLabel labels[NAMES];
static char copied_names[NAMES][48];

CASE(span) {
    REPEAT {
        TIMELINE_SCOPE(stream, "Span");
    }
}

CASE(spans_of_many_names) {
    REPEAT {
        timeline_end(timeline_begin(stream, labels[i % 16]));
    }
}

CASE(span_with_arguments) {
    REPEAT {
        TIMELINE_SCOPE(stream, "Span", "size", i, "path", opaque(TEXT_28_BYTES));
    }
}

CASE(span_with_copied_name) {
    REPEAT {
        timeline_end(timeline_begin_named(stream, opaque(TEXT_28_BYTES)));
    }
}

CASE(spans_of_shuffled_copied_names) {
    uint64_t seed = 1;
    REPEAT {
        seed = seed * 6364136223846793005U + 1;
        timeline_end(timeline_begin_named(stream, copied_names[seed >> 60]));
    }
}

CASE(async) {
    REPEAT {
        TIMELINE_ASYNC_END(stream, TIMELINE_ASYNC_BEGIN(stream, "Async"));
    }
}

CASE(counter) {
    REPEAT {
        TIMELINE_COUNTER(stream, "Counter", i);
    }
}

int main(int argc, char **argv) {
    insist(timeline_configure_from_environment(NULL) == TIMELINE_OK, timeline_last_error());
    stream =
        timeline_stream(timeline_isolate_create("main", &(TimelineOptions){.streams = "GC"}), "GC");
    for (int i = 0; i < NAMES; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "Phase %d", i);
        labels[i] = timeline_label(name);
        (void)snprintf(copied_names[i], sizeof copied_names[i], "%s:%d", &TEXT_28_BYTES[i], i);
    }
    if (argc > 1 && strcmp(argv[1], "idle") == 0) {
        for (int i = 0; i < 50 * NAMES; i++)
            timeline_end(timeline_begin(stream, labels[i % NAMES]));
        insist(puts("ready") >= 0 && fflush(stdout) == 0, "cannot print");
    }
    serve_cases();
    return 0;
}
