/* Runs a random program for each seed, each in an isolate of its own, and prints what it did:
 *
 *     nested N PARENT    span number N was begun inside PARENT, or 0
 *     given N START END  span number N has these times
 *     arrow FROM TO      between two spans
 *
 * It writes whole.json and whole.pftrace at the end, and joined.pftrace as it goes, from adjoining
 * windows. Every event has its number as the argument "n". */
#include <timeline.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TURNS = 4,
    STEPS = 150,
    MAX_DEPTH = 12,
    IDS = 6
};

typedef struct Program {
    uint64_t seed;
    TimelineStream *stream;
    TimelineEvent open[MAX_DEPTH];
    int numbers[MAX_DEPTH + 1], depth;
    bool running[IDS];
} Program;

static int last_number, last_source;
static uint64_t window_start;
static FILE *joined;

static uint32_t choose(Program *program, uint32_t limit) {
    program->seed = program->seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((program->seed >> 32) * limit >> 32);
}

static void check(TimelineStatus status) {
    if (status != TIMELINE_OK) {
        (void)fprintf(stderr, "%s\n", timeline_last_error());
        exit(EXIT_FAILURE);
    }
}

static void write_window(void) {
    TimelineWriteOptions options = {
        .format = TIMELINE_FORMAT_PERFETTO,
        .window = {TIMELINE_WINDOW_FINISHED, window_start, timeline_now()}};
    check(timeline_write_fd(TIMELINE_ALL_ISOLATES, fileno(joined), &options));
    window_start = options.window.to + 1;
}

static void begin_span(Program *program, int n) {
    static const char *const names[] = {"alpha", "beta", "gamma"};
    printf("nested %d %d\n", n, program->numbers[program->depth]);
    TimelineEvent event = choose(program, 2)
                              ? TIMELINE_BEGIN(program->stream, "Span")
                              : timeline_begin_named(program->stream, names[choose(program, 3)]);
    TIMELINE_ARG(event, "n", n, "word", names[choose(program, 3)], "third", n / 3.0);
    /* Enough values of one length to meet in a hash table, and lengths around 128 bytes. */
    TIMELINE_ARG(event, "code", TIMELINE_FORMAT("%05u", choose(program, 2000)), "address",
                 timeline_address(0x10000 + choose(program, 2000)), "padded",
                 TIMELINE_FORMAT("%0*d", (int)choose(program, 80) + 60, n));
    if (last_source != 0 && choose(program, 4) == 0) {
        printf("arrow %d %d\n", last_source, n);
        TIMELINE_ARG(event, "from", timeline_flow_in((uint64_t)last_source));
    }
    if (choose(program, 6) == 0)
        TIMELINE_ARG(event, "to", timeline_flow_out((uint64_t)(last_source = n)));
    program->open[program->depth++] = event;
    program->numbers[program->depth] = n;
}

/* On a coarse grid, for ties, and up to a few windows ago. */
static void give_span(Program *program, int n) {
    uint64_t step = UINT64_C(1005) << 4 * choose(program, 4);
    uint64_t end = (timeline_now() / step - choose(program, 4)) * step;
    uint64_t start = end - choose(program, 4) * step;
    printf("given %d %" PRIu64 " %" PRIu64 "\n", n, start, end);
    TIMELINE_SPAN_ON(program->stream, timeline_label("Queue"), start, end, "Given", "n", n);
}

static void step_operation(Program *program, int n) {
    uint32_t id = choose(program, IDS);
    if (!program->running[id]) {
        TIMELINE_ASYNC_BEGIN_ID(program->stream, id + 1, "Operation", "n", n);
    } else if (choose(program, 2)) {
        TIMELINE_ASYNC_INSTANT(program->stream, id + 1, "Progress", "n", n);
        return;
    } else {
        TIMELINE_ASYNC_END(program->stream, id + 1, "ended", n);
    }
    program->running[id] = !program->running[id];
}

static void *take_turn(void *context) {
    Program *program = context;
    for (int step = 0; step < STEPS; step++) {
        int n = ++last_number;
        uint32_t choice = choose(program, 100);
        if (choice < 30 && program->depth < MAX_DEPTH) {
            begin_span(program, n);
        } else if (choice < 52 && program->depth != 0) {
            program->depth -= choice < 32 && program->depth > 1 ? 2 : 1;
            timeline_end(program->open[program->depth]);
        } else if (choice < 67) {
            give_span(program, n);
        } else if (choice < 82) {
            step_operation(program, n);
        } else if (choice < 88) {
            TIMELINE_INSTANT(program->stream, "Moment", "n", n);
        } else if (choice < 94) {
            TIMELINE_COUNTER(program->stream, "Count", n / 8.0);
        } else if (choice < 98) {
            TIMELINE_FRAME(program->stream, "Frame");
        } else {
            write_window();
        }
    }
    timeline_end(program->open[0]);
    program->depth = 0;
    return NULL;
}

int main(int argc, char **argv) {
    joined = fopen("joined.pftrace", "wbe");
    for (int i = 1; joined && i < argc; i++) {
        TimelineIsolate *isolate =
            timeline_isolate_create(argv[i], &(TimelineOptions){.streams = "GC"});
        Program program = {.seed = strtoull(argv[i], NULL, 10),
                           .stream = timeline_stream(isolate, "GC")};
        write_window(); /* the first is empty, as for a viewer that opens on an idle VM */
        for (int turn = 0; turn < TURNS; turn++) {
            pthread_t thread;
            if (turn % 2 == 0)
                take_turn(&program);
            else if (pthread_create(&thread, NULL, take_turn, &program) != 0 ||
                     pthread_join(thread, NULL) != 0)
                return EXIT_FAILURE;
        }
        write_window();
    }
    check(timeline_write(TIMELINE_ALL_ISOLATES, "whole.json"));
    check(timeline_write(TIMELINE_ALL_ISOLATES, "whole.pftrace"));
    return joined ? 0 : EXIT_FAILURE;
}
