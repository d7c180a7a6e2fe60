/* Spends half a second of CPU time two calls deep, with Samples on, and writes a file. */
#include <timeline.h>

#include <time.h>

static volatile unsigned long turns;

__attribute__((noinline)) static void spin(void) {
    for (int i = 0; i < 1000000; i++)
        turns++;
}

__attribute__((noinline)) static void keep_busy(void) {
    for (clock_t began = clock(); clock() - began < CLOCKS_PER_SEC / 2;)
        spin();
}

int main(void) {
    TimelineIsolate *isolate =
        timeline_isolate_create("vm", &(TimelineOptions){.streams = "Samples"});
    keep_busy();
    return timeline_write(isolate, "sampled.timeline") != TIMELINE_OK;
}
