/* Uses each macro, to show that none draws a warning as C or C++, enabled or disabled. */
#include <timeline.h>

int main(int argc, char **argv) {
    TimelineIsolate *isolate = timeline_isolate_create("macros", NULL);
    TimelineStream *stream = timeline_stream(isolate, "GC");
    timeline_stream_set_enabled(stream, true);
    const char *name = argv[0];
    {
        TIMELINE_SCOPE(stream, "Scope");
        TIMELINE_SCOPE_WITH(stream, 1000, TIMELINE_RGB(0x336699), "Slow", "count", argc);
        TIMELINE_SCOPE_AS(span, stream, "Typed", "real", 1.5, "size", sizeof argc, "text", name);
        TIMELINE_ARG(span, "flag", TIMELINE_BOOL(argc), "address", TIMELINE_PTR(argv));
        TIMELINE_ANNOTATE(stream, "formatted", TIMELINE_FORMAT("%d", argc));
        TIMELINE_COMPILER_PHASE(isolate, "Parse", name);
        TIMELINE_SCOPE_OF(TIMELINE_BEGIN_WITH(stream, 0, 0, "Begun"));
    }
    {
        TIMELINE_SCOPE_AS(phase, stream, "First");
        TIMELINE_PHASE(phase, stream, "Second", "count", argc);
    }
    TIMELINE_SPAN(stream, 10, 20, "Given");
    TIMELINE_SPAN_ON(stream, timeline_label("Lane"), 30, 40, "On a lane", "count", argc);
    TIMELINE_INSTANT(stream, "Instant");
    TIMELINE_COUNTER(stream, "Counter", argc);
    TIMELINE_FRAME(stream, "Frames");
    TIMELINE_LOG(stream, TIMELINE_LEVEL_INFO, name);
    uint64_t id = TIMELINE_ASYNC_BEGIN(stream, "Read", "path", name);
    TIMELINE_ASYNC_INSTANT(stream, id, "Chunk");
    TIMELINE_ASYNC_END(stream, id);
    {
        TimelineContext context = TIMELINE_CAPTURE(stream, "Post");
        TIMELINE_ENTER(context, stream, "Run");
    }
    TIMELINE_INSTANT(stream, "Outer", "id", TIMELINE_ASYNC_BEGIN(stream, "Inner", "count", argc));
    timeline_set_streams(isolate, "none");
    timeline_isolate_retain(NULL);
    timeline_isolate_release(isolate);
    return 0;
}
