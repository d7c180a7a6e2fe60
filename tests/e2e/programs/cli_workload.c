/* Records a little of everything that a report shows, and writes it to each path given. With
 * "--crash DIRECTORY" it is killed instead, and leaves a crash file there. */
#include <timeline.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    MILLISECOND = 1000000
};

static void *run_tasks(void *isolate) {
    TimelineStream *api = timeline_stream(isolate, "API");
    timeline_set_thread_name("worker");
    for (int i = 0; i < 40; i++) {
        TimelineContext context = TIMELINE_CAPTURE(api, "Post");
        TIMELINE_ENTER(context, api, "Task", "index", i);
        TimelineEvent call = timeline_begin_named(api, i % 2 ? "odd" : "even");
        TIMELINE_BEGIN(api, "Throw");
        timeline_end(call);
        TIMELINE_SCOPE(timeline_stream(isolate, "GC"), "Scavenge", "space", "new");
        TIMELINE_COUNTER(api, "Tasks", i);
    }
    return NULL;
}

static void run_coroutine(TimelineIsolate *isolate) {
    TimelineMark mark = timeline_mark(isolate);
    TimelineEvent body = TIMELINE_BEGIN(timeline_stream(isolate, "API"), "Coroutine");
    TimelineSuspension asleep = timeline_suspend(mark);
    timeline_resume(asleep);
    timeline_end(body);
}

static void add_given_times(TimelineStream *stream) {
    static const uint64_t frame_ends[] = {0, 10, 20, 70, 80};
    uint64_t base = timeline_now() - 100 * MILLISECOND;
    for (size_t i = 0; i < sizeof frame_ends / sizeof *frame_ends; i++)
        timeline_emit(stream, &(TimelineEventSpec){.kind = TIMELINE_KIND_FRAME,
                                                   .name = "Screen",
                                                   .timed = true,
                                                   .start = base + frame_ends[i] * MILLISECOND});
    TimelineLabel lane = timeline_label("GPU");
    TIMELINE_SPAN_ON(stream, lane, base, base + 4000, "Draw");
    TIMELINE_SPAN_ON(stream, lane, base + 2000, base + 8000, "Copy");
    TIMELINE_SPAN_ON(stream, lane, base + 2500, base + 3500, "Shade");
}

int main(int argc, char **argv) {
    bool crashes = argc == 3 && strcmp(argv[1], "--crash") == 0;
    if (crashes && timeline_crash_file_start(argv[2]) != TIMELINE_OK)
        return 1;
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    TimelineIsolate *small =
        timeline_isolate_create("small", &(TimelineOptions){.capacity = 256, .streams = "all"});
    TimelineStream *embedder = timeline_stream(isolate, "Embedder");
    timeline_set_thread_name("first");
    TIMELINE_BEGIN(embedder, "Serve", "path", "/never/ends");
    uint64_t read = TIMELINE_ASYNC_BEGIN(embedder, "Read", "bytes", 12);
    pthread_t worker;
    if (pthread_create(&worker, NULL, run_tasks, isolate) != 0)
        return 1;
    for (int i = 0; i < 3; i++) {
        TIMELINE_COMPILER_PHASE(isolate, "Optimize", "fibonacci");
        TIMELINE_COMPILER_PHASE(isolate, "Inline", "fibonacci");
    }
    run_coroutine(isolate);
    add_given_times(embedder);
    for (int i = 0; i < 1000; i++)
        timeline_end(TIMELINE_BEGIN(timeline_stream(small, "API"), "Flood"));
    pthread_join(worker, NULL);
    TIMELINE_ASYNC_END(embedder, read, "ok", TIMELINE_BOOL(true));
    if (crashes)
        return raise(SIGKILL);
    for (int i = 1; i < argc; i++) {
        if (timeline_write(TIMELINE_ALL_ISOLATES, argv[i]) != TIMELINE_OK) {
            puts(timeline_last_error());
            return 1;
        }
    }
    return 0;
}
