/* What a trace says that it covers, against a feed of the same events. */
#include "runtime/base/hints.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/trace/decode.h"
#include "tests/keep/events.h"
#include "tests/support/events.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_in_state(const TimelineTrace *trace, const TimelineStream *stream, uint64_t time,
                        StreamState state) {
    for (size_t i = 0; i < trace->periods.count; i++) {
        const StreamPeriod *period = &trace->periods.items[i];
        if (period->state == state && period->isolate == stream->isolate_ &&
            (period->stream == stream->index_ || period->stream == EVERY_STREAM) &&
            period->time.from <= time && time < period->time.to)
            return true;
    }
    return false;
}

static bool is_lost(const TimelineTrace *trace, const TimelineStream *stream, uint64_t time) {
    return is_in_state(trace, stream, time, STREAM_LOST);
}

static bool is_covered(const TimelineTrace *trace, const TimelineStream *stream, uint64_t time) {
    return is_in_state(trace, stream, time, STREAM_ON) && !is_lost(trace, stream, time);
}

typedef struct Tally {
    size_t events, covered;
} Tally;

/* The stream's events in one trace, and how many of those lie where another has lost nothing. */
static Tally tally(const TimelineTrace *events, const TimelineStream *stream,
                   const TimelineTrace *coverage) {
    Tally found = {0};
    SlotCursor cursor = {.trace = events};
    for (const Slot *event; (event = slot_cursor_next(&cursor));) {
        if (slot_isolate(event) != stream->isolate_ || slot_stream(event) != stream->index_)
            continue;
        found.events++;
        found.covered += is_covered(coverage, stream, slot_stamp(event));
    }
    return found;
}

/* The part has every event of the whole that it claims to cover. Returns its own tally. */
static Tally assert_true_to(const TimelineTrace *part, const TimelineStream *stream,
                            const TimelineTrace *whole) {
    Tally own = tally(part, stream, part);
    ck_assert_uint_eq(tally(whole, stream, part).covered, own.covered);
    return own;
}

static TimelineTrace *through_a_file(TimelineTrace *trace) {
    ASSERT_OK(timeline_trace_write(trace, "copy.timeline", NULL));
    timeline_trace_free(trace);
    return read_trace("copy.timeline");
}

static TimelineTrace *dump_of(TimelineStream *stream) {
    return through_a_file(timeline_snapshot(timeline_stream_isolate(stream), NULL));
}

/* A time that no clock is too coarse to tell from those before and after. */
static uint64_t quiet_time(void) {
    sleep_ms(1);
    uint64_t time = timeline_now();
    sleep_ms(1);
    return time;
}

static uint64_t time_in(TimelineStream *stream) {
    TIMELINE_INSTANT(stream, "Before");
    uint64_t time = quiet_time();
    TIMELINE_INSTANT(stream, "After");
    return time;
}

TEST(dumps_and_recordings_know_each_switch_and_threshold) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineStream *api = timeline_stream(timeline_stream_isolate(gc), "API");
    uint64_t before = time_in(gc);
    TimelineRecording *recording =
        timeline_recording_start(TIMELINE_ALL_ISOLATES, "a.timeline", NULL);
    uint64_t gc_alone = time_in(gc);
    AWAIT(census_of_file("a.timeline").finished == 2);
    /* From here on the isolate is idle, so only its changes bring it into a take. */
    ASSERT_OK(timeline_set_streams(timeline_stream_isolate(gc), "GC,API"));
    uint64_t both = quiet_time();
    timeline_stream_set_enabled(gc, false);
    timeline_stream_set_threshold(api, 5000);
    uint64_t api_alone = quiet_time();
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *traces[] = {dump_of(gc), read_trace("a.timeline")};
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        const TimelineTrace *trace = traces[i];
        ck_assert(is_covered(trace, gc, before) == (i == 0) &&
                  is_lost(trace, gc, before) == (i != 0));
        ck_assert(is_covered(trace, gc, gc_alone) && !is_covered(trace, api, gc_alone));
        ck_assert(is_covered(trace, gc, both) && is_covered(trace, api, both));
        ck_assert(!is_covered(trace, gc, api_alone) && !is_lost(trace, gc, api_alone));
        ck_assert(is_covered(trace, api, trace->moment - 1) &&
                  !is_covered(trace, api, trace->moment));
        for (size_t at = 0; at < trace->periods.count; at++) {
            StreamPeriod period = trace->periods.items[at];
            ck_assert_uint_eq(period.threshold_ns, period.time.to > api_alone ? 5000 : 0);
        }
        timeline_trace_free(traces[i]);
    }
    release_stream(gc);
}
END_TEST

