/* Prints the nanoseconds that the two clock reads of a span take. */
#include "tools/benchmarks/clock.h"

#include <stdio.h>

enum {
    SPANS = 1000000
};

int main(void) {
    double start = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < SPANS; i++) {
        KEEP(read_counter());
        KEEP(read_counter());
    }
    printf("%f\n", (nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - start) / SPANS);
    return 0;
}
