/* The stream Threads: which spans get figures, and that no other stream notices it. */
#define TESTS_APPLY SYSTEM_HAS_THREAD_COUNTERS
#include "tests/support/events.h"

#include "runtime/trace/decode.h"
#include "runtime/trace/usage.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    MS = 1000000,
    WORK_NS = 10 * MS,
    ERROR_NS = 2 * MS
};

static uint64_t thread_cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000 * MS + (uint64_t)now.tv_nsec;
}

/* Short spans keep renewing the clock, so that what is around them ends with a fresh one. */
static void work(TimelineStream *stream, uint64_t ns) {
    for (uint64_t until = thread_cpu_ns() + ns; thread_cpu_ns() < until;)
        timeline_end(timeline_begin_named(stream, "Step"));
}

static TimelineIsolate *isolate_with(const char *streams) {
    TimelineIsolate *isolate =
        timeline_isolate_create("main", &(TimelineOptions){.streams = streams});
    ASSERT_OK(timeline_stream_set_capacity(timeline_stream(isolate, "API"), 64));
    return isolate;
}

/* Adds up the pieces with this name. No short span may have figures. */
static Usage usage_of(TimelineIsolate *isolate, const char *name) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    Usage sum = {{0}, 0};
    SlotCursor cursor = {.trace = trace};
    for (const Slot *slot; (slot = slot_cursor_next(&cursor));) {
        Usage usage = slot_usage(slot);
        REQUIRE(usage.known == 0 || slot_flags(slot) != 0 ||
                slot->value - slot->start >= USAGE_SHORTEST_SPAN_NS);
        for (size_t i = 0; i < usage.known && text_is(decode_name(trace, slot), name); i++) {
            sum.figures[i] += usage.figures[i];
            sum.known = usage.known;
        }
    }
    timeline_trace_free(trace);
    return sum;
}

static void assert_ran(TimelineIsolate *isolate, const char *name, uint64_t least_ns,
                       uint64_t most_ns) {
    uint64_t cpu_ns = usage_of(isolate, name).figures[USAGE_CPU_NS];
    ck_assert_uint_ge(cpu_ns, least_ns - ERROR_NS);
    ck_assert_uint_le(cpu_ns, most_ns + MS / 10);
}

TEST(a_long_plain_span_knows_its_cpu_time_while_open_and_once_ended) {
    TimelineIsolate *isolate = isolate_with("all,Threads");
    TimelineStream *steps = timeline_stream(isolate, "API");
    TimelineLabel outer_name = timeline_label("Outer"), inner_name = timeline_label("Inner");
    uint64_t at_outer = thread_cpu_ns();
    TimelineEvent outer = timeline_begin(gc_of(isolate), outer_name);
    work(steps, WORK_NS);
    uint64_t at_inner = thread_cpu_ns();
    TimelineEvent inner = timeline_begin(gc_of(isolate), inner_name);
    work(steps, WORK_NS);
    timeline_end(inner);
    assert_ran(isolate, "Inner", WORK_NS, thread_cpu_ns() - at_inner);
    ck_assert_uint_ge(usage_of(isolate, "Outer").figures[USAGE_CPU_NS], 2 * WORK_NS - ERROR_NS);
    timeline_end(outer);
    assert_ran(isolate, "Outer", (uint64_t)2 * WORK_NS, thread_cpu_ns() - at_outer);
    timeline_isolate_release(isolate);
}

static void *finish_coroutine(void *suspension) {
    timeline_resume(*(TimelineSuspension *)suspension);
    work(NULL, WORK_NS);
    return NULL;
}

TEST(each_piece_is_measured_on_its_own_thread) {
    TimelineIsolate *isolate = isolate_with("GC,Threads");
    TimelineMark mark = timeline_mark(isolate);
    timeline_begin_named(gc_of(isolate), "Request");
    work(NULL, WORK_NS);
    TimelineSuspension suspension = timeline_suspend(mark);
    work(NULL, (uint64_t)4 * WORK_NS);
    on_another_thread(finish_coroutine, &suspension);
    assert_ran(isolate, "Request", (uint64_t)2 * WORK_NS - ERROR_NS, (uint64_t)5 * WORK_NS);
    timeline_isolate_release(isolate);
}

