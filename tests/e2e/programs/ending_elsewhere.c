/* A span and an async operation, with the given traceparents, that end on another thread while the
 * first goes on to other work. The trace is then written to the other arguments. */
#include <timeline.h>

#include <pthread.h>

enum {
    FROM_MOVED = 1,
    FROM_BEGIN,
    FROM_INSTANT,
    FROM_QUERY
};

static TimelineStream *stream;
static TimelineEvent moved, stranger;
static uint64_t async;

static void *finish_all(void *unused) {
    TimelineEvent job = TIMELINE_BEGIN(stream, "its job", "from", timeline_flow_in(FROM_MOVED));
    timeline_end(TIMELINE_BEGIN(stream, "step"));
    timeline_end(job);
    timeline_end(TIMELINE_BEGIN(stream, "chore"));
    timeline_end(stranger);
    timeline_end(moved);

    timeline_end(TIMELINE_BEGIN(stream, "first job", "from", timeline_flow_in(FROM_BEGIN)));
    uint64_t query = TIMELINE_ASYNC_BEGIN(stream, "query", "from", timeline_flow_in(FROM_BEGIN),
                                          "to", timeline_flow_out(FROM_QUERY));
    timeline_end(TIMELINE_BEGIN(stream, "row", "from", timeline_flow_in(FROM_QUERY)));
    TIMELINE_ASYNC_END(stream, query);
    TIMELINE_ASYNC_INSTANT(stream, async, "post", "to", timeline_flow_out(FROM_INSTANT));
    timeline_end(TIMELINE_BEGIN(stream, "second job", "from", timeline_flow_in(FROM_INSTANT)));
    TIMELINE_ASYNC_END(stream, async);
    return unused;
}

int main(int argc, char **argv) {
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    stream = timeline_stream(isolate, "API");
    moved = TIMELINE_BEGIN(stream, "moved", "traceparent", (const char *)argv[1], "to",
                           timeline_flow_out(FROM_MOVED));
    async = TIMELINE_ASYNC_BEGIN(stream, "async", "traceparent", (const char *)argv[2], "to",
                                 timeline_flow_out(FROM_BEGIN));
    stranger = TIMELINE_BEGIN(stream, "another request");
    timeline_end(TIMELINE_BEGIN(stream, "other work"));
    pthread_t thread;
    if (pthread_create(&thread, NULL, finish_all, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    for (int i = 3; i < argc; i++) {
        if (timeline_write(isolate, argv[i]) != TIMELINE_OK)
            return 1;
    }
    timeline_isolate_release(isolate);
    return 0;
}
