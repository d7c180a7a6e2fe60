/* page_trace PATH EVENTS LANES DEPTH NAMES ASYNC COUNTERS: records about so many events to a file.
 * Spans nest up to DEPTH deep on each of LANES isolates, which take turns. Of each thousand events,
 * ASYNC begin or end an async operation, and COUNTERS are values of a counter. */
#include <timeline.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    TURN_EVENTS = 2000,
    OPEN_OPERATIONS = 50
};

typedef struct Shape {
    size_t events, lanes, depth, names, async, counters;
} Shape;

static uint32_t next_random(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static void record_turn(const Shape *shape, TimelineStream *stream, const TimelineLabel *names) {
    uint64_t operations[OPEN_OPERATIONS] = {0};
    TimelineEvent open[TURN_EVENTS];
    size_t depth = 0;
    for (size_t i = 0; i < TURN_EVENTS; i++) {
        uint32_t chance = next_random() % 1000;
        uint64_t *id = &operations[next_random() % OPEN_OPERATIONS];
        if (chance < shape->async && *id != 0) {
            TIMELINE_ASYNC_END(stream, *id);
            *id = 0;
        } else if (chance < shape->async) {
            *id = TIMELINE_ASYNC_BEGIN(stream, "Request");
        } else if (chance < shape->async + shape->counters) {
            TIMELINE_COUNTER(stream, "Heap", next_random() % 100000);
        } else {
            while (depth != 0 && next_random() % shape->depth < depth)
                timeline_end(open[--depth]);
            open[depth++] = timeline_begin(stream, names[next_random() % shape->names]);
        }
    }
    while (depth != 0)
        timeline_end(open[--depth]);
    for (size_t i = 0; i < OPEN_OPERATIONS; i++)
        TIMELINE_ASYNC_END(stream, operations[i]);
}

int main(int argc, char **argv) {
    size_t numbers[6];
    if (argc != 8)
        return 2;
    for (size_t i = 0; i < 6; i++)
        numbers[i] = strtoul(argv[2 + i], NULL, 10);
    Shape shape = {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]};
    if (shape.lanes == 0 || shape.depth == 0 || shape.names == 0)
        return 2;
    TimelineLabel *names = calloc(shape.names, sizeof *names);
    TimelineStream **lanes = calloc(shape.lanes, sizeof(TimelineStream *));
    TimelineRecording *recording =
        names && lanes ? timeline_recording_start(TIMELINE_ALL_ISOLATES, argv[1], NULL) : NULL;
    for (size_t i = 0; recording && i < shape.names; i++) {
        char name[48];
        (void)snprintf(name, sizeof name, "Module::Function%zu", i);
        names[i] = timeline_label(name);
    }
    for (size_t i = 0; recording && i < shape.lanes; i++)
        lanes[i] = timeline_builtin_stream(
            timeline_isolate_create("worker", &(TimelineOptions){.streams = "API"}),
            TIMELINE_STREAM_API);
    for (size_t turn = 0; recording && turn < shape.events / TURN_EVENTS; turn++)
        record_turn(&shape, lanes[turn % shape.lanes], names);
    free(names);
    free((void *)lanes);
    return !recording || timeline_recording_stop(recording) != TIMELINE_OK;
}
