/* Sampling by CPU time, with a make-believe VM. tests/e2e/test_sampling.py has native stacks. */
#define TESTS_APPLY SYSTEM_HAS_CPU_TIMERS
#include "runtime/platform/cpu_timer.h"
#include "runtime/platform/os.h"
#include "runtime/platform/thread.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/trace/stacks.h"
#include "tests/support/events.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MS = 1000000,
    /* A thread's latest CPU time is in no sample yet. A busy kernel can be this late to look. */
    LAG_NS = 40 * MS
};

static uint64_t cpu_ns(void) {
    return cpu_timer_clock_ns(os_thread_id());
}

static void spin(uint64_t ns) {
    for (uint64_t until = cpu_ns() + ns; cpu_ns() < until;) {
    }
}

typedef struct Tally {
    Interval time; /* counts only those in it, unless it is zeroed */
    const TimelineTrace *trace;
    uint64_t samples, cpu_ns, in_inner_ns;
    size_t deepest;
    bool cut;
} Tally;

static bool tally_sample(const Sample *sample, void *context) {
    Tally *tally = context;
    if (tally->time.to != 0 && (sample->time < tally->time.from || sample->time >= tally->time.to))
        return true;
    REQUIRE(trace_find_thread(tally->trace, sample->thread));
    tally->samples++;
    tally->cpu_ns += sample->cpu_ns;
    tally->deepest = GREATER(tally->deepest, sample->script.count);
    tally->cut |= sample->script.cut;
    if (sample->script.count != 0) {
        TimelineSource source =
            timeline_trace_source(tally->trace, frame_label(sample->script.frames));
        REQUIRE(strcmp(source.name, "inner") == 0 && strcmp(source.file, "a.vm") == 0);
        REQUIRE(source.line == 3 && sample->script.frames->place == 5);
        tally->in_inner_ns += sample->cpu_ns;
    }
    return true;
}

/* It frees the trace. */
static Tally tally_in(TimelineTrace *trace, Tally tally) {
    REQUIRE(trace);
    tally.trace = trace;
    REQUIRE(trace_each_sample(trace, tally_sample, &tally));
    timeline_trace_free(trace);
    return tally;
}

static Tally tally_of(TimelineIsolate *isolate) {
    return tally_in(timeline_snapshot(isolate, NULL), (Tally){0});
}

static uint64_t dropped_of(TimelineIsolate *isolate) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    uint64_t dropped = timeline_trace_isolate(trace, 0)->dropped;
    timeline_trace_free(trace);
    return dropped;
}

static void spin_until_sampled(TimelineIsolate *isolate, uint64_t more) {
    for (uint64_t wanted = tally_of(isolate).samples + more; tally_of(isolate).samples < wanted;)
        spin(5 * (uint64_t)MS);
}

static TimelineIsolate *sampled_isolate(void) {
    ASSERT_OK(timeline_set_sample_rate(1000));
    TimelineIsolate *isolate =
        timeline_isolate_create("vm", &(TimelineOptions){.streams = "GC,Samples"});
    ck_assert_ptr_nonnull(isolate);
    return isolate;
}

static volatile sig_atomic_t vm_was_asked;

static bool vm_ask(void *context) {
    (void)context;
    vm_was_asked = true;
    return true;
}

/* Runs so many calls deep, with no safe point until it has been sampled so often. */
static void vm_run(TimelineIsolate *isolate, size_t depth, uint64_t samples) {
    TimelineScriptFrame frames[TIMELINE_MAX_FRAMES];
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = (TimelineScriptFrame){
            timeline_label_at(&(TimelineSource){i == 0 ? "inner" : "outer", "a.vm", NULL, 3, 0}),
            5};
    TimelineRunning before = timeline_set_running((TimelineRunning){isolate, vm_ask, NULL});
    vm_was_asked = false;
    spin_until_sampled(isolate, samples);
    ck_assert(vm_was_asked);
    timeline_give_stack(frames, depth);
    timeline_set_running(before);
}

