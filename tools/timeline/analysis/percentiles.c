#include "tools/timeline/analysis/percentiles.h"

#include "tools/timeline/tool.h"

enum {
    DIGIT_BITS = 8
};

/* The value that would be at `rank` if they were sorted. Each round counts the values by the
 * leading digit of their range, and goes on with those that have the right one. */
static uint64_t select_rank(uint64_t *values, size_t count, size_t rank) {
    for (;;) {
        uint64_t least = values[0];
        uint64_t most = values[0];
        for (size_t i = 1; i < count; i++) {
            least = LESSER(least, values[i]);
            most = GREATER(most, values[i]);
        }
        if (least == most || rank == 0 || rank == count - 1)
            return rank == 0 ? least : most;
        int shift = GREATER(64 - __builtin_clzll(most - least) - DIGIT_BITS, 0);
        size_t counts[1 << DIGIT_BITS] = {0};
        for (size_t i = 0; i < count; i++)
            counts[(values[i] - least) >> shift]++;
        size_t digit = 0;
        for (; rank >= counts[digit]; digit++)
            rank -= counts[digit];
        if (shift == 0)
            return least + digit;
        for (size_t i = 0, kept = 0; kept < counts[digit]; i++) {
            uint64_t value = values[i];
            if ((value - least) >> shift == digit) {
                values[i] = values[kept];
                values[kept++] = value;
            }
        }
        count = counts[digit];
    }
}

Percentiles percentiles_of(uint64_t *values, size_t count) {
    if (count == 0)
        return (Percentiles){0, 0};
    uint64_t lower = select_rank(values, count, (count - 1) / 2);
    uint64_t upper = count % 2 == 0 ? select_rank(values, count, count / 2) : lower;
    return (Percentiles){lower + (upper - lower) / 2,
                         select_rank(values, count, count - count / 100 - 1)};
}
