/* Exports a ring of events of the kind named by its argument. Each case is a format; its figures
 * are the bytes for each event, and the heap that the export took beside the snapshot. */
#include "tools/benchmarks/worker.h"

#include <timeline.h>

#include <malloc.h>

enum {
    EVENTS = 200000,
    SITES = 200
};

static TimelineIsolate *isolate;
static TimelineStream *gc;
static size_t heap_now, heap_peak, bytes_written;

static void *counted_allocate(size_t size, void *context) {
    (void)context;
    void *memory = malloc(size);
    heap_now += malloc_usable_size(memory);
    heap_peak = heap_now > heap_peak ? heap_now : heap_peak;
    return memory;
}

static void counted_release(void *memory, void *context) {
    (void)context;
    heap_now -= malloc_usable_size(memory);
    free(memory);
}

static bool count_bytes(const char *bytes, size_t length, void *context) {
    (void)bytes, (void)context;
    bytes_written += length;
    return true;
}

static void record_spans(void) {
    TimelineLabel sites[SITES];
    for (uint32_t i = 0; i < SITES; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "function_%u", i * 7919);
        sites[i] =
            timeline_label_at(&(TimelineSource){.name = name, .file = "vm.c", .line = i + 1});
    }
    for (uint32_t i = 0; i < EVENTS; i += 4) {
        TimelineEvent outer = timeline_begin(gc, sites[i * 2654435761U % SITES]);
        for (uint32_t inner = 1; inner < 4; inner++)
            timeline_end(timeline_begin(gc, sites[(i + inner) * 2654435761U % SITES]));
        timeline_end(outer);
    }
}

static void record_arguments(void) {
    for (int i = 0; i < EVENTS; i++)
        timeline_end(TIMELINE_BEGIN(gc, "Compile", "size", i * 37, "file",
                                    TIMELINE_FORMAT("package:app/src/file%03d.dart", i % 500)));
}

static void record_counters(void) {
    for (int i = 0; i < EVENTS; i++)
        TIMELINE_COUNTER(gc, "Load", i / 7.0);
}

static void record_logs(void) {
    for (int i = 0; i < EVENTS; i++)
        TIMELINE_LOG(gc, TIMELINE_LEVEL_INFO, TIMELINE_FORMAT("request %d was served", i));
}

/* Up to 64 at once, which end in no order. */
static void record_operations(void) {
    uint64_t ids[64] = {0};
    for (uint32_t i = 0, state = 1; i < EVENTS; i++) {
        state = state * 1664525 + 1013904223;
        uint64_t *id = &ids[state >> 26];
        if (*id != 0)
            TIMELINE_ASYNC_END(gc, *id);
        *id = *id != 0 ? 0 : TIMELINE_ASYNC_BEGIN(gc, "Read");
    }
}

/* Events that the layout must sort: operations, flows and overlapping spans. */
static void record_linked(void) {
    TimelineLabel lane = timeline_label("GPU");
    for (int i = 0; i < EVENTS; i += 5) {
        uint64_t id = TIMELINE_ASYNC_BEGIN(gc, "Read"), now = timeline_now();
        TimelineContext context = TIMELINE_CAPTURE(gc, "Post");
        TIMELINE_ENTER(context, gc, "Run");
        TIMELINE_SPAN_ON(gc, lane, now - 500, now, "Draw");
        TIMELINE_ASYNC_END(gc, id);
    }
}

/* `count` is EVENTS. The time includes the snapshot. */
static void dump_as(TimelineFormat format, long count) {
    insist(count == EVENTS, "the count is not that of the ring");
    bytes_written = 0;
    stopwatch_start();
    TimelineStatus status = timeline_write_callback(isolate, count_bytes, NULL,
                                                    &(TimelineWriteOptions){.format = format});
    stopwatch_stop();
    insist(status == TIMELINE_OK, timeline_last_error());
    worker.figures[0] = (double)bytes_written / EVENTS;

    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    size_t heap_before = heap_peak = heap_now;
    status = timeline_trace_write(trace, "/dev/null", &(TimelineWriteOptions){.format = format});
    insist(status == TIMELINE_OK && timeline_trace_isolate(trace, 0)->kept == EVENTS,
           "the ring does not hold every event");
    size_t raw = (size_t)timeline_trace_isolate(trace, 0)->used * 32;
    worker.figures[1] =
        (double)(timeline_trace_bytes(trace) + heap_peak - heap_before) - (double)raw;
    timeline_trace_free(trace);
}

CASE(json) {
    dump_as(TIMELINE_FORMAT_JSON, count);
}

CASE(gzip) {
    dump_as(TIMELINE_FORMAT_JSON_GZIP, count);
}

CASE(protobuf) {
    dump_as(TIMELINE_FORMAT_PERFETTO, count);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*record)(void);
    } kinds[] = {{"spans", record_spans},           {"arguments", record_arguments},
                 {"counters", record_counters},     {"logs", record_logs},
                 {"operations", record_operations}, {"linked", record_linked}};
    timeline_set_allocator(&(TimelineAllocator){counted_allocate, counted_release, NULL});
    isolate = timeline_isolate_create(
        "main", &(TimelineOptions){.capacity = 4 * (size_t)EVENTS, .streams = "GC"});
    gc = timeline_stream(isolate, "GC");
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (argc == 2 && strcmp(argv[1], kinds[i].name) == 0)
            kinds[i].record();
    }
    serve_cases();
    return 0;
}
