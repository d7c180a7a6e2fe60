/* fleet_member SEED REQUESTS FILE...: one process of a fleet. It serves requests of given lengths,
 * which the seed decides, and writes each file on the way, so that they overlap. */
#include <timeline.h>

#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc < 4 || timeline_configure_from_environment(NULL) != TIMELINE_OK)
        return 1;
    uint64_t seed = strtoull(argv[1], NULL, 10), requests = strtoull(argv[2], NULL, 10);
    TimelineIsolate *isolate = timeline_isolate_create(
        seed % 2 ? "odd" : "even", &(TimelineOptions){.streams = "all", .capacity = 1 << 17});
    TimelineStream *api = timeline_stream(isolate, "API"), *gc = timeline_stream(isolate, "GC");
    TIMELINE_ASYNC_BEGIN(api, "Connection", "seed", seed);
    TIMELINE_LOG(api, TIMELINE_LEVEL_ERROR, "no backend");
    for (int file = 3; file < argc; file++) {
        for (uint64_t i = 0; i < requests; i++) {
            TIMELINE_FRAME(api, "Ticks");
            TIMELINE_SCOPE(api, "Request", "route", i % 3 ? "/a" : "/b");
            TIMELINE_SCOPE(gc, "Collect");
            seed = seed * 6364136223846793005U + 1;
            for (uint64_t until = timeline_now() + (seed >> 53); timeline_now() < until;) {
            }
        }
        if (timeline_write(isolate, argv[file]) != TIMELINE_OK)
            return 1;
    }
    return 0;
}
