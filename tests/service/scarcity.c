/* Each allocation of jansson's and of the core's fails in turn. */
#include "tests/service/calls.h"

#include <stdlib.h>
#include <string.h>

static long allocations_left = -1;

static void *allocate_or_fail(size_t size) {
    return allocations_left-- == 0 ? NULL : malloc(size);
}

static void *allocate_for_core(size_t size, void *context) {
    (void)context;
    return allocate_or_fail(size);
}

static void release_for_core(void *memory, void *context) {
    (void)context;
    free(memory);
}

static void drain(TimelineReply *reply) {
    const char *bytes = NULL;
    size_t length = 0;
    while (timeline_reply_next(reply, &bytes, &length) == TIMELINE_PIECE_MORE) {
    }
    timeline_reply_free(reply);
}

TEST(every_method_survives_a_lack_of_memory) {
    static const char *const methods[] = {"getVM",
                                          "getIsolate",
                                          "getVMTimeline",
                                          "getPerfettoVMTimeline",
                                          "getTimelineStatus",
                                          "getProfile",
                                          "getSpans",
                                          "getCostliestSpans",
                                          "getFlameGraph",
                                          "findSpans",
                                          "getSlowest",
                                          "getVMTimelineFlags",
                                          "download",
                                          "record",
                                          "bogus"};
    static const char *const params[] = {"recordedStreams=all", "text=o", "isolateId=isolates/1"};
    ASSERT_OK(
        timeline_set_allocator(&(TimelineAllocator){allocate_for_core, release_for_core, NULL}));
    json_set_alloc_funcs(allocate_or_fail, free);
    TimelineClient *client = connect_with(NULL);
    record_spans(start_isolate("main", 0), "Work", 2);
    TimelineIsolate *brief = start_isolate("brief", 0);
    TIMELINE_INSTANT(timeline_builtin_stream(brief, TIMELINE_STREAM_GC), "Moment", "bad", "\xff");
    TIMELINE_COUNTER(timeline_builtin_stream(brief, TIMELINE_STREAM_GC), "Heap", 1);
    timeline_isolate_release(brief);
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        size_t param_count = strcmp(methods[i], "getIsolate") == 0 ? 3 : 2;
        for (long allowed = 0; allowed == 0 || allocations_left < 0; allowed++) {
            TimelineReply *reply = NULL;
            allocations_left = allowed;
            TimelineStatus status =
                timeline_client_get(client, methods[i], params, param_count, &reply);
            ck_assert_int_eq(status, reply ? TIMELINE_OK : TIMELINE_ERROR_MEMORY);
            drain(reply);
        }
    }
    allocations_left = -1;
    ck_assert_uint_eq(
        count_named(at(call(client, "getVMTimeline", "{}"), "result.traceEvents"), "Work"), 2);
}
END_TEST
