/* The clocks that the benchmarks read. */
#ifndef TIMELINE_BENCHMARKS_CLOCK_H
#define TIMELINE_BENCHMARKS_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline double nanoseconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The cheapest clock that the machine has: the floor under any tracer. */
static inline uint64_t read_counter(void) {
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return (uint64_t)nanoseconds_on(CLOCK_MONOTONIC);
#endif
}

/* Makes the compiler work out a value that nothing uses. */
#define KEEP(value) __asm__ volatile("" : : "r"(value))

#endif
