#include "runtime/platform/os.h"

#if SYSTEM_POSIX || SYSTEM_WASI

#include <errno.h>
#include <sched.h>
#include <time.h>

#ifdef __APPLE__ /* whose CLOCK_MONOTONIC counts whole microseconds */
#define STEADY_CLOCK CLOCK_UPTIME_RAW
#else
#define STEADY_CLOCK CLOCK_MONOTONIC
#endif

static uint64_t nanoseconds_of(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t os_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(STEADY_CLOCK, &now);
    return nanoseconds_of(now);
}

uint64_t os_clock_resolution_ns(void) {
    struct timespec resolution;
    clock_getres(STEADY_CLOCK, &resolution);
    return nanoseconds_of(resolution);
}

void os_sleep(uint32_t ns) {
    int saved = errno;
    (void)nanosleep(&(struct timespec){.tv_nsec = (long)ns}, NULL);
    errno = saved;
}

int64_t os_wall_ns(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)nanoseconds_of(now);
}

void os_yield(void) {
    sched_yield();
}

#endif
