/* Stamps against CLOCK_MONOTONIC, also when the CPU's counter misbehaves. */
#include "tests/support/events.h"

#include "runtime/recorder/writer/clock.h"

/* Far above the clock's error, and far below that of the faults below. */
enum {
    SLACK_NS = 50000
};

static void check_stamps_for(Clock *clock, uint64_t nanoseconds) {
    uint64_t previous = clock->last;
    for (uint64_t start = os_monotonic_ns(), before = start; before < start + nanoseconds;) {
        uint64_t stamp = clock_stamp(clock);
        uint64_t after = os_monotonic_ns();
        REQUIRE(stamp >= previous + CLOCK_STEP_NS);
        REQUIRE(stamp + SLACK_NS >= before && stamp <= after + SLACK_NS);
        previous = stamp;
        before = after;
    }
}

TEST(stamps_follow_the_monotonic_clock_through_jumps_of_the_counter) {
    clock_choose_source();
    Clock clock = {0};
    check_stamps_for(&clock, 20000000);
    clock.anchor_ticks += (uint64_t)1 << 40; /* it stepped back */
    check_stamps_for(&clock, 10000000);
    clock.anchor_ticks -= (uint64_t)1 << 41; /* it ran on while the machine slept */
    check_stamps_for(&clock, 10000000);
    ck_assert_uint_gt(clock.last, 0);
}

TEST(a_clock_that_steps_back_inside_a_span_gives_no_negative_duration) {
    Clock clock = {0};
    uint64_t start = clock_stamp_at(&clock, os_monotonic_ns() + 1000000000);
    ck_assert_uint_eq(clock_stamp(&clock), start + CLOCK_STEP_NS);
}

TEST(two_dumps_agree_on_an_events_time) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    uint64_t before = timeline_now();
    TIMELINE_INSTANT(gc_of(isolate), "Once");
    uint64_t after = timeline_now();
    Events first = events_of(isolate);
    while (timeline_now() < after + 5000000) {
    }
    Events second = events_of(isolate);
    ck_assert_uint_eq(first.items[0].record.start, second.items[0].record.start);
    ck_assert(before <= first.items[0].record.start && first.items[0].record.start < after);
    events_free(&first);
    events_free(&second);
    timeline_isolate_release(isolate);
}
