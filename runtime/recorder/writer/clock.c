#include "runtime/recorder/writer/clock.h"

#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/writer/metering.h"

enum {
    ANCHOR_LIFE_NS = 1000000,
    ANCHOR_TRIES = 4,
    ANCHOR_SLACK_NS = 150, /* a pair of readings further apart than this was interrupted */
    RATE_TOLERANCE = 256   /* time daemons slew by far less than one part in so many */
};

/* Relaxed: set before the first isolate exists, and so before any thread records. */
static bool counter_is_trusted;

/* Relaxed: any thread's latest rate, as a start for new threads. It orders nothing. */
static Word shared_scale;

const char *clock_choose_source(void) {
    const char *counter = os_trusted_counter();
    STORE_RELAXED(counter_is_trusted, counter != NULL);
    return counter ? counter : SYSTEM_CLOCK_NAME;
}

/* The kernel always claims 1 ns. The truth is the step that all the differences share. */
uint32_t clock_measure_resolution(void) {
    enum {
        READINGS = 64,
        COARSEST_NS = 100
    };
    uint64_t steps[READINGS];
    for (size_t i = 0; i < READINGS; i++) {
        uint64_t before = os_monotonic_ns();
        for (volatile size_t pause = 0; pause < i; pause++) {
        }
        steps[i] = os_monotonic_ns() - before;
    }
    /* Conversion rounds, so a multiple may be off by one. Below 4 ns anything would pass. */
    for (uint64_t step = COARSEST_NS; step >= 4; step--) {
        size_t multiples = 0;
        for (size_t i = 0; i < READINGS; i++)
            multiples += (steps[i] + 1) % step <= 2;
        if (multiples >= READINGS - 2)
            return (uint32_t)GREATER(step, os_clock_resolution_ns());
    }
    return (uint32_t)os_clock_resolution_ns();
}

Clock clock_for_measuring(void) {
    return (Clock){.scale = 1, .valid_ticks = LOAD_RELAXED(counter_is_trusted) ? UINT64_MAX : 0};
}

/* Reads both clocks at as nearly one moment as it can. */
static void read_anchor(Clock *clock) {
    uint64_t narrowest = UINT64_MAX;
    for (int tries = 0; tries < ANCHOR_TRIES; tries++) {
        uint64_t before = os_read_counter();
        uint64_t ns = os_monotonic_ns();
        uint64_t width = os_read_counter() - before;
        if (width <= narrowest) {
            narrowest = width;
            clock->anchor_ticks = before + width / 2;
            clock->anchor_ns = ns;
        }
        if (clock->scale != 0 && width < ((uint64_t)ANCHOR_SLACK_NS << 32) / clock->scale)
            break;
    }
}

/* The counter is used only while two periods in a row agree on its rate. After a sleep or a
 * migration they do not, and CLOCK_MONOTONIC itself is read until they do. */
static void renew_anchor(Clock *clock) {
    uint64_t old_ticks = clock->anchor_ticks, old_ns = clock->anchor_ns;
    if (old_ns == 0)
        clock->scale = LOAD_RELAXED(shared_scale);
    read_anchor(clock);
    uint64_t expected = clock->scale;
    if (old_ns != 0) {
        double rate = (double)(clock->anchor_ns - old_ns) /
                      (double)GREATER(clock->anchor_ticks - old_ticks, 1);
        clock->scale = rate < ANCHOR_LIFE_NS ? (uint64_t)(rate * 0x1p32) : 0;
    }
    uint64_t change = GREATER(clock->scale, expected) - LESSER(clock->scale, expected);
    bool agreed = clock->scale != 0 && change < expected / RATE_TOLERANCE;
    clock->valid_ticks = agreed ? ((uint64_t)ANCHOR_LIFE_NS << 32) / clock->scale : 0;
    if (agreed)
        STORE_RELAXED(shared_scale, clock->scale);
}

uint64_t clock_renew_and_stamp(Clock *clock) {
    stand_in_cue(CUE_EVENT);
    if (clock->valid_ticks == 0) {
        uint64_t ns = os_monotonic_ns();
        if (ns - clock->anchor_ns < ANCHOR_LIFE_NS)
            return clock_stamp_at(clock, ns);
    }
    bool is_writers = this_thread.writer && clock == &this_thread.writer->clock;
    if (is_writers)
        metering_read(this_thread.writer);
    if (LOAD_RELAXED(counter_is_trusted))
        renew_anchor(clock);
    else
        clock->anchor_ns = os_monotonic_ns();
    if (is_writers) /* twice, since the counter's rate is known only roughly */
        awake_note(this_thread.writer, clock->anchor_ns + (uint64_t)2 * ANCHOR_LIFE_NS);
    return clock_stamp_at(clock, clock->anchor_ns);
}