/* Returns whether the outermost was measured too. */
static bool measure_deep_spans(void) {
    TimelineIsolate *isolate = isolate_with("GC,Threads");
    TimelineEvent outermost = timeline_begin_named(gc_of(isolate), "Outermost");
    for (int depth = 0; depth < 70; depth++) {
        usleep(1100);
        timeline_begin_named(gc_of(isolate), "Level");
    }
    usleep(1100);
    uint64_t before = thread_cpu_ns();
    timeline_begin_named(gc_of(isolate), "Innermost");
    work(NULL, WORK_NS);
    timeline_end(outermost);
    assert_ran(isolate, "Innermost", WORK_NS, thread_cpu_ns() - before);
    bool is_known = usage_of(isolate, "Outermost").known == USAGE_FIGURES;
    timeline_isolate_release(isolate);
    return is_known;
}

/* A thread that loses the CPU between a reading and a span's start rightly has no figures for it.
 */
TEST(the_innermost_of_more_long_spans_than_there_are_baselines_is_measured) {
    int tries = 1;
    while (!measure_deep_spans())
        ck_assert_int_lt(tries++, 3);
}

TEST(only_isolates_that_have_threads_on_get_figures) {
    TimelineIsolate *with = isolate_with("GC,Threads"), *without = isolate_with("all");
    TimelineEvent outer = timeline_begin_named(gc_of(with), "Long");
    TimelineEvent inner = timeline_begin_named(gc_of(without), "Long");
    work(NULL, WORK_NS);
    timeline_end(inner);
    timeline_end(outer);
    ck_assert_uint_eq(usage_of(with, "Long").known, USAGE_FIGURES);
    ck_assert_uint_eq(usage_of(without, "Long").known, 0);
    Events events = events_of(with);
    ck_assert_uint_eq(events_named(&events, "Long")->record.arg_count, 0);
    events_free(&events);
    timeline_isolate_release(with);
    timeline_isolate_release(without);
}

static TimelineStream *handler_stream;
static volatile sig_atomic_t handled, errno_changed;

static void record_long_span(int signal_number) {
    (void)signal_number;
    int saved = errno;
    TimelineEvent event = timeline_begin_named(handler_stream, "Handler");
    work(NULL, (uint64_t)3 * MS);
    timeline_end(event);
    errno_changed |= errno != saved;
    handled += event.span_ != NULL;
}

TEST(a_signal_handler_may_interrupt_a_reading_or_take_one) {
    TimelineIsolate *isolate = isolate_with("all,Threads");
    handler_stream = gc_of(isolate);
    TimelineStream *steps = timeline_stream(isolate, "API");
    work(steps, MS);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = record_long_span}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    while (handled < 10) {
        timeline_end(timeline_begin_named(steps, "Step"));
        work(NULL, MS / 10);
    }
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    ck_assert(!errno_changed);
    ck_assert_uint_ge(usage_of(isolate, "Handler").figures[USAGE_CPU_NS], WORK_NS);
    timeline_isolate_release(isolate);
}

TEST(a_program_with_a_stream_of_its_own_named_threads_keeps_it) {
    ASSERT_OK(timeline_declare_stream("Threads", NULL));
    ck_assert_str_eq(timeline_stream_name_at(TIMELINE_STREAM_ISOLATE + 1), "Threads");
    ck_assert_ptr_null(timeline_stream_name_at(TIMELINE_STREAM_ISOLATE + 2));
    TimelineIsolate *isolate = isolate_with("all");
    TimelineEvent event = timeline_begin_named(timeline_stream(isolate, "Threads"), "Join");
    work(NULL, WORK_NS);
    timeline_end(event);
    assert_outline(isolate, "Join");
    ck_assert_uint_eq(usage_of(isolate, "Join").known, 0);
    timeline_isolate_release(isolate);
}