TEST(all_leaves_samples_off_and_takes_no_signal) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    spin(30 * (uint64_t)MS);
    ck_assert_uint_eq(tally_of(isolate).samples, 0);
    struct sigaction action;
    ck_assert(sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(samples_add_up_to_cpu_time_and_stop_with_their_stream) {
    uint64_t start = cpu_ns();
    TimelineIsolate *isolate = sampled_isolate();
    uint64_t on = cpu_ns();
    spin(100 * (uint64_t)MS);
    uint64_t spun = cpu_ns();
    spin_until_sampled(isolate, 1);
    ASSERT_OK(timeline_set_streams(isolate, "GC"));
    Tally tally = tally_of(isolate);
    ck_assert_uint_ge(tally.cpu_ns + MS, spun - on);
    ck_assert_uint_le(tally.cpu_ns, cpu_ns() - start + MS);
    spin(30 * (uint64_t)MS);
    ck_assert_uint_eq(tally_of(isolate).samples, tally.samples);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_thread_that_is_nearly_always_in_the_library_loses_no_samples) {
    TimelineIsolate *isolate = sampled_isolate();
    uint64_t start = cpu_ns();
    while (cpu_ns() - start < 200 * (uint64_t)MS) {
        for (int i = 0; i < 2000; i++)
            TIMELINE_INSTANT(gc_of(isolate), "Tick");
    }
    spin_until_sampled(isolate, 1);
    ck_assert_uint_ge(tally_of(isolate).cpu_ns, 199 * (uint64_t)MS);
    ck_assert_uint_eq(dropped_of(isolate), 0);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_stack_goes_to_each_sample_that_awaited_it_and_to_no_other) {
    TimelineIsolate *isolate = sampled_isolate();
    spin_until_sampled(isolate, 2);
    uint64_t from = timeline_now();
    vm_run(isolate, 1000, 5);
    uint64_t to = timeline_now();
    spin_until_sampled(isolate, 2);
    Tally all = tally_of(isolate);
    Tally during = tally_in(timeline_snapshot(isolate, NULL), (Tally){.time = {from, to}});
    ck_assert_uint_eq(all.in_inner_ns, during.in_inner_ns);
    ck_assert_uint_ge(all.in_inner_ns, 5 * (uint64_t)MS);
    ck_assert(all.deepest == TIMELINE_MAX_FRAMES && all.cut);
    timeline_isolate_release(isolate);
}
END_TEST

typedef struct Spinner {
    TimelineIsolate *isolate;
    Interval time; /* in which its span was open */
} Spinner;

static void *spin_in_span(void *argument) {
    Spinner *spinner = argument;
    TIMELINE_SCOPE(gc_of(spinner->isolate), "Work");
    spinner->time.from = timeline_now();
    spin_until_sampled(spinner->isolate, 3);
    spinner->time.to = timeline_now();
    return NULL;
}

TEST(a_sample_is_of_the_isolate_whose_span_is_open) {
    TimelineIsolate *worked = sampled_isolate(), *idle = sampled_isolate();
    Spinner spinners[] = {{.isolate = worked}, {.isolate = worked}};
    TimelineEvent span = TIMELINE_BEGIN(gc_of(worked), "Wait");
    spin_in_span(&spinners[0]);
    on_another_thread(spin_in_span, &spinners[1]);
    for (size_t i = 0; i < 2; i++) {
        Tally during = {.time = spinners[i].time};
        ck_assert_uint_ge(tally_in(timeline_snapshot(worked, NULL), during).samples, 1);
        ck_assert_uint_eq(tally_in(timeline_snapshot(idle, NULL), during).samples, 0);
    }
    timeline_end(span);
    timeline_isolate_release(worked);
    timeline_isolate_release(idle);
}
END_TEST

static void assert_has_script_samples(TimelineTrace *trace) {
    Tally tally = tally_in(trace, (Tally){0});
    ck_assert_uint_ge(tally.in_inner_ns, 3 * (uint64_t)MS);
    ck_assert(tally.deepest == 2 && !tally.cut);
}

TEST(every_way_of_keeping_events_has_samples) {
    ASSERT_OK(timeline_crash_file_start("crashes"));
    TimelineIsolate *isolate = sampled_isolate();
    TimelineRecording *recording = timeline_recording_start(isolate, "out.timeline", NULL);
    TimelineFeed *feed = timeline_feed_open(isolate, 0);
    TimelineTrigger *trigger = timeline_trigger_start(
        isolate, "fired", &(TimelineTriggerOptions){.format = TIMELINE_FORMAT_NATIVE});
    vm_run(isolate, 2, 3);
    ASSERT_OK(timeline_set_streams(isolate, "none"));
    timeline_trigger_fire(trigger);
    ASSERT_OK(timeline_trigger_stop(trigger));
    ASSERT_OK(timeline_recording_stop(recording));
    ASSERT_OK(timeline_write(isolate, "dump.timeline"));
    glob_t fired;
    ck_assert_int_eq(glob("fired/*", 0, NULL, &fired), 0);
    assert_has_script_samples(timeline_trace_read(fired.gl_pathv[0]));
    assert_has_script_samples(timeline_trace_read("out.timeline"));
    assert_has_script_samples(timeline_trace_read("dump.timeline"));
    assert_has_script_samples(timeline_trace_read(timeline_crash_file_path()));
    assert_has_script_samples(timeline_feed_take(feed));
    globfree(&fired);
    timeline_feed_close(feed);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(samples_outlast_a_wrap_of_other_streams) {
    TimelineIsolate *isolate = sampled_isolate();
    vm_run(isolate, 2, 3);
    for (int i = 0; i < 3 * TIMELINE_DEFAULT_CAPACITY; i++)
        TIMELINE_INSTANT(gc_of(isolate), "Tick");
    assert_has_script_samples(timeline_snapshot(isolate, NULL));
    timeline_isolate_release(isolate);
}
END_TEST

static volatile sig_atomic_t host_signals[2];

static void on_host_signal(int signal) {
    host_signals[signal == SIGPROF]++;
}

TEST(the_hosts_handlers_and_profiling_timer_stay_its_own) {
    struct sigaction action = {.sa_handler = on_host_signal};
    ck_assert(sigaction(SIGURG, &action, NULL) == 0 && sigaction(SIGPROF, &action, NULL) == 0);
    ck_assert(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    TimelineIsolate *isolate = sampled_isolate();
    for (int earlier = host_signals[1]; host_signals[1] < earlier + 3;)
        spin_until_sampled(isolate, 3);
    ck_assert_int_eq(host_signals[0], 0);
    ck_assert(raise(SIGURG) == 0 && host_signals[0] == 1);
    ck_assert(setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 0}}, NULL) == 0);
    timeline_isolate_release(isolate);
}
END_TEST

