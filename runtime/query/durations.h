/* Exact percentiles, in linear time, and in four bytes for each duration that is not tiny. The sum
 * for many processes would grow without bound, so past a count it becomes a histogram. */
#ifndef TIMELINE_RUNTIME_QUERY_DURATIONS_H
#define TIMELINE_RUNTIME_QUERY_DURATIONS_H

#include "runtime/base/heap.h"
#include "runtime/base/hints.h"

#include <stdint.h>

enum {
    TINY_DURATION_NS = 1024,
    MAX_EXACT_SUMMED = 100000
};

/* Zeroed, it is empty. */
typedef struct Durations {
    uint64_t *tiny_counts;  /* by duration; NULL until listing them would take more memory */
    uint64_t counted_below; /* TINY_DURATION_NS if there are counts, or else 0 */
    ARRAY_OF(uint32_t) brief;
    ARRAY_OF(uint64_t) lengthy; /* over four seconds, so there are few */
    uint64_t *histogram;        /* if it is not NULL, the rest are empty */
} Durations;

typedef struct Percentiles {
    uint64_t median;     /* of an even count, halfway between the middle two, rounded down */
    uint64_t p99;        /* the least value that 99% do not exceed */
    bool is_approximate; /* they are within 1% */
} Percentiles;

/* These return false if out of memory. The first is the second's slow path. */
bool durations_list(Durations *durations, uint64_t nanoseconds);

static inline bool durations_add(Durations *durations, uint64_t nanoseconds) {
    if (nanoseconds >= durations->counted_below)
        return durations_list(durations, nanoseconds);
    durations->tiny_counts[nanoseconds]++;
    return true;
}

/* Moves all of `other` into a sum, to which nothing is added in any other way. */
bool durations_take_in(Durations *sum, Durations *other);

/* Leaves it empty. Of no durations, both percentiles are 0. */
Percentiles durations_consume(Durations *durations);
void durations_free(Durations *durations);

#endif
