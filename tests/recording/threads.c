/* Threads that come, go, sleep and race with dumps. */
#include "tests/support/events.h"

#include "runtime/recorder/writer/writer.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

static TimelineIsolate *isolate;
static bool stopping; /* relaxed: joining orders the rest */

static size_t writers_made(void) {
    size_t count = 0;
    for (Writer *writer = NULL; (writer = writers_next(writer));)
        count++;
    return count;
}

#if SYSTEM_WINDOWS
__declspec(dllimport) void *GetCurrentThread(void);
__declspec(dllimport) void *GetModuleHandleA(const char *name);
__declspec(dllimport) void (*GetProcAddress(void *module, const char *name))(void);

static void name_this_thread(const char *name) {
    wchar_t wide[16];
    mbstowcs(wide, name, 16);
    long (*describe)(void *, const wchar_t *) = (long (*)(void *, const wchar_t *))GetProcAddress(
        GetModuleHandleA("kernelbase"), "SetThreadDescription");
    describe(GetCurrentThread(), wide);
}
#else
static void name_this_thread(const char *name) {
    pthread_setname_np(pthread_self(), name);
}
#endif

static void *record_own_name(void *number) {
    char name[16];
    (void)snprintf(name, sizeof name, "thread %d", *(int *)number);
    if (*(int *)number % 2 == 0)
        timeline_set_thread_name(name);
    TIMELINE_INSTANT(gc_of(isolate), "Hello", "name", name);
    name_this_thread(*(int *)number % 2 == 0 ? "ignored" : name);
    return NULL;
}

static void check_names_and_free(Events events) {
    for (const Seen *seen = events.items; seen != events.items + events.count; seen++)
        assert_text_value(seen_arg(seen, "name"),
                          timeline_trace_thread_name(events.trace, seen->record.thread));
    events_free(&events);
}

static void check_each_event_names_its_thread(size_t at_least) {
    Events events = events_of(isolate);
    ck_assert_uint_ge(events.count, at_least);
    check_names_and_free(events);
}

/* Threads are numbered from 1. */
static size_t names_kept_of_first(uint32_t threads) {
    ThreadIds ids = {0};
    for (uint32_t id = 1; id <= threads; id++)
        REQUIRE(ARRAY_PUSH(ids, id));
    TimelineTrace *names = trace_create();
    ck_assert(thread_names_copy(names, &ids, NULL));
    size_t count = names->threads.count;
    timeline_trace_free(names);
    heap_free(ids.items);
    return count;
}

TEST(threads_that_exit_leave_their_events_and_names_and_no_memory) {
    isolate = isolate_with_capacity(0);
    for (int i = 0; i < 200; i++)
        on_another_thread(record_own_name, &i);
    check_each_event_names_its_thread(200);
    ck_assert_uint_eq(writers_made(), 1);
    timeline_isolate_release(isolate);
}

TEST(names_of_dead_threads_go_only_when_their_events_have) {
    TimelineIsolate *quiet = isolate = isolate_with_capacity(0);
    int i = -1;
    on_another_thread(record_own_name, &i);
    isolate = isolate_with_capacity(100);
    for (i = 0; i < 3500; i++)
        on_another_thread(record_own_name, &i);
    check_each_event_names_its_thread(33);
    ck_assert_uint_lt(names_kept_of_first(3501), 1200);
    timeline_isolate_release(isolate);
    isolate = quiet;
    check_each_event_names_its_thread(1);
    timeline_isolate_release(quiet);
}

