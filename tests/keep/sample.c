#include "tests/keep/sample.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static size_t describe_object(void *object, char *text, size_t room, void *context) {
    (void)context;
    return (size_t)snprintf(text, room, "object %s", (const char *)object);
}

static void record_values(TimelineStream *gc) {
    static char object[] = "one";
    TIMELINE_INSTANT(gc, "Numbers", "int", -7, "uint", 7U, "double", 0.25, "bool",
                     TIMELINE_BOOL(true), "pointer", timeline_address(0x1000), "null",
                     timeline_string(NULL));
    TIMELINE_INSTANT(gc, "Texts", "string", "caf\xc3\xa9", "json", timeline_json("{\"a\":[1]}"),
                     "object", timeline_object(gc, object));
    TimelineArg copied = {.key = "copied key", .value = timeline_string_n("start", 5)};
    copied.value.flags = TIMELINE_VALUE_CUT;
    timeline_emit(gc, &(TimelineEventSpec){.kind = TIMELINE_KIND_INSTANT,
                                           .name = "Copied name",
                                           .args = &copied,
                                           .arg_count = 1});
    TIMELINE_COUNTER(gc, "Signed", -1);
    TIMELINE_COUNTER(gc, "Unsigned", 2U);
    TIMELINE_COUNTER(gc, "Real", 1.5);
    TIMELINE_FRAME(gc, "Frames");
    TIMELINE_LOG(gc, TIMELINE_LEVEL_WARNING, "A message");
    TimelinePool *pool = timeline_pool_create(gc, "Pool", 0);
    timeline_pool_allocate(pool, (const void *)0x2000, 48);
    timeline_pool_free(pool, (const void *)0x2000, 48);
    timeline_pool_destroy(pool);
}

static void record_spans(TimelineStream *gc) {
    TimelineIsolate *isolate = timeline_stream_isolate(gc);
    TimelineEvent outer = TIMELINE_BEGIN_WITH(gc, 0, TIMELINE_RGB(0xff8000), "Outer", "depth", 1);
    (void)TIMELINE_BEGIN(gc, "Unwound");
    timeline_end(outer);
    TimelineMark mark = timeline_mark(isolate);
    TimelineEvent coroutine = TIMELINE_BEGIN(gc, "Coroutine");
    timeline_resume(timeline_suspend(mark));
    timeline_end(coroutine);
    uint64_t now = timeline_now();
    TIMELINE_SPAN_ON(gc, timeline_label("Lane"), now - 2000, now - 1000, "Timed");
}

static void *record_on_helper(void *stream) {
    timeline_set_thread_name("helper");
    TIMELINE_ASYNC_INSTANT(stream, 5, "Chunk");
    TIMELINE_ASYNC_END(stream, 5, "bytes", 9);
    TIMELINE_SCOPE(stream, "Handled", "flow", timeline_flow_in(6));
    return NULL;
}

TimelineIsolate *record_sample(void) {
    TimelineIsolate *isolate =
        timeline_isolate_create("sample", &(TimelineOptions){.capacity = 100, .streams = "GC"});
    TimelineStream *gc = timeline_stream(isolate, "GC"), *own = timeline_stream(isolate, "Own");
    timeline_stream_set_enabled(own, true);
    timeline_track_objects(isolate, 4, describe_object, NULL);
    timeline_set_thread_name("main");
    (void)TIMELINE_ASYNC_BEGIN_ID(own, 5, "Read");
    TIMELINE_INSTANT(own, "Posted", "flow", timeline_flow_out(6));
    pthread_t helper;
    if (pthread_create(&helper, NULL, record_on_helper, own) == 0)
        pthread_join(helper, NULL);
    record_values(gc);
    record_spans(gc);
    char text[200] = "";
    memset(text, 'x', sizeof text - 1);
    (void)TIMELINE_BEGIN(gc, "Open", "small", 1);
    (void)TIMELINE_BEGIN(gc, "Open with more", "large", text);
    return isolate;
}
