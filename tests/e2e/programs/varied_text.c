/* varied_text NAME...: writes one snapshot of thousands of events, each with text of its own, to
 * each of these files. */
#include <stdio.h>
#include <timeline.h>

enum {
    ROUNDS = 3000
};

static void record_round(TimelineStream *stream, int round) {
    char name[32], text[32];
    (void)snprintf(name, sizeof name, "name %d", round % 701);
    (void)snprintf(text, sizeof text, "text %d", round);
    TimelineArg arg = {.key = name, .value = timeline_string(text)};
    TimelineEventSpec spec = {.name = name, .args = &arg, .arg_count = 1};
    TimelineMark mark = timeline_mark(timeline_stream_isolate(stream));
    TimelineEvent span = timeline_emit(stream, &spec);
    TIMELINE_LOG(stream, TIMELINE_LEVEL_ERROR, text);
    TIMELINE_INSTANT(stream, "Posted", "detail", text, "flow",
                     timeline_flow_out((uint64_t)round + 1));
    timeline_resume(timeline_suspend(mark));
    TIMELINE_SCOPE(stream, "Handled", "detail", name, "flow",
                   timeline_flow_in((uint64_t)round / 2));
    if (round < ROUNDS - 3)
        timeline_end(span);
    const TimelineKind kinds[] = {TIMELINE_KIND_ASYNC_BEGIN, TIMELINE_KIND_INSTANT,
                                  TIMELINE_KIND_COUNTER, TIMELINE_KIND_FRAME};
    spec.value = timeline_uint((uint64_t)round + 1);
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++) {
        spec.kind = kinds[i];
        timeline_emit(stream, &spec);
    }
    if (round > 500)
        TIMELINE_ASYNC_END(stream, (uint64_t)round - 500, "result", text);
}

int main(int argc, char **argv) {
    TimelineOptions options = {.streams = "GC,Compiler", .capacity = 1 << 18};
    TimelineIsolate *isolates[] = {timeline_isolate_create("one", &options),
                                   timeline_isolate_create("other", &options)};
    for (int round = 0; round < ROUNDS; round++)
        record_round(timeline_stream(isolates[round % 5 == 0], round % 2 ? "GC" : "Compiler"),
                     round);
    TimelineTrace *trace = timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL);
    for (int i = 1; i < argc; i++) {
        if (timeline_trace_write(trace, argv[i], NULL) != TIMELINE_OK)
            return 1;
    }
    timeline_trace_free(trace);
    return 0;
}