TEST_IF(!IS_MINIMAL, a_feed_keeps_the_names_of_threads_that_the_ring_has_forgotten) {
    isolate = isolate_with_capacity(10);
    TimelineFeed *feed = timeline_feed_open(isolate, 0);
    for (int i = 0; i < 1500; i++)
        on_another_thread(record_own_name, &i);
    Events events = events_in(timeline_feed_take(feed));
    ck_assert_uint_eq(events.count, 1500);
    check_names_and_free(events);
    timeline_feed_close(feed);
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, a_feed_keeps_no_names_between_those_of_an_old_thread_and_a_new_one) {
    isolate = isolate_with_capacity(10);
    TimelineFeed *feed = timeline_feed_open(isolate, 0);
    timeline_set_thread_name("old");
    for (int i = 0; i < 3500;) {
        TIMELINE_INSTANT(gc_of(isolate), "Hello", "name", "old");
        for (int end = i + 50; i < end; i++)
            on_another_thread(record_own_name, &i);
        Events events = events_in(timeline_feed_take(feed));
        ck_assert_uint_eq(events.count, 51);
        ck_assert_uint_eq(events.trace->threads.count, 51);
        check_names_and_free(events);
    }
    ck_assert_uint_lt(names_kept_of_first(3501), 1200);
    timeline_feed_close(feed);
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, a_feed_that_nobody_takes_keeps_only_the_names_of_its_own_threads) {
    TimelineIsolate *quiet = isolate_with_capacity(10), *busy = isolate_with_capacity(10);
    TimelineFeed *feed = timeline_feed_open(quiet, 0);
    for (int i = 0; i < 3500; i++) {
        isolate = i % 100 == 0 ? quiet : busy;
        on_another_thread(record_own_name, &i);
    }
    ck_assert_uint_lt(names_kept_of_first(3500), 1200);
    Events events = events_in(timeline_feed_take(feed));
    ck_assert_uint_eq(events.count, 35);
    ck_assert_uint_eq(events.trace->threads.count, 35);
    check_names_and_free(events);
    timeline_feed_close(feed);
    timeline_isolate_release(quiet);
    timeline_isolate_release(busy);
}

/* The next two threads leave an operation open, and no event of their own to keep their names. */
static void *begin_an_operation(void *unused) {
    timeline_set_thread_name("beginner");
    TIMELINE_ASYNC_BEGIN_ID(gc_of(isolate), 7, "Left", "name", "beginner");
    return unused;
}

static void *shut_down_inside_a_span(void *unused) {
    timeline_set_thread_name("closer");
    TimelineEvent span = TIMELINE_BEGIN(gc_of(isolate), "Left", "name", "closer");
    timeline_isolate_release(isolate);
    timeline_end(span);
    return unused;
}

static void *end_the_operation(void *unused) {
    TIMELINE_ASYNC_END(gc_of(isolate), 7);
    return unused;
}

/* Enough threads come and go to wrap a small ring, and then to start a sweep. */
static void churn_threads(void) {
    for (int i = 0; i < 1500; i++)
        on_another_thread(record_own_name, &i);
}

static void check_name_of_what_was_left(Events events) {
    const Seen *left = events_named(&events, "Left");
    assert_text_value(seen_arg(left, "name"),
                      timeline_trace_thread_name(events.trace, left->record.thread));
    events_free(&events);
}

TEST(an_end_that_its_thread_still_holds_keeps_the_name_of_the_thread_that_began) {
    isolate = isolate_with_capacity(10);
    on_another_thread(begin_an_operation, NULL);
    end_the_operation(NULL);
    churn_threads();
    check_name_of_what_was_left(events_of(isolate));
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, an_end_that_waits_in_a_feed_keeps_the_name_of_the_thread_that_began) {
    isolate = isolate_with_capacity(10);
    on_another_thread(begin_an_operation, NULL);
    TimelineFeed *feed = timeline_feed_open(isolate, 0);
    on_another_thread(end_the_operation, NULL);
    churn_threads();
    check_name_of_what_was_left(events_in(timeline_feed_take(feed)));
    timeline_feed_close(feed);
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, a_feed_keeps_the_name_of_a_thread_whose_span_was_open_at_a_shutdown) {
    TimelineFeed *feed = timeline_feed_open(TIMELINE_ALL_ISOLATES, 0);
    isolate = isolate_with_capacity(10);
    on_another_thread(shut_down_inside_a_span, NULL);
    isolate = isolate_with_capacity(10);
    churn_threads();
    check_name_of_what_was_left(events_in(timeline_feed_take(feed)));
    timeline_feed_close(feed);
    timeline_isolate_release(isolate);
}

static sem_t parked, released;

static void *open_a_span_and_park(void *unused) {
    TIMELINE_INSTANT(gc_of(isolate), "Once");
    TimelineEvent left_open = TIMELINE_BEGIN(gc_of(isolate), "Parked");
    (void)left_open;
    sem_post(&parked);
    /* TSan loses track of a thread that is cancelled inside a wait. */
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    sem_wait(&released);
    pthread_setcancelstate(state, &state);
    pthread_testcancel();
    return unused;
}

static void start_parked(pthread_t *threads, size_t count) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    sem_init(&parked, 0, 0);
    sem_init(&released, 0, 0);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(pthread_create(&threads[i], &small, open_a_span_and_park, NULL) == 0);
        sem_wait(&parked);
    }
    pthread_attr_destroy(&small);
}

