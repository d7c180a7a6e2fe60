/* A VM with a pool and no script. It leaks one block first and one last, and its rings wrap in
 * between. The blocks are so large that each is sampled. */
#include <timeline.h>

enum {
    SIZE = 1 << 26
};

static void load(TimelineStream *api, TimelinePool *pool, const char *block) {
    TIMELINE_SCOPE(api, "Load");
    TIMELINE_SCOPE(api, "Intern");
    timeline_pool_allocate(pool, block, SIZE);
}

int main(void) {
    static char blocks[3];
    if (timeline_configure(&(TimelineSettings){.use_environment = true}) != TIMELINE_OK)
        return 1;
    TimelineIsolate *isolate = timeline_isolate_create("vm", NULL);
    TimelineStream *api = timeline_stream(isolate, "API");
    TimelinePool *pool = timeline_pool_create(timeline_stream(isolate, "GC"), "Heap", 0);
    TIMELINE_SCOPE(api, "Main");
    load(api, pool, &blocks[0]);
    for (int i = 0; i < 20000; i++) {
        TIMELINE_SCOPE(api, "Request");
        timeline_pool_allocate(pool, &blocks[1], SIZE);
        timeline_pool_free(pool, &blocks[1], SIZE);
    }
    load(api, pool, &blocks[2]);
    timeline_pool_destroy(pool);
    return timeline_write(isolate, "leaky.timeline") != TIMELINE_OK;
}