TEST(a_stream_that_is_switched_too_often_loses_its_oldest_time_and_no_other_does) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineStream *api = timeline_stream(timeline_stream_isolate(gc), "API");
    for (size_t i = 0; i < MAX_ENDED_PERIODS + 500; i++) {
        timeline_stream_set_enabled(api, true);
        TIMELINE_INSTANT(api, "Sampled");
        timeline_stream_set_enabled(api, false);
        TIMELINE_INSTANT(gc, "Always");
    }
    TimelineTrace *trace = dump_of(gc);
    ck_assert_uint_eq(tally(trace, api, trace).covered, MAX_ENDED_PERIODS - 1);
    ck_assert_uint_eq(tally(trace, gc, trace).covered, MAX_ENDED_PERIODS + 500);
    timeline_trace_free(trace);
    release_stream(gc);
}
END_TEST

TEST(a_ring_of_one_thread_covers_just_what_it_kept) {
    static const size_t capacities[] = {1, 100, 256, 300, 1000, 5000};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        TimelineStream *gc = new_stream("main", capacities[i]);
        TimelineFeed *feed = timeline_feed_open(timeline_stream_isolate(gc), 0);
        record_series(gc, 0, 0, 4000 + 37 * i);
        TimelineTrace *ring = dump_of(gc), *whole = timeline_feed_take(feed);
        Tally kept = assert_true_to(ring, gc, whole);
        ck_assert(kept.covered == kept.events && timeline_trace_isolate(ring, 0)->overwritten != 0);
        timeline_trace_free(ring);
        timeline_trace_free(whole);
        timeline_feed_close(feed);
        release_stream(gc);
    }
}
END_TEST

/* A thread that records a few events, and holds them until it is let go. */
typedef struct Holder {
    pthread_t thread;
    pthread_barrier_t step;
    TimelineStream *stream;
    uint32_t events;
} Holder;

static void *hold_events(void *argument) {
    Holder *holder = argument;
    record_series(holder->stream, 1, 0, holder->events);
    pthread_barrier_wait(&holder->step);
    pthread_barrier_wait(&holder->step);
    return NULL;
}

static void holder_start_or_end(Holder *holder, TimelineStream *stream, uint32_t events) {
    if (holder->stream) {
        pthread_barrier_wait(&holder->step);
        pthread_join(holder->thread, NULL);
        pthread_barrier_destroy(&holder->step);
        holder->stream = NULL;
    } else if (stream) {
        *holder = (Holder){.stream = stream, .events = events};
        pthread_barrier_init(&holder->step, NULL, 2);
        ck_assert_int_eq(pthread_create(&holder->thread, NULL, hold_events, holder), 0);
        pthread_barrier_wait(&holder->step);
    }
}

TEST(threads_that_hand_over_late_hide_no_loss) {
    for (uint64_t round = 0, seed = 1; round < 40; round++) {
        TimelineStream *gc = new_stream("main", 2000 + test_random(&seed, 3000));
        TimelineFeed *feed = timeline_feed_open(timeline_stream_isolate(gc), 0);
        Holder holders[4] = {0};
        for (int step = 0; step < 30; step++) {
            holder_start_or_end(&holders[test_random(&seed, 4)], gc, 1 + test_random(&seed, 40));
            record_series(gc, 0, 0, test_random(&seed, 300));
        }
        TimelineTrace *ring = dump_of(gc), *whole = timeline_feed_take(feed);
        Tally kept = assert_true_to(ring, gc, whole);
        ck_assert(kept.covered > kept.events * 2 / 3 &&
                  kept.events < tally(whole, gc, whole).events);
        for (size_t i = 0; i < COUNT_OF(holders); i++)
            holder_start_or_end(&holders[i], NULL, 0);
        timeline_trace_free(ring);
        timeline_trace_free(whole);
        timeline_feed_close(feed);
        release_stream(gc);
    }
}
END_TEST

