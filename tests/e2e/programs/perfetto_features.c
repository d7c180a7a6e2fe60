/* Records each kind of event once, and writes the trace in each form, in the current directory. */
#include <timeline.h>

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static TimelineIsolate *isolate, *other;
static TimelineStream *gc, *io;

/* What the main thread hands to the worker. */
static TimelineContext posted;
static TimelineSuspension sleeping;
static TimelineEvent coroutine;
static uint64_t reading, answer;

static void check(TimelineStatus status) {
    if (status != TIMELINE_OK) {
        (void)fprintf(stderr, "%s\n", timeline_last_error());
        exit(EXIT_FAILURE);
    }
}

static size_t describe(void *object, char *text, size_t room, void *context) {
    (void)context;
    return (size_t)snprintf(text, room, "a %s", (const char *)object);
}

static void record_arguments(void) {
    static char object[] = "table", long_text[3000];
    memset(long_text, 'x', sizeof long_text - 1);
    TIMELINE_SCOPE(gc, "Arguments", "signed", INT64_MIN, "unsigned", UINT64_MAX, "ratio", 0.1,
                   "truth", TIMELINE_BOOL(true), "address", timeline_address(0xbeef), "text",
                   "caf\xc3\xa9 \"\xff\"", "nan", (double)NAN, "nothing", timeline_string(NULL));
    TIMELINE_ANNOTATE(gc, "json", timeline_json("{\"a\": [1, {\"b\": \"c\"}]}"), "broken",
                      timeline_json("{a"), "object", timeline_object(gc, object), "ratio", 0.25);
    TIMELINE_INSTANT(gc, "Long", "text", long_text);
    for (int i = 0; i < 3; i++)
        timeline_end(timeline_begin_named(gc, "Copied"));
}

static void record_control_flow(void) {
    TimelineEvent outer = TIMELINE_BEGIN(gc, "Outer");
    TIMELINE_BEGIN(gc, "Skipped");
    timeline_end(outer);
    TimelineEvent phase = TIMELINE_BEGIN_WITH(gc, 0, TIMELINE_RGB(0xff8000), "Parse");
    TIMELINE_PHASE(phase, gc, "Emit");
    timeline_end(phase);
    TIMELINE_SCOPE_WITH(gc, UINT64_C(1) << 50, 0, "Too short");
}

static void record_given_times(void) {
    uint64_t past = timeline_now() - 1000000000;
    TimelineLabel gpu = timeline_label("GPU");
    TIMELINE_SPAN(gc, past, past + 500, "Tied child");
    TIMELINE_SPAN(gc, past + 500, past + 1005, "Last child");
    TIMELINE_SPAN(gc, past + 500, past + 500, "Empty");
    TIMELINE_SPAN(gc, past, past + 1005, "Tied parent");
    TIMELINE_SPAN_ON(gc, gpu, past, past + 2000, "Draw");
    TIMELINE_SPAN_ON(gc, gpu, past + 1000, past + 3000, "Copy");
}

static void record_moments(void) {
    TIMELINE_COUNTER(gc, "Heap", -5);
    TIMELINE_COUNTER(gc, "Heap", UINT64_MAX);
    for (int i = 0; i < 4; i++)
        timeline_emit(gc, &(TimelineEventSpec){.kind = TIMELINE_KIND_COUNTER,
                                               .name = i % 2 ? "Odd" : "Even",
                                               .value = timeline_int(i)});
    TIMELINE_COUNTER(gc, "Load", 0.1);
    TIMELINE_COUNTER(gc, "Load", (double)NAN);
    TIMELINE_COUNTER(gc, "Load", (double)INFINITY);
    TIMELINE_COUNTER(gc, "Load", 1e-300);
    for (int i = 0; i < 3; i++)
        TIMELINE_FRAME(gc, "Paint");
    TIMELINE_LOG(gc, TIMELINE_LEVEL_WARNING, TIMELINE_FORMAT("%d left", 3));
    TimelinePool *pool = timeline_pool_create(gc, "Nursery", 16);
    timeline_pool_allocate(pool, (void *)0x1000, 64);
    timeline_pool_free(pool, (void *)0x1000, TIMELINE_UNKNOWN_SIZE);
    timeline_pool_destroy(pool);
}

static void *work(void *unused) {
    timeline_set_thread_name("worker");
    { TIMELINE_ENTER(posted, gc, "Run here"); }
    { TIMELINE_ENTER(posted, timeline_stream(other, "GC"), "Run there"); }
    timeline_resume(sleeping);
    timeline_end(coroutine);
    TIMELINE_ASYNC_INSTANT(io, reading, "Chunk");
    TIMELINE_ASYNC_END(io, reading, "bytes", 12);
    TIMELINE_SCOPE(gc, "Answer", "to", timeline_flow_out(answer));
    return unused;
}

static void record_across_threads(void) {
    TimelineMark mark = timeline_mark(isolate);
    coroutine = TIMELINE_BEGIN(gc, "Coroutine");
    sleeping = timeline_suspend(mark);
    posted = TIMELINE_CAPTURE(gc, "Post");
    reading = TIMELINE_ASYNC_BEGIN(io, "Read", "path", "a.txt");
    TIMELINE_ASYNC_BEGIN_ID(io, 7, "Never done");
    TIMELINE_ASYNC_BEGIN_ID(timeline_stream(other, "GC"), 7, "Same id");
    TIMELINE_ASYNC_END(timeline_stream(other, "GC"), 7);
    TIMELINE_ASYNC_END(io, 8);
    answer = timeline_new_id();
    TIMELINE_SCOPE_AS(waiting, gc, "Wait");
    pthread_t worker;
    if (pthread_create(&worker, NULL, work, NULL) != 0 || pthread_join(worker, NULL) != 0)
        exit(EXIT_FAILURE);
    TIMELINE_ARG(waiting, "from", timeline_flow_in(answer));
}

/* Deeper than one lane of Perfetto's, both finished and still open. */
static void write_deep_nests(void) {
    TimelineIsolate *deep = timeline_isolate_create("deep", &(TimelineOptions){.streams = "GC"});
    TimelineEvent spans[600];
    for (int round = 0; round < 2; round++) {
        for (int depth = 0; depth < 600; depth++)
            spans[depth] = TIMELINE_BEGIN(timeline_stream(deep, "GC"), "Deep", "n", depth);
        for (int depth = 599; depth >= 400 * round; depth--)
            timeline_end(spans[depth]);
    }
    check(timeline_write(deep, "deep.pftrace"));
    timeline_isolate_release(deep);
}

int main(void) {
    check(timeline_declare_stream("IO", NULL));
    isolate = timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    other = timeline_isolate_create("other", &(TimelineOptions){.streams = "all"});
    gc = timeline_stream(isolate, "GC");
    io = timeline_stream(isolate, "IO");
    check(timeline_track_objects(isolate, 0, describe, NULL));
    timeline_set_thread_name("first");
    record_arguments();
    record_control_flow();
    record_given_times();
    record_moments();
    record_across_threads();
    timeline_stream_set_cpu_recorded(gc, true);
    TIMELINE_SCOPE(gc, "Open");
    check(timeline_write(TIMELINE_ALL_ISOLATES, "features.json"));
    check(timeline_write(TIMELINE_ALL_ISOLATES, "features.pftrace"));
    check(timeline_write_file(TIMELINE_ALL_ISOLATES, "sources.json.gz",
                              &(TimelineWriteOptions){.pretty = true, .sources = true}));
    write_deep_nests();
    return 0;
}
