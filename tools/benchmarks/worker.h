/* The frame of a benchmark program that stays alive, so that short batches of different programs
 * can be interleaved. It reads lines of "CASE COUNT", and answers each with the nanoseconds per
 * operation on the wall, of this thread and of the whole process, and the case's own figures.
 * Include it once in a C or C++ program. */
#ifndef TIMELINE_BENCHMARKS_WORKER_H
#define TIMELINE_BENCHMARKS_WORKER_H

#include "tools/benchmarks/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_28_BYTES "package:app/src/example.dart"

typedef struct Case {
    const char *name;
    void (*run)(long count);
    struct Case *next;
} Case;

static struct {
    Case *cases;
    void (*prepare)(void); /* runs before the stopwatch starts */
    void (*settle)(void);  /* finishes background work, which the process is charged for */
    double wall, thread, process;
    double figures[2];
} worker;

#define CASE(name)                                                                                 \
    static void case_##name(long count);                                                           \
    __attribute__((constructor)) static void register_##name(void) {                               \
        static Case entry = {#name, case_##name, NULL};                                            \
        entry.next = worker.cases;                                                                 \
        worker.cases = &entry;                                                                     \
    }                                                                                              \
    static void case_##name(long count)

/* The timed loop of a case. */
#define REPEAT for (long i = stopwatch_start(); i < count || stopwatch_stop(); i++)

/* These two are functions, so that Callgrind can count what lies between them. */
static __attribute__((noinline)) long stopwatch_start(void) {
    if (worker.prepare)
        worker.prepare();
    worker.process = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    worker.thread = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    worker.wall = nanoseconds_on(CLOCK_MONOTONIC);
    return 0;
}

static __attribute__((noinline)) bool stopwatch_stop(void) {
    worker.wall = nanoseconds_on(CLOCK_MONOTONIC) - worker.wall;
    worker.thread = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - worker.thread;
    if (worker.settle)
        worker.settle();
    worker.process = nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID) - worker.process;
    return false;
}

static void insist(bool holds, const char *otherwise) {
    if (!holds) {
        (void)fprintf(stderr, "%s\n", otherwise);
        _Exit(EXIT_FAILURE);
    }
}

/* Text whose length and bytes the compiler cannot know. */
static inline const char *opaque(const char *text) {
    __asm__("" : "+r"(text));
    return text;
}

static void serve_cases(void) {
    char line[128];
    while (fgets(line, sizeof line, stdin)) {
        const char *name = strtok(line, " ");
        long count = strtol(name + strlen(name) + 1, NULL, 10);
        const Case *found = worker.cases;
        while (found && strcmp(found->name, name) != 0)
            found = found->next;
        insist(found != NULL, "no such case");
        found->run(count);
        printf("%f %f %f %f %f\n", worker.wall / (double)count, worker.thread / (double)count,
               worker.process / (double)count, worker.figures[0], worker.figures[1]);
        (void)fflush(stdout);
    }
}

#endif
