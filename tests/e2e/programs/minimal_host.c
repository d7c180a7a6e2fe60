/* Records each kind of event, the same on every run, until the ring has wrapped. It uses nothing
 * but C11, so that it runs wherever the minimal build does. With an argument, it asks instead for
 * what that build leaves out, and prints the answers. */
#include <timeline.h>

#include <stdio.h>

static void serve(TimelineStream *stream, TimelinePool *pool, int number) {
    static TimelineFiber host, fiber;
    timeline_switch_fiber(&host, &fiber, TIMELINE_SWITCH_ENTER);
    TimelineEvent request =
        TIMELINE_BEGIN(stream, "Request", "number", number, "path", "/caf\xc3\xa9");
    timeline_switch_fiber(&fiber, &host, TIMELINE_SWITCH_TRANSFER);
    TIMELINE_FRAME(stream, "Frames");
    timeline_switch_fiber(&host, &fiber, TIMELINE_SWITCH_ENTER);
    uint64_t read = TIMELINE_ASYNC_BEGIN(stream, "Read", "share", number / 8.0);
    TIMELINE_INSTANT(stream, "Hit", "cached", TIMELINE_BOOL(number % 2));
    TIMELINE_COUNTER(stream, "Queue", number);
    TIMELINE_LOG(stream, TIMELINE_LEVEL_ERROR, "no \"luck\"");
    timeline_pool_allocate(pool, &fiber, 24);
    timeline_pool_free(pool, &fiber, 24);
    TIMELINE_ASYNC_END(stream, read);
    timeline_end(request);
    timeline_switch_fiber(&fiber, &host, TIMELINE_SWITCH_TRANSFER);
}

static void say(bool succeeded) {
    puts(succeeded ? "ok" : timeline_last_error());
}

static void ask_for_more(TimelineIsolate *isolate) {
    say(timeline_write(isolate, "now.pftrace") == TIMELINE_OK);
    say(timeline_recording_start(isolate, "all.timeline", NULL) != NULL);
    say(timeline_profile_start(isolate, 0) == TIMELINE_OK);
    say(timeline_crash_file_start(".") == TIMELINE_OK);
    say(timeline_set_streams(isolate, "Samples") == TIMELINE_OK);
    say(timeline_configure(&(TimelineSettings){.trigger = "GC:1ms"}) == TIMELINE_OK);
}

int main(int argc, char **argv) {
    (void)argv;
    if (timeline_configure_from_environment(NULL) != TIMELINE_OK) {
        say(false);
        return 1;
    }
    TimelineIsolate *isolate = timeline_isolate_create("host", NULL);
    if (argc > 1) {
        ask_for_more(isolate);
        return 0;
    }
    TimelineStream *stream = timeline_stream(isolate, "GC");
    TimelinePool *pool = timeline_pool_create(stream, "Heap", 0);
    TIMELINE_BEGIN(stream, "Never ends");
    TIMELINE_ASYNC_BEGIN(stream, "Never answered");
    for (int number = 0; number < 2000; number++)
        serve(stream, pool, number);
    return timeline_write(isolate, "now.json") == TIMELINE_OK ? 0 : 1; /* exit writes the other */
}
