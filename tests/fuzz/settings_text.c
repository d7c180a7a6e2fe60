/* Stream lists, capacities and durations, as they come from the environment or a client. */
#include <stdlib.h>
#include <string.h>
#include <timeline.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(bool truth) {
    if (!truth)
        abort();
}

/* A list that is refused changes nothing, and one that is taken does not depend on what was on. */
static void try_stream_list(TimelineIsolate *isolate, const char *list) {
    uint64_t results[2];
    TimelineStatus status = TIMELINE_OK;
    for (int i = 0; i < 2; i++) {
        timeline_set_streams(isolate, i == 0 ? "none" : "all");
        uint64_t before = timeline_enabled_streams(isolate);
        status = timeline_set_streams(isolate, list);
        results[i] = timeline_enabled_streams(isolate);
        check(status == TIMELINE_OK || (results[i] == before && *timeline_last_error() != '\0'));
    }
    check(status != TIMELINE_OK || results[0] == results[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static TimelineIsolate *isolate;
    if (!isolate) {
        timeline_declare_stream("Young GC", &(TimelineStreamOptions){.costly = true});
        isolate = timeline_isolate_create("fuzzed", NULL);
    }
    char *text = strndup((const char *)data, size);
    try_stream_list(isolate, text);
    size_t capacity = 0;
    check(timeline_parse_capacity(text, &capacity) != TIMELINE_OK ||
          timeline_capacity_bytes(capacity) != 0);
    timeline_parse_duration(text, &(uint64_t){0});
    free(text);
    return 0;
}
