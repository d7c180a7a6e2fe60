/* A VM whose queries take as long as a test needs. It prints its URI, and runs until its input
 * ends. Isolate 1 has many spans, and isolate 2 has one.
 *
 * After the method `dawdle`, the allocator is slow for each thread that runs queries, once that has
 * made as many more allocations as the parameter `after` says. `hurry` ends that. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_service.h>
#include <unistd.h>

enum {
    SPANS = 200000,
    DAWDLE_MICROS = 400000
};

/* These two publish nothing else. */
static atomic_long quick_allocations = -1, pace_changes;

/* The server has one thread call the host, for methods and for memory. */
static _Thread_local bool is_servers;

static void *allocate(size_t size, void *context) {
    static _Thread_local long count, changes_seen;
    long quick = atomic_load(&quick_allocations), changes = atomic_load(&pace_changes);
    if (changes != changes_seen)
        count = 0;
    changes_seen = changes;
    if (quick >= 0 && !is_servers && count++ >= quick)
        usleep((useconds_t)(DAWDLE_MICROS / (quick + 1)));
    (void)context;
    return malloc(size);
}

static void release(void *memory, void *context) {
    (void)context;
    free(memory);
}

static char *set_pace(const char *params, TimelineIsolate *isolate, void *context) {
    const char *digits = strpbrk(params, "0123456789");
    is_servers = true;
    atomic_fetch_add(&pace_changes, 1);
    atomic_store(&quick_allocations, digits ? strtol(digits, NULL, 10) : -1);
    (void)isolate, (void)context;
    return strdup("{}");
}

static void record_spans(const char *name, size_t count) {
    TimelineIsolate *isolate = timeline_isolate_create(
        name, &(TimelineOptions){.capacity = 2 * count + 1024, .streams = "GC"});
    for (size_t i = 0; i < count; i++)
        timeline_end(TIMELINE_BEGIN(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Work"));
}

int main(void) {
    if (timeline_set_allocator(&(TimelineAllocator){allocate, release, NULL}) != TIMELINE_OK)
        return 1;
    record_spans("large", SPANS);
    record_spans("small", 1);
    TimelineService *service = timeline_service_start(NULL);
    timeline_rpc_add_method(timeline_service_rpc(service), "dawdle", set_pace, NULL, NULL);
    timeline_rpc_add_method(timeline_service_rpc(service), "hurry", set_pace, NULL, NULL);
    puts(timeline_service_uri(service));
    (void)fflush(stdout);
    while (getchar() != EOF) {
    }
    timeline_service_stop(service);
    return 0;
}
