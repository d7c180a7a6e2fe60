/* A VM with a service. It prints the URI. For each line "COUNT PER_SECOND" of its input, it records
 * so many spans at that pace, and prints the pace that it kept. */
#include <stdio.h>
#include <stdlib.h>
#include <timeline_service.h>
#include <unistd.h>

enum {
    BURST = 1000
};

int main(void) {
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.capacity = 1 << 15, .streams = "GC"});
    TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    TimelineService *service = timeline_service_start(NULL);
    puts(timeline_service_uri(service));
    char line[64];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = NULL;
        double count = strtod(line, &rest);
        double per_nano = strtod(rest, NULL) / 1e9;
        uint64_t start = timeline_now();
        for (uint64_t done = 0; (double)done < count; done += BURST) {
            while ((double)(timeline_now() - start) * per_nano < (double)done)
                usleep(200);
            for (int i = 0; i < BURST; i++)
                timeline_end(TIMELINE_BEGIN(gc, "Work"));
        }
        printf("%f\n", count * 1e9 / (double)(timeline_now() - start));
    }
    timeline_service_stop(service);
    timeline_isolate_release(isolate);
    return 0;
}
