/* A seeded program that records every kind of event, and ways to compare the files that it writes.
 */
#ifndef TIMELINE_TESTS_CLI_SUPPORT_H
#define TIMELINE_TESTS_CLI_SUPPORT_H

#include "runtime/base/hash.h"
#include "runtime/formats/input.h"
#include "tests/support/events.h"

enum {
    WORKLOAD_SLOTS = 4 /* of each kind of thing that can be open */
};

typedef struct Workload {
    uint64_t seed, began;
    bool repeats_itself; /* it records spans that are alike, times and all */
    TimelineIsolate *isolate;
    TimelineStream *streams[2];
    TimelinePool *pool;
    TimelineEvent spans[WORKLOAD_SLOTS];
    size_t depth;
    uint64_t operations[WORKLOAD_SLOTS];
    TimelineEvent bodies[WORKLOAD_SLOTS];
    TimelineSuspension coroutines[WORKLOAD_SLOTS];
    bool sleeps[WORKLOAD_SLOTS];
} Workload;

Workload workload_start(uint64_t seed, size_t capacity);
void workload_run(Workload *workload, size_t steps);
void workload_stop(Workload *workload);

/* Opens up to a NULL, and fails the test on an error or a warning. */
TimelineTrace *open_files(const char *const *paths);
#define OPEN(...) open_files((const char *[]){__VA_ARGS__, NULL})

/* Sorted lines of text, which say what no change of format or of ids may alter. */
typedef ARRAY_OF(char *) Lines;

Lines lines_of_events(const TimelineTrace *trace, bool with_open_spans);

/* What the model makes of the trace: its operations, its nesting and its coverage. */
Lines lines_of_meaning(const TimelineTrace *trace);

/* It frees both. */
void assert_same_lines(Lines found, Lines expected, const char *what);

#endif