TEST(each_ring_loses_only_its_own_streams) {
    TimelineStream *gc = new_stream("main", 1000);
    TimelineStream *api = timeline_stream(timeline_stream_isolate(gc), "API");
    timeline_stream_set_enabled(api, true);
    uint64_t while_shared = time_in(api);
    record_series(gc, 0, 0, 300);
    ASSERT_OK(timeline_stream_set_capacity(api, 1000));
    uint64_t in_its_own = time_in(api);
    record_series(gc, 0, 0, 3000);
    TimelineTrace *trace = dump_of(gc);
    ck_assert(is_lost(trace, api, while_shared) && is_covered(trace, api, in_its_own));
    ck_assert(is_lost(trace, gc, in_its_own));
    timeline_trace_free(trace);
    release_stream(gc);
}
END_TEST

TEST(a_clear_a_fork_and_a_window_lose_the_time_outside_them) {
    TimelineStream *gc = new_stream("main", 0);
    uint64_t cleared = time_in(gc);
    timeline_clear(timeline_stream_isolate(gc));
    uint64_t first = time_in(gc), second = time_in(gc), third = time_in(gc);
    TimelineTrace *trace = dump_of(gc);
    ck_assert(is_lost(trace, gc, cleared) && is_covered(trace, gc, first));
    TimelineWindow window = {TIMELINE_WINDOW_OVERLAP, second, second};
    ASSERT_OK(timeline_trace_write(trace, "a.timeline", &(TimelineWriteOptions){.window = window}));
    TimelineTrace *parts[] = {
        timeline_trace_part(trace, gc->isolate_, window), read_trace("a.timeline"),
        timeline_snapshot(TIMELINE_ALL_ISOLATES, &(TimelineSnapshotOptions){.window = window})};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        ck_assert(is_lost(parts[i], gc, first) && is_lost(parts[i], gc, third));
        ck_assert(is_covered(parts[i], gc, second) && parts[i]->origins.count == 1);
        timeline_trace_free(parts[i]);
    }
    pid_t child = fork();
    if (child == 0) {
        uint64_t own = time_in(gc);
        TimelineTrace *forked = timeline_snapshot(TIMELINE_ALL_ISOLATES, NULL);
        const Origin *origin = forked->origins.items, *parent = trace->origins.items;
        _exit(!is_lost(forked, gc, third) || !is_covered(forked, gc, own) ||
              origin->recorder == parent->recorder || origin->pid != (uint32_t)getpid() ||
              origin->process_start_ns < parent->wall_offset_ns + (int64_t)third);
    }
    ck_assert_int_eq(wait_for(child), 0);
    timeline_trace_free(trace);
    release_stream(gc);
}
END_TEST

TEST(scattered_drops_lose_only_their_own_times) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    uint64_t first = 0, last = 0;
    for (size_t i = 0; i < DROPS_KEPT + 100; i++) {
        isolate_count_drop(gc->isolate_, gc->index_);
        for (uint64_t until = timeline_now() + 20000; (last = timeline_now()) < until;) {
        }
        TIMELINE_INSTANT(gc, "Between");
        first = first != 0 ? first : last;
    }
    TimelineTrace *traces[] = {dump_of(gc), timeline_feed_take(feed)};
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        ck_assert(is_lost(traces[i], gc, first) && is_covered(traces[i], gc, last));
        ck_assert_uint_ge(tally(traces[i], gc, traces[i]).covered, DROPS_KEPT * 9 / 10);
        timeline_trace_free(traces[i]);
    }
    timeline_feed_close(feed);
    release_stream(gc);
}
END_TEST

