/* Events to keep, and ways to see what was kept. */
#ifndef TIMELINE_TESTS_KEEP_EVENTS_H
#define TIMELINE_TESTS_KEEP_EVENTS_H

#include "tests/support/test.h"

#include <glob.h>
#include <sys/types.h>

enum {
    MAX_SERIES = 8
};

/* The GC stream, switched on, of a new isolate. */
TimelineStream *new_stream(const char *name, size_t capacity);
void release_stream(TimelineStream *stream);

/* Records an event whose kind, size and text all follow from its number. */
void record_numbered(TimelineStream *stream, unsigned series, uint64_t number);
void record_series(TimelineStream *stream, unsigned series, uint64_t from, uint64_t count);

/* Records `count` numbers from 0 on each of so many threads, a series each, and joins them. */
void record_on_threads(TimelineStream *stream, unsigned threads, uint64_t count);

typedef struct Series {
    uint64_t count, first, last, sum_of_squares;
} Series;

/* Zeroed, it has seen nothing. */
typedef struct Census {
    Series series[MAX_SERIES];
    uint64_t finished, unfinished;
    uint64_t kept, overwritten, dropped; /* as the traces state them */
    bool was_cut;
} Census;

/* These fail the test for an event that is torn. The first is a TimelineRecordFn. */
bool census_add_record(const TimelineTrace *trace, const TimelineRecord *record, void *census);
void census_add_trace(Census *census, const TimelineTrace *trace);
void census_add_file(Census *census, const char *path);
Census census_of_file(const char *path);

void assert_no_gap(const Series *series);
void assert_series(const Series *series, uint64_t first, uint64_t count);

/* A line for each isolate and each event, sorted. Without `exact`, it leaves out what differs
 * between runs: times, ids and places in the source. The caller frees it. */
char *describe_trace(const TimelineTrace *trace, bool exact);

TimelineTrace *read_trace(const char *path);

/* The caller frees the bytes, which have a NUL after them. */
char *read_file(const char *path, size_t *length);
void write_file(const char *path, const void *bytes, size_t length);
uint64_t file_size(const char *path);
size_t count_files(const char *pattern);

/* The first file that matches, valid until the next call. */
const char *first_file(const char *pattern);

/* Waits for what another thread will do, for as long as the test may run. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    sleep_ms(1)

void sleep_ms(unsigned milliseconds);

/* The child's exit status, or minus the signal that ended it. */
int wait_for(pid_t child);

/* The library gets the heap from here on, until the allocation with this index, which fails. */
void fail_allocation(long index);

/* Whether that allocation was reached. No more fail after this. */
bool allocation_failed(void);
long live_allocations(void);

/* The `release` of an allocator that ends in malloc. */
void release_to_malloc(void *memory, void *context);

#endif