TEST(a_blocked_thread_shows_its_open_span_and_a_cancelled_one_unwinds_it) {
    isolate = isolate_with_capacity(0);
    pthread_t thread;
    start_parked(&thread, 1);
    assert_outline(isolate, "Once Parked...");
    pthread_cancel(thread);
    sem_post(&released);
    pthread_join(thread, NULL);
    assert_outline(isolate, "Once Parked!");
    timeline_isolate_release(isolate);
}

TEST(parked_threads_take_no_room_from_a_busy_one) {
    enum {
        THREADS = 400,
        CAPACITY = 4096
    };
    isolate = isolate_with_capacity(CAPACITY);
    static pthread_t threads[THREADS];
    start_parked(threads, THREADS);
    for (int i = 0; i < 3 * CAPACITY; i++)
        TIMELINE_INSTANT(gc_of(isolate), "Busy");
    Events events = events_of(isolate);
    ck_assert_uint_ge(events_count_named(&events, "Busy"), CAPACITY);
    ck_assert_uint_eq(events_count_named(&events, "Parked"), THREADS);
    events_free(&events);
    for (size_t i = 0; i < THREADS; i++)
        sem_post(&released);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    timeline_isolate_release(isolate);
}

enum {
    RACERS = 3
};
static uint64_t offered[RACERS];

/* Each event says how many its thread finished before it, in a number and in text. */
static void *record_numbered_spans(void *counter) {
    TIMELINE_SCOPE(gc_of(isolate), "Thread");
    for (uint64_t n = 0; !LOAD_RELAXED(stopping); n += 2) {
        char text[160];
        memset(text, 'a' + (int)(n % 26), sizeof text);
        {
            TIMELINE_SCOPE(gc_of(isolate), "Outer", "n", n + 1, "text",
                           timeline_string_n(text, (size_t)n % sizeof text));
            TIMELINE_SCOPE(gc_of(isolate), "Inner", "n", n);
        }
        STORE_RELEASE(*(uint64_t *)counter, n + 2); /* pairs with the load before a dump */
    }
    return NULL;
}

static void check_numbered_span(const Seen *seen) {
    uint64_t n = seen_arg(seen, "n").as.bits;
    bool outer = text_is(seen->record.name, "Outer");
    REQUIRE(n % 2 == outer && seen->depth == 2U - outer);
    if (!outer)
        return;
    TimelineValue text = seen_arg(seen, "text");
    REQUIRE(text.length == (n - 1) % 160);
    for (size_t i = 0; i < text.length; i++)
        REQUIRE((uint64_t)text.as.text[i] == 'a' + (n - 1) % 26);
}

/* Returns how many events the thread had finished, or 0 if all were overwritten. */
static uint64_t check_one_thread(const Seen *seen, const Seen *end) {
    REQUIRE(text_is(seen->record.name, "Thread"));
    uint64_t lowest = UINT64_MAX, finished = 0, count = 0;
    while (++seen != end) {
        check_numbered_span(seen);
        if (seen->record.flags & TIMELINE_RECORD_UNFINISHED)
            continue;
        uint64_t n = seen_arg(seen, "n").as.bits;
        lowest = LESSER(lowest, n);
        finished = GREATER(finished, n + 1);
        count++;
    }
    REQUIRE(count == 0 || count == finished - lowest);
    return finished;
}

static void check_a_racing_dump(void) {
    uint64_t before = 0, finished = 0;
    for (size_t i = 0; i < RACERS; i++)
        before += LOAD_ACQUIRE(offered[i]);
    Events events = events_of(isolate);
    bool all_seen = true;
    for (const Seen *first = events.items, *end; first != events.items + events.count;
         first = end) {
        for (end = first;
             end != events.items + events.count && end->record.thread == first->record.thread;)
            end++;
        uint64_t count = check_one_thread(first, end);
        all_seen &= count != 0;
        finished += count;
    }
    uint64_t stated = events.totals.kept + events.totals.overwritten;
    REQUIRE(stated >= before && (!all_seen || stated == finished));
    events_free(&events);
}

