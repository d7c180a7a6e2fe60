/* Operations that are slow, or never end. Each argument is a step. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <timeline.h>
#include <unistd.h>

static TimelineIsolate *isolate;
static TimelineStream *gc, *api;

static void wrap_the_ring(void) {
    for (int i = 0; i < 3 * TIMELINE_DEFAULT_CAPACITY; i++)
        timeline_end(TIMELINE_BEGIN(api, "Noise"));
}

static void open_each_kind(void) {
    (void)TIMELINE_ASYNC_BEGIN(gc, "HungRead", "path", "/hung");
    uint64_t slow = TIMELINE_ASYNC_BEGIN(gc, "SlowRead", "path", "/slow");
    TimelineMark mark = timeline_mark(isolate);
    timeline_resume((TimelineSuspension){0});
    (void)TIMELINE_BEGIN(gc, "HungTask", "path", "/asleep");
    (void)timeline_suspend(mark);
    (void)TIMELINE_BEGIN(gc, "HungRequest", "path", "/running");
    wrap_the_ring();
    TIMELINE_ASYNC_END(gc, slow);
}

static void pause_among_noise(void) {
    for (int serial = 0; serial < 12; serial++) {
        TimelineEvent pause = TIMELINE_BEGIN(gc, "Pause", "serial", serial);
        usleep(21000);
        timeline_end(pause);
        wrap_the_ring();
    }
}

int main(int argc, char **argv) {
    if (timeline_configure_from_environment(NULL) != TIMELINE_OK)
        return 1;
    isolate = timeline_isolate_create("main", &(TimelineOptions){.streams = "all"});
    gc = timeline_stream(isolate, "GC");
    api = timeline_stream(isolate, "API");
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "open") == 0)
            open_each_kind();
        else if (strcmp(argv[i], "noise") == 0)
            pause_among_noise();
        else if (strcmp(argv[i], "release") == 0)
            timeline_isolate_release(isolate);
        else if (strcmp(argv[i], "wait") == 0)
            (void)getchar();
        else if (strcmp(argv[i], "kill") == 0)
            (void)raise(SIGKILL);
        else if (timeline_write(isolate, argv[i]) != TIMELINE_OK)
            return 1;
    }
    return 0;
}
