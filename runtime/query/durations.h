/* Exact percentiles, in four bytes for each duration and in linear time. */
#ifndef TIMELINE_RUNTIME_QUERY_DURATIONS_H
#define TIMELINE_RUNTIME_QUERY_DURATIONS_H

#include "runtime/base/heap.h"
#include "runtime/base/hints.h"

#include <stdint.h>

/* Zeroed, it is empty. */
typedef struct Durations {
    ARRAY_OF(uint32_t) brief;
    ARRAY_OF(uint64_t) lengthy; /* over four seconds, so there are few */
} Durations;

typedef struct Percentiles {
    uint64_t median; /* of an even count, halfway between the middle two, rounded down */
    uint64_t p99;    /* the least value that 99% do not exceed */
} Percentiles;

/* False if out of memory. */
static inline bool durations_add(Durations *durations, uint64_t nanoseconds) {
    return LIKELY(nanoseconds <= UINT32_MAX) ? ARRAY_PUSH(durations->brief, (uint32_t)nanoseconds)
                                             : ARRAY_PUSH(durations->lengthy, nanoseconds);
}

/* Leaves it empty. Of no durations, both percentiles are 0. */
Percentiles durations_consume(Durations *durations);
void durations_free(Durations *durations);

#endif