TEST(a_dump_is_exact_while_threads_wrap_the_ring) {
    isolate = isolate_with_capacity(3000);
    pthread_t threads[RACERS];
    for (size_t i = 0; i < RACERS; i++) {
        pthread_create(&threads[i], NULL, record_numbered_spans, &offered[i]);
        while (LOAD_ACQUIRE(offered[i]) == 0)
            sched_yield();
    }
    for (uint64_t end = timeline_now() + 1500000000; timeline_now() < end;)
        check_a_racing_dump();
    STORE_RELAXED(stopping, true);
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    timeline_isolate_release(isolate);
}

static void *use_whichever_isolate_runs(void *seed) {
    while (!LOAD_RELAXED(stopping)) {
        uint32_t id = 0;
        timeline_isolate_ids(&id, 1);
        TimelineIsolate *borrowed = timeline_isolate_borrow(id);
        for (int i = 0; i < 200; i++) {
            TIMELINE_SCOPE(gc_of(borrowed), "Work", "i", i);
        }
        uint32_t choice = test_random(seed, 5);
        if (choice == 0)
            timeline_clear(TIMELINE_ALL_ISOLATES);
        if (choice == 1)
            timeline_set_thread_name(id % 2 ? "odd" : "even");
        if (choice == 2)
            timeline_stream_set_enabled(gc_of(borrowed), id % 2);
        if (choice == 3) {
            Events events = events_of(TIMELINE_ALL_ISOLATES);
            events_free(&events);
        }
        if (choice == 4)
            timeline_profile_free(timeline_profile_read(TIMELINE_ALL_ISOLATES));
        timeline_isolate_give_back(borrowed);
    }
    return NULL;
}

TEST(isolates_shut_down_while_threads_record_dump_clear_and_toggle) {
    pthread_t threads[RACERS];
    uint64_t seeds[RACERS] = {1, 2, 3};
    for (size_t i = 0; i < RACERS; i++)
        pthread_create(&threads[i], NULL, use_whichever_isolate_runs, &seeds[i]);
    for (uint64_t end = timeline_now() + 1000000000; timeline_now() < end;) {
        TimelineIsolate *brief = isolate_with_capacity(300);
        timeline_profile_start(brief, 16);
        sched_yield();
        timeline_isolate_release(brief);
    }
    STORE_RELAXED(stopping, true);
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    assert_outline(TIMELINE_ALL_ISOLATES, "");
}

static void *exit_with_spans_open(void *unused) {
    for (int i = 0; i < 2000; i++)
        TIMELINE_BEGIN(gc_of(isolate), "Open");
    sem_post(&parked);
    return unused;
}

TEST_IF(!IS_MINIMAL, a_profile_outlasts_its_isolate_for_spans_that_are_still_open) {
    sem_init(&parked, 0, 0);
    for (int round = 0; round < 100; round++) {
        isolate = isolate_with_capacity(0);
        ASSERT_OK(timeline_profile_start(isolate, 0));
        pthread_t thread;
        pthread_create(&thread, NULL, exit_with_spans_open, NULL);
        sem_wait(&parked);
        timeline_isolate_release(isolate);
        pthread_join(thread, NULL);
    }
    assert_outline(TIMELINE_ALL_ISOLATES, "");
}

/* Threads' clocks differ by far less than this. */
static void record_ahead_of_the_others(void) {
    TIMELINE_INSTANT(gc_of(isolate), "Early");
    clock_stamp_at(&this_thread.writer->clock, timeline_now() + UINT64_C(3600000000000));
    TIMELINE_INSTANT(gc_of(isolate), "Ahead");
}

static void *shut_isolate_down(void *unused) {
    timeline_isolate_release(isolate_with_capacity(0)); /* which must leave the list as it was */
    REQUIRE(timeline_isolate_shutdown(isolate) == TIMELINE_OK);
    return unused;
}

TEST(a_shutdown_passes_over_a_sleeping_thread_and_finds_it_once_it_has_woken) {
    isolate = isolate_with_capacity(0);
    TIMELINE_INSTANT(gc_of(isolate), "First");
    Writer *writer = this_thread.writer;
    ck_assert(writer->awake.is_listed);
    while (os_monotonic_ns() <= writer->awake.until + (uint64_t)2 * CLOCKS_DIFFER_BY_NS)
        os_sleep(1000000);
    awake_latest_stamp(os_monotonic_ns());
    ck_assert(!writer->awake.is_listed);
    record_ahead_of_the_others();
    on_another_thread(shut_isolate_down, NULL);
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    ck_assert_uint_eq(timeline_trace_isolate(trace, 0)->kept, 3);
    timeline_trace_free(trace);
    timeline_isolate_release(isolate);
}
END_TEST
