/* Exact percentiles, in time that is linear whatever the values. */
#ifndef TIMELINE_TOOL_PERCENTILES_H
#define TIMELINE_TOOL_PERCENTILES_H

#include <stddef.h>
#include <stdint.h>

typedef struct Percentiles {
    uint64_t median; /* of an even count, halfway between the middle two, rounded down */
    uint64_t p99;    /* the least value that 99% do not exceed */
} Percentiles;

/* Spoils the values. Of none, both are 0. */
Percentiles percentiles_of(uint64_t *values, size_t count);

#endif