TEST(a_take_loses_what_earlier_ones_had_and_what_its_queue_dropped) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *small = timeline_feed_open(TIMELINE_ALL_ISOLATES, 32 << 10);
    TimelineFeed *large = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    record_series(gc, 0, 0, 50);
    timeline_trace_free(timeline_feed_take(small));
    record_series(gc, 0, 50, 2000);
    TimelineTrace *part = timeline_feed_take(small), *whole = timeline_feed_take(large);
    ck_assert(assert_true_to(part, gc, whole).covered > 100 && part->isolates.items->dropped != 0);
    timeline_trace_free(part);
    timeline_trace_free(whole);
    timeline_feed_close(small);
    timeline_feed_close(large);
    release_stream(gc);
}
END_TEST

TEST(a_recording_knows_the_periods_of_isolates_that_are_gone) {
    TimelineRecording *recording =
        timeline_recording_start(TIMELINE_ALL_ISOLATES, "a.timeline", NULL);
    TimelineStream *gc = new_stream("brief", 0), gone = *gc;
    uint64_t alive = time_in(gc);
    release_stream(gc);
    uint64_t afterwards = quiet_time();
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *trace = read_trace("a.timeline");
    ck_assert(is_covered(trace, &gone, alive) && !is_in_state(trace, &gone, afterwards, STREAM_ON));
    ck_assert_uint_gt(trace->moment, afterwards);
    timeline_trace_free(trace);
}
END_TEST

TEST(a_file_of_a_series_has_what_a_slow_thread_finished_in_its_time) {
    enum {
        ROUNDS = 40,
        BUSY_EVENTS = 300
    };
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    TimelineRecording *recording = timeline_recording_start(
        TIMELINE_ALL_ISOLATES, "a.timeline", &(TimelineRecordingOptions){.rotate_bytes = 20000});
    for (int round = 0; round < ROUNDS; round++) {
        TIMELINE_INSTANT(gc, "Rare");
        record_on_threads(gc, 1, BUSY_EVENTS);
    }
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *whole = timeline_feed_take(feed);
    ck_assert_uint_gt(count_files("a.*"), 2);
    size_t covered = 0;
    while (count_files("a.*") != 0) {
        TimelineTrace *part = read_trace(first_file("a.*"));
        covered += assert_true_to(part, gc, whole).covered;
        timeline_trace_free(part);
        ck_assert_int_eq(unlink(first_file("a.*")), 0);
    }
    ck_assert_uint_eq(covered, (size_t)ROUNDS * (BUSY_EVENTS + 1));
    timeline_trace_free(whole);
    timeline_feed_close(feed);
    release_stream(gc);
}
END_TEST

TEST(each_file_of_a_series_and_each_cut_covers_just_its_own_events) {
    TimelineStream *gc = new_stream("main", 0);
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    TimelineRecording *recording = timeline_recording_start(
        TIMELINE_ALL_ISOLATES, "a.timeline", &(TimelineRecordingOptions){.rotate_bytes = 20000});
    record_series(gc, 0, 0, 3000);
    ASSERT_OK(timeline_recording_stop(recording));
    TimelineTrace *whole = timeline_feed_take(feed);
    ck_assert_uint_gt(count_files("a.*"), 2);
    ASSERT_OK(timeline_write(TIMELINE_ALL_ISOLATES, "a.dump.timeline"));
    while (count_files("a.*") != 0) {
        size_t length;
        char *bytes = read_file(first_file("a.*"), &length);
        for (size_t cut = length; cut > length / 8; cut -= length / 8) {
            write_file("cut.timeline", bytes, cut);
            TimelineTrace *part = read_trace("cut.timeline");
            Tally own = assert_true_to(part, gc, whole);
            ck_assert_uint_eq(own.covered, own.events);
            timeline_trace_free(part);
        }
        free(bytes);
        ck_assert_int_eq(unlink(first_file("a.*")), 0);
    }
    timeline_trace_free(whole);
    timeline_feed_close(feed);
    release_stream(gc);
}
END_TEST
