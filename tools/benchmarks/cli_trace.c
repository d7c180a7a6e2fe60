/* cli_trace COUNT PATH: records COUNT spans as a VM might, on four threads, and writes them. They
 * have 200 names and nest up to eight deep, and one in eight has arguments. */
#include <timeline.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 4,
    NAMES = 200,
    MAX_DEPTH = 8
};

static TimelineIsolate *isolate;
static TimelineLabel labels[NAMES];
static size_t spans_per_thread;

static void *record(void *seed) {
    uint64_t state = (uintptr_t)seed;
    TimelineEvent open[MAX_DEPTH];
    uint32_t names[MAX_DEPTH + 1] = {0};
    size_t depth = 0;
    for (size_t begun = 0; begun < spans_per_thread || depth != 0;) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        uint32_t chance = (uint32_t)(state >> 33);
        if (begun == spans_per_thread || depth == MAX_DEPTH || (depth != 0 && chance % 2 == 0)) {
            timeline_end(open[--depth]);
            continue;
        }
        uint32_t name = (names[depth] * 7 + 1 + chance / 2 % 3) % NAMES; /* three callees each */
        TimelineStream *stream =
            timeline_builtin_stream(isolate, (TimelineBuiltinStream)(name % 5));
        open[depth] = timeline_begin(stream, labels[name]);
        if (begun++ % 8 == 0)
            TIMELINE_ARG(open[depth], "bytes", chance, "function", "lib/module.lua:120");
        names[++depth] = name;
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    size_t count = strtoul(argv[1], NULL, 10);
    spans_per_thread = count / THREADS;
    isolate = timeline_isolate_create("main",
                                      &(TimelineOptions){.capacity = 2 * count, .streams = "all"});
    for (int i = 0; i < NAMES; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "Module::Function%d", i);
        labels[i] = timeline_label(name);
    }
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, record, (void *)i) != 0)
            return 1;
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return timeline_write(isolate, argv[2]) != TIMELINE_OK;
}
