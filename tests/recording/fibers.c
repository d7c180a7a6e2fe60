/* Switching fibers. */
#include "tests/support/events.h"

static TimelineIsolate *isolate;
static TimelineStream *gc;
static TimelineFiber host, a, b, c;

static void start(void) {
    isolate = isolate_with_capacity(1 << 16);
    gc = gc_of(isolate);
}

static void transfer(TimelineFiber *from, TimelineFiber *to) {
    timeline_switch_fiber(from, to, TIMELINE_SWITCH_TRANSFER);
}

static void call(TimelineFiber *from, TimelineFiber *to) {
    timeline_switch_fiber(from, to, TIMELINE_SWITCH_CALL);
}

static void enter(TimelineFiber *from, TimelineFiber *to) {
    timeline_switch_fiber(from, to, TIMELINE_SWITCH_ENTER);
}

TEST(a_transfer_puts_a_whole_chain_of_callers_to_sleep_but_not_the_host) {
    start();
    TimelineEvent interpret = TIMELINE_BEGIN(gc, "Host");
    enter(&host, &a);
    TimelineEvent in_a = TIMELINE_BEGIN(gc, "A");
    call(&a, &b);
    TimelineEvent in_b = TIMELINE_BEGIN(gc, "B");
    transfer(&b, &c);
    timeline_end(TIMELINE_BEGIN(gc, "C"));
    transfer(&c, &b);
    transfer(&b, &a);
    timeline_end(in_a);
    call(&a, &b);
    timeline_end(in_b);
    transfer(&b, &host);
    timeline_end(interpret);
    assert_outline(isolate, "Host(A~(B~) C A(B~) B)");
    timeline_isolate_release(isolate);
}

TEST(a_fiber_keeps_its_spans_while_it_runs_another_vm) {
    start();
    enter(&host, &a);
    TimelineEvent in_a = TIMELINE_BEGIN(gc, "A");
    TimelineFiber inner_host = {0};
    enter(&inner_host, &c);
    timeline_end(TIMELINE_BEGIN(gc, "C"));
    transfer(&c, &inner_host);
    transfer(&a, &b);
    timeline_end(TIMELINE_BEGIN(gc, "B"));
    transfer(&b, &a);
    timeline_end(in_a);
    assert_outline(isolate, "A~(C) B A");
    timeline_isolate_release(isolate);
}

TEST(an_error_ends_the_spans_of_the_fibers_that_it_passes_where_they_are) {
    start();
    TimelineEvent interpret = TIMELINE_BEGIN(gc, "Host");
    enter(&host, &a);
    TIMELINE_BEGIN(gc, "A");
    call(&a, &b);
    TIMELINE_BEGIN(gc, "B");
    call(&b, &c);
    TIMELINE_BEGIN(gc, "C");
    timeline_switch_fiber(&c, &a, TIMELINE_SWITCH_FAIL);
    call(&a, &b);
    TIMELINE_BEGIN(gc, "D");
    timeline_switch_fiber(&b, &host, TIMELINE_SWITCH_FAIL);
    enter(&host, &b);
    timeline_end(TIMELINE_BEGIN(gc, "E"));
    transfer(&b, &host);
    timeline_end(interpret);
    assert_outline(isolate, "Host(A!(B!(C!) D!) E)");
    timeline_isolate_release(isolate);
}

static void *go_on_with_b(void *event) {
    TimelineFiber worker = {0};
    enter(&worker, &b);
    timeline_end(*(TimelineEvent *)event);
    transfer(&b, &worker);
    return NULL;
}

