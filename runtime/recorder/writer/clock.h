/* A thread's clock: the CPU's counter, turned into CLOCK_MONOTONIC's nanoseconds by an anchor that
 * is renewed every millisecond. A time is never revised, so two dumps agree on it, and its error
 * is that of one millisecond's extrapolation, whatever the uptime. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_CLOCK_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_CLOCK_H

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/trace/slot.h"

/* Viewers mis-nest ties, and some widen an instant by a nanosecond. */
enum {
    CLOCK_STEP_NS = 2
};

/* The most that the clocks of two threads, or of a thread and the OS, are taken to differ by. */
enum {
    CLOCKS_DIFFER_BY_NS = 10000
};

/* Zeroed, it is ready. */
typedef struct Clock {
    Word anchor_ticks, anchor_ns;
    Word scale;       /* nanoseconds per tick, times 2^32 */
    Word valid_ticks; /* how far the anchor reaches; 0 while the counter is not used */
    Word last;        /* the latest stamp */
} Clock;

/* Decides, once, whether the counter is used. Returns the source's name. */
const char *clock_choose_source(void);

/* In nanoseconds, rounded up. */
uint32_t clock_measure_resolution(void);

/* A clock that costs what a settled one does, and tells no true time. */
Clock clock_for_measuring(void);

/* Returns a stamp no earlier than `ns`, and later than this thread's others. */
ALWAYS_INLINE uint64_t clock_stamp_at(Clock *clock, uint64_t ns) {
    uint64_t earliest = clock->last + CLOCK_STEP_NS;
    ns = GREATER(ns, earliest);
    STORE_RELEASE(clock->last, ns); /* pairs with clock_last */
    return ns;
}

/* The next stamp, with no clock read. */
ALWAYS_INLINE uint64_t clock_stamp_next(Clock *clock) {
    return clock_stamp_at(clock, 0);
}

/* For any thread. Whatever the owner stamped earlier than this has been published. */
static inline uint64_t clock_last(const Clock *clock) {
    return LOAD_ACQUIRE(clock->last); /* pairs with clock_stamp_at */
}

/* False if the anchor needs renewing. It calls nothing, so its callers save no registers. */
ALWAYS_INLINE bool clock_try_stamp(Clock *clock, uint64_t *stamp) {
    uint64_t ticks = os_read_counter() - clock->anchor_ticks;
    if (UNLIKELY(ticks >= clock->valid_ticks))
        return false;
    *stamp = clock_stamp_at(clock, clock->anchor_ns + (ticks * clock->scale >> 32));
    return true;
}

uint64_t clock_renew_and_stamp(Clock *clock);

/* The next stamp will come from clock_renew_and_stamp. */
static inline void clock_expire(Clock *clock) {
    clock->anchor_ns = clock->valid_ticks = 0;
}

ALWAYS_INLINE uint64_t clock_stamp(Clock *clock) {
    uint64_t stamp;
    if (LIKELY(clock->valid_ticks != 0 && clock_try_stamp(clock, &stamp)))
        return stamp;
    return clock_renew_and_stamp(clock);
}

#endif
