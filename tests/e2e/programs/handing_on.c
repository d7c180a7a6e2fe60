/* A request with the given traceparent, whose work goes on in other threads in each way that it
 * can. The trace is then written to the other arguments. */
#include <timeline.h>

#include <pthread.h>
#include <stdlib.h>

static TimelineStream *stream;
static TimelineContext posted;
static TimelineSuspension suspended;
static TimelineEvent request;

static void on_another_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0 || pthread_join(thread, NULL) != 0)
        abort();
}

static void *run_last_job(void *unused) {
    TIMELINE_ENTER(posted, stream, "last job");
    return unused;
}

static void *run_job(void *unused) {
    TIMELINE_SCOPE(stream, "worker");
    TIMELINE_INSTANT(stream, "idle");
    {
        TIMELINE_ENTER(posted, stream, "job");
        TIMELINE_SCOPE(stream, "step");
        posted = TIMELINE_CAPTURE(stream, "post");
    }
    TIMELINE_SCOPE(stream, "chore");
    return unused;
}

static void *begin_request(void *traceparent) {
    TimelineMark mark = timeline_mark(timeline_stream_isolate(stream));
    request = TIMELINE_BEGIN(stream, "request", "traceparent", (const char *)traceparent);
    uint64_t read = TIMELINE_ASYNC_BEGIN(stream, "read");
    posted = TIMELINE_CAPTURE(stream, "post");
    suspended = timeline_suspend(mark);
    TIMELINE_ASYNC_INSTANT(stream, read, "chunk");
    TIMELINE_ASYNC_END(stream, read, "bytes", 3);
    return NULL;
}

static void *end_request(void *unused) {
    timeline_resume(suspended);
    timeline_end(TIMELINE_BEGIN(stream, "after the move"));
    posted = TIMELINE_CAPTURE(stream, "post");
    timeline_end(request);
    return unused;
}

int main(int argc, char **argv) {
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    stream = timeline_stream(isolate, "API");
    TimelineEvent receive = TIMELINE_BEGIN(stream, "receive");
    on_another_thread(begin_request, argv[1]);
    on_another_thread(run_job, NULL);
    on_another_thread(run_last_job, NULL);
    on_another_thread(end_request, NULL);
    TIMELINE_ARG(receive, "from", timeline_flow_in(posted.flow));
    timeline_end(TIMELINE_BEGIN(stream, "handle"));
    timeline_end(receive);
    for (int i = 2; i < argc; i++) {
        if (timeline_write(isolate, argv[i]) != TIMELINE_OK)
            return 1;
    }
    timeline_isolate_release(isolate);
    return 0;
}