TEST_IF(SYSTEM_HAS_THREADS, a_chain_goes_on_on_another_thread_and_a_failed_fiber_is_unwound) {
    start();
    TimelineIsolate *other = isolate_with_capacity(0);
    enter(&host, &a);
    TIMELINE_BEGIN(gc, "A");
    TIMELINE_BEGIN(gc_of(other), "X");
    call(&a, &b);
    TimelineEvent in_b = TIMELINE_BEGIN(gc, "B");
    transfer(&b, &host);
    on_another_thread(go_on_with_b, &in_b);
    timeline_abandon_fiber(&a);
    assert_outline(isolate, "A~(B~) A! | A~(B)");
    assert_outline(other, "X~ X! | X~");
    timeline_isolate_release(other);
    timeline_isolate_release(isolate);
}

enum {
    FIBERS = 6,
    SPANS = 3,
    NOBODY = -1
};

/* What a VM knows of a fiber. */
typedef struct Simulated {
    TimelineFiber timeline;
    int caller;
    size_t depth;
    TimelineEvent spans[SPANS];
} Simulated;

static bool is_a_caller(const Simulated *fibers, int fiber) {
    for (int each = 0; each < FIBERS; each++)
        if (fibers[each].caller == fiber)
            return true;
    return false;
}

/* Records a probe that says how many spans should be around it. */
static void probe(const Simulated *fibers, int running) {
    size_t around = 1;
    for (int each = running; each != NOBODY; each = fibers[each].caller)
        around += fibers[each].depth;
    timeline_end(TIMELINE_BEGIN(gc, "Probe", "around", around));
}

/* Returns the fiber that runs next. */
static int take_step(Simulated *fibers, int running, uint64_t *seed) {
    Simulated *self = &fibers[running];
    int other = (int)test_random(seed, FIBERS);
    bool is_free = other != running && !is_a_caller(fibers, other);
    uint32_t step = test_random(seed, 9);
    if (step == 0 && self->depth < SPANS) {
        self->spans[self->depth++] = TIMELINE_BEGIN(gc, "Span");
    } else if (step <= 2 && self->depth > 0) {
        timeline_end(self->spans[--self->depth]);
    } else if (step == 3) {
        probe(fibers, running);
    } else if (step <= 5 && is_free && fibers[other].caller == NOBODY) {
        fibers[other].caller = running;
        call(&self->timeline, &fibers[other].timeline);
        return other;
    } else if (step <= 7 && self->caller != NOBODY) {
        other = self->caller;
        self->caller = NOBODY;
        bool fails = test_random(seed, 4) == 0;
        self->depth = fails ? 0 : self->depth;
        timeline_switch_fiber(&self->timeline, &fibers[other].timeline,
                              fails ? TIMELINE_SWITCH_FAIL : TIMELINE_SWITCH_TRANSFER);
        return other;
    } else if (is_free) {
        transfer(&self->timeline, &fibers[other].timeline);
        return other;
    }
    return running;
}

TEST(any_series_of_switches_leaves_open_just_the_spans_of_the_running_chain) {
    for (uint64_t round = 1; round <= 20; round++) {
        start();
        uint64_t seed = round;
        Simulated fibers[FIBERS];
        for (int each = 0; each < FIBERS; each++)
            fibers[each] = (Simulated){.caller = NOBODY};
        TimelineEvent interpret = TIMELINE_BEGIN(gc, "Host");
        int running = 0;
        enter(&host, &fibers[running].timeline);
        for (int step = 0; step < 3000; step++)
            running = take_step(fibers, running, &seed);
        transfer(&fibers[running].timeline, &host);
        timeline_end(interpret);
        for (int each = 0; each < FIBERS; each++)
            timeline_abandon_fiber(&fibers[each].timeline);

        Events events = events_of(isolate);
        ck_assert_uint_gt(events_count_named(&events, "Probe"), 100);
        for (const Seen *seen = events.items; seen < events.items + events.count; seen++) {
            REQUIRE(!seen_is_asleep(seen));
            if (text_is(seen->record.name, "Probe"))
                REQUIRE(seen->depth == seen_arg(seen, "around").as.bits);
        }
        events_free(&events);
        timeline_isolate_release(isolate);
    }
}