static bool samples_cover(TimelineIsolate *isolate, uint64_t time) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    bool covered = false, lost = false;
    for (size_t i = 0; i < trace->periods.count; i++) {
        const StreamPeriod *period = &trace->periods.items[i];
        if (period->stream == timeline_stream(isolate, "Samples")->index_ &&
            period->time.from <= time && time < period->time.to)
            *(period->state == STREAM_ON ? &covered : &lost) = true;
    }
    timeline_trace_free(trace);
    return covered && !lost;
}

TEST(a_host_that_takes_the_signal_gets_one_at_most_and_the_gap_is_not_covered) {
    TimelineIsolate *isolate = sampled_isolate();
    spin_until_sampled(isolate, 1);
    uint64_t early = timeline_now();
    spin_until_sampled(isolate, 2);
    ck_assert(sigaction(SIGURG, &(struct sigaction){.sa_handler = on_host_signal}, NULL) == 0);
    uint64_t taken = timeline_now();
    spin(50 * (uint64_t)MS);
    spin_until_sampled(isolate, 2);
    ck_assert_int_le(host_signals[0], 1);
    ck_assert(samples_cover(isolate, early) && !samples_cover(isolate, taken));
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_daemon_that_resets_every_signal_lives) {
    TimelineIsolate *isolate = sampled_isolate();
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    spin(30 * (uint64_t)MS);
    spin_until_sampled(isolate, 2);
    ck_assert(samples_cover(isolate, timeline_now() - 1));
    timeline_isolate_release(isolate);
}
END_TEST

TEST(samples_that_a_blocked_signal_misses_count_as_dropped) {
    TimelineIsolate *isolate = sampled_isolate();
    Interruptions before;
    interruptions_defer(&before);
    spin(150 * (uint64_t)MS);
    ck_assert_uint_ge(dropped_of(isolate), 140);
    uint64_t blocked_until = cpu_ns(), earlier = tally_of(isolate).cpu_ns;
    interruptions_allow(&before);
    spin_until_sampled(isolate, 2);
    Tally tally = tally_of(isolate);
    ck_assert_uint_le(tally.cpu_ns - earlier, cpu_ns() - blocked_until + LAG_NS);
    timeline_isolate_release(isolate);
}
END_TEST

static bool is_stopped; /* relaxed: it orders nothing */

static void on_stop_signal(int signal) {
    (void)signal;
    STORE_RELAXED(is_stopped, true);
}

static void *spin_until_stopped(void *isolate) {
    for (int i = 0; i < BLOCK_SLOTS - 4; i++)
        TIMELINE_INSTANT(gc_of(isolate), "Fill");
    while (!LOAD_RELAXED(is_stopped))
        spin(MS);
    return NULL;
}

/* This thread stands for one that a collector has stopped in the middle of a hand-over. */
TEST(a_handler_that_waits_for_a_stopped_thread_can_be_stopped_too) {
    TimelineIsolate *isolate = sampled_isolate();
    ck_assert(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_stop_signal}, NULL) == 0);
    pthread_t thread;
    lock_acquire(&isolate->lock);
    REQUIRE(pthread_create(&thread, NULL, spin_until_stopped, isolate) == 0);
    while (LOAD_RELAXED(isolate->lock.mutex.sleepers) == 0)
        os_sleep(MS);
    REQUIRE(pthread_kill(thread, SIGUSR1) == 0);
    while (!LOAD_RELAXED(is_stopped))
        os_sleep(MS);
    lock_release(&isolate->lock);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    ck_assert_uint_gt(tally_of(isolate).samples, 0);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_forked_child_has_samples_of_its_own) {
    TimelineIsolate *isolate = sampled_isolate();
    vm_run(isolate, 2, 2);
    pid_t child = fork();
    if (child == 0) {
        spin_until_sampled(isolate, 3);
        _exit(tally_of(isolate).in_inner_ns != 0);
    }
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    spin_until_sampled(isolate, 2);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_bad_sample_rate_is_refused) {
    ASSERT_FAILS(timeline_set_sample_rate(10001), TIMELINE_ERROR_LIMIT, "10000");
    ASSERT_FAILS(timeline_configure(&(TimelineSettings){.sample_rate = "0"}),
                 TIMELINE_ERROR_ARGUMENT, "sample-rate: \"0\" is not a number of samples");
}
END_TEST
