/* The method `metrics`. */
#include "runtime/trace/metrics.h"
#include "tests/service/calls.h"
#include "tests/support/events.h"

#include "runtime/recorder/writer/writer.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT "timeline_operation_seconds_count{"
#define COUNT_OF_GC COUNT "kind=\"span\",stream=\"GC\","

static const char *scrape(TimelineClient *client) {
    TimelineReply *reply = NULL;
    ASSERT_OK(timeline_client_get(client, "metrics", NULL, 0, &reply));
    ck_assert_ptr_nonnull(strstr(timeline_reply_media_type(reply), "text/plain"));
    size_t length = 0;
    return read_bytes(reply, &length);
}

typedef struct Samples {
    size_t count;
    double sum;
} Samples;

static Samples samples_that_start(const char *text, const char *start) {
    Samples samples = {0};
    for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
        if (strncmp(line, start, strlen(start)) != 0)
            continue;
        const char *value = strchr(line, '\n');
        while (*value != ' ')
            value--;
        samples.count++;
        samples.sum += strtod(value, NULL);
    }
    return samples;
}

static int64_t sum_of(const char *text, const char *start) {
    return (int64_t)samples_that_start(text, start).sum;
}

static void record_names(TimelineIsolate *isolate, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "user %zu", i);
        record_timed(isolate, name, 1, 2);
    }
}

TEST(a_time_is_in_the_first_bucket_whose_bound_it_does_not_pass) {
    uint64_t seed = 1;
    for (size_t i = 0; i < 20000; i++) {
        uint64_t time = i % 2 ? histogram_bounds_ns[i / 2 % HISTOGRAM_BOUNDS] + i % 3 - 1
                              : (uint64_t)test_random(&seed, UINT32_MAX) << 32 >> (i / 2 % 64);
        size_t bucket = 0;
        while (bucket != HISTOGRAM_BOUNDS && time > histogram_bounds_ns[bucket])
            bucket++;
        Histogram histogram = {0};
        histogram_add(&histogram, time);
        if (histogram.buckets[bucket] != 1)
            ck_abort_msg("%llu is not in bucket %zu", (unsigned long long)time, bucket);
    }
}
END_TEST

TEST(each_bound_is_printed_as_it_is_counted) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    scrape(client);
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++)
        record_timed(isolate, "Pause", 1, 1 + histogram_bounds_ns[i]);
    const char *at = scrape(client);
    for (size_t i = 0; i < HISTOGRAM_BOUNDS; i++) {
        char *end = NULL;
        ck_assert_int_eq(llround(strtod(strstr(at, "le=\"") + 4, &end) * 1e9),
                         (int64_t)histogram_bounds_ns[i]);
        ck_assert_int_eq(strtol(end + 2, NULL, 10), (long)i + 1);
        at = end;
    }
}
END_TEST

TEST(counting_starts_with_the_first_scrape) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    record_spans(isolate, "Mark", 300);
    ck_assert_int_eq(sum_of(scrape(client), COUNT), 0);
    record_spans(isolate, "Mark", 7);
    ck_assert_int_eq(sum_of(scrape(client), COUNT), 7);
    ck_assert_int_eq(sum_of(scrape(client), COUNT), 7);
    assert_error(call(client, "metrics", "{}"), 100, "GET");
}
END_TEST

static atomic_size_t spans_ended, threads_done;

static void *live_briefly(void *seed) {
    for (int i = 0; i < 100; i++) {
        TimelineIsolate *isolate =
            timeline_isolate_create("brief", &(TimelineOptions){.capacity = 256, .streams = "GC"});
        for (int j = 0; j < 3; j++) {
            size_t count = test_random(seed, 400);
            record_spans(isolate, j % 2 ? "Mark" : "Sweep", count);
            TIMELINE_COUNTER(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Heap", j);
            atomic_fetch_add(&spans_ended, count);
            if (test_random(seed, 4) == 0)
                timeline_clear(j % 2 ? isolate : TIMELINE_ALL_ISOLATES);
        }
        timeline_isolate_release(isolate);
    }
    atomic_fetch_add(&threads_done, 1);
    return NULL;
}

TEST(counts_stay_exact_while_rings_wrap_and_are_cleared_and_isolates_end) {
    TimelineClient *client = connect_with(NULL);
    scrape(client);
    pthread_t threads[3];
    uint64_t seeds[] = {1, 2, 3};
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, live_briefly, &seeds[i]), 0);
    int64_t before = 0;
    for (int i = 0; i < 2000 && atomic_load(&threads_done) != 3; i++) {
        int64_t least = (int64_t)atomic_load(&spans_ended), now = sum_of(scrape(client), COUNT);
        ck_assert_int_ge(now, least);
        ck_assert_int_ge(now, before);
        before = now;
    }
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    const char *text = scrape(client);
    ck_assert_int_eq(sum_of(text, COUNT), (int64_t)atomic_load(&spans_ended));
    ck_assert_uint_eq(samples_that_start(text, "timeline_latest_value").count, 0);
}
END_TEST

static void mark_frame(TimelineIsolate *isolate) {
    TIMELINE_FRAME(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Tick");
}

static void *mark_frame_ahead(void *isolate) {
    TIMELINE_INSTANT(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Start");
    clock_stamp_at(&this_thread.writer->clock, timeline_now() + 3600 * 1000000000ULL);
    mark_frame(isolate);
    return NULL;
}

/* The stamp that lies ahead stands for one that was read later, by a thread that then won a race.
 */
TEST(a_frame_is_counted_when_its_mark_is_overtaken_by_another_threads) {
    TimelineClient *client = connect_with(NULL);
    scrape(client);
    TimelineIsolate *isolate = start_isolate("main", 256);
    mark_frame(isolate);
    on_another_thread(mark_frame_ahead, isolate);
    mark_frame(isolate);
    mark_frame(isolate);
    ck_assert_int_eq(sum_of(scrape(client), COUNT), 3);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(a_flood_of_names_ends_in_one_series_and_leaves_room_for_other_streams) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    scrape(client);
    record_names(isolate, 100000);
    record_names(isolate, 10);
    timeline_end(TIMELINE_BEGIN(timeline_stream(isolate, "API"), "Call"));
    const char *text = scrape(client);
    ck_assert_uint_eq(samples_that_start(text, COUNT_OF_GC).count, MOST_SERIES / 2);
    ck_assert_int_eq(sum_of(text, COUNT_OF_GC "name=\"user 9\"}"), 2);
    ck_assert_int_eq(sum_of(text, COUNT "name=\"(overflow)\"}"), 100000 - MOST_SERIES / 2);
    ck_assert_int_eq(sum_of(text, COUNT "kind=\"span\",stream=\"API\",name=\"Call\"}"), 1);
}
END_TEST

/* Names that differ only in the middle share a place in the cache. */
TEST(copied_names_that_differ_in_one_byte_are_counted_apart) {
    static const size_t lengths[] = {1, 8, 9, 24, 25, 40, 41, 88, 104, 105};
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    scrape(client);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        for (size_t at = 0; at < lengths[i]; at += 4) {
            char name[128] = {0}, line[256];
            memset(name, 'a', lengths[i]);
            for (int round = 0; round < 6; round++) {
                name[at] = round < 3 ? 'a' : 'b';
                timeline_end(timeline_begin_named(gc, name));
            }
            (void)snprintf(line, sizeof line, COUNT_OF_GC "name=\"%s\"}", name);
            ck_assert_int_eq(sum_of(scrape(client), line), 3);
        }
    }
    timeline_isolate_release(isolate);
}
END_TEST

/* Each sleeps for an hour of its thread's clock. */
TEST(a_resumed_span_with_a_cached_name_counts_from_its_first_start) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
    scrape(client);
    for (int round = 0; round < 6; round++) {
        const char *name = round < 3 ? "Short" : "Fills one slot";
        TimelineMark mark = timeline_mark(isolate);
        TimelineEvent span = timeline_begin_named(gc, name);
        TimelineSuspension suspension = timeline_suspend(mark);
        Clock *clock = &this_thread.writer->clock;
        clock_stamp_at(clock, clock->last + 3600 * 1000000000ULL);
        timeline_resume(suspension);
        timeline_end(span);
    }
    ck_assert_int_ge(sum_of(scrape(client), "timeline_operation_seconds_sum"), (int64_t)6 * 3600);
    timeline_isolate_release(isolate);
}
END_TEST

TEST(five_thousand_isolates_make_one_series_of_each_name) {
    TimelineClient *client = connect_with(NULL);
    scrape(client);
    for (int i = 0; i < 5000; i++) {
        TimelineIsolate *isolate = start_isolate("many", 256);
        TimelineStream *gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC);
        TIMELINE_COUNTER(gc, "Heap", 1000);
        record_spans(isolate, "Mark", 2);
        TIMELINE_COUNTER(gc, "Heap", 3);
    }
    const char *text = scrape(client);
    ck_assert_uint_eq(samples_that_start(text, COUNT).count, 1);
    ck_assert_int_eq(sum_of(text, COUNT), 10000);
    ck_assert_int_eq(sum_of(text, "timeline_latest_value{stream=\"GC\",name=\"Heap\"}"), 15000);
    ck_assert_int_eq(sum_of(text, "timeline_latest_value_isolates{"), 5000);
}
END_TEST

static void set_counter(TimelineIsolate *isolate, const char *name, TimelineValue value,
                        uint64_t time) {
    timeline_emit(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC),
                  &(TimelineEventSpec){.kind = TIMELINE_KIND_COUNTER,
                                       .label = time != 0 ? timeline_label(name) : 0,
                                       .name = name,
                                       .value = value,
                                       .timed = time != 0,
                                       .start = time});
}

TEST(a_counter_has_the_value_with_the_latest_time) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    scrape(client);
    set_counter(isolate, "Debt", timeline_int(-5), 20);
    set_counter(isolate, "Debt", timeline_int(9), 10);
    set_counter(isolate, "Load", timeline_double(0.25), 0);
    set_counter(isolate, "Rate", timeline_double(-INFINITY), 0);
    for (int i = 0; i < 100; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", i);
        scrape(client);
        set_counter(isolate, name, timeline_uint(1), 0);
    }
    const char *text = scrape(client);
    ck_assert_ptr_nonnull(strstr(text, "name=\"Debt\"} -5\n"));
    ck_assert_ptr_nonnull(strstr(text, "name=\"Load\"} 0.25\n"));
    ck_assert_ptr_nonnull(strstr(text, "name=\"Rate\"} -Inf\n"));
    ck_assert_uint_eq(samples_that_start(text, "timeline_latest_value{").count, 64);
    ck_assert_int_eq(sum_of(text, "timeline_latest_value_isolates{name=\"(overflow)\"}"), 1);
}
END_TEST

TEST(a_tenant_has_only_its_own_names_counts_and_losses) {
    TimelineClient *owner = connect_with(NULL);
    TimelineClient *tenant = connect_again(&(TimelineClientOptions){.tenant = 1});
    TimelineIsolate *own = start_isolate("own", 0), *other = start_isolate("other", 0);
    TimelineStream *others = timeline_builtin_stream(other, TIMELINE_STREAM_GC);
    TimelineFeed *feed = timeline_feed_open(other, 1);
    scrape(tenant);
    record_names(other, 100000);
    TIMELINE_COUNTER(others, "user heap", 1);
    TimelineEvent open = TIMELINE_BEGIN(others, "user waits");
    for (int i = 0; i < 500; i++) {
        record_spans(own, "Mark", 1);
        record_spans(other, "Mark", 2);
    }
    timeline_clear(own);
    const char *text = scrape(tenant);
    ck_assert_uint_eq(samples_that_start(text, COUNT).count, 1);
    ck_assert_int_eq(sum_of(text, COUNT_OF_GC "name=\"Mark\"}"), 500);
    ck_assert_ptr_null(strstr(text, "user"));
    ck_assert_int_eq(sum_of(text, "timeline_lost_total"), 0);

    text = scrape(owner);
    ck_assert_int_eq(sum_of(text, COUNT), 101500);
    ck_assert_int_eq(sum_of(text, "timeline_open_operations"), 1);
    ck_assert_int_gt(sum_of(text, "timeline_lost_total{what=\"queued_events\"}"), 0);

    TimelineFeed *own_feed = timeline_feed_open(own, 1);
    record_spans(own, "Mark", 100000);
    ck_assert_int_gt(sum_of(scrape(tenant), "timeline_lost_total"), 0);
    timeline_feed_close(own_feed);

    TimelineReply *reply = NULL;
    ASSERT_OK(timeline_client_get(tenant, "metrics", (const char *[]){"isolateId=isolates/2"}, 1,
                                  &reply));
    ck_assert_str_eq(text_in(read_json(reply), "result.type"), "Sentinel");
    timeline_end(open);
    timeline_feed_close(feed);
    timeline_isolate_release(own);
    ck_assert_int_eq(sum_of(scrape(owner), COUNT), 201501);
}
END_TEST

TEST(begins_past_the_caps_are_counted_as_lost_even_after_their_isolate_ends) {
    TimelineClient *client = connect_with(NULL);
    TimelineIsolate *isolate = start_isolate("main", 0);
    scrape(client);
    for (int i = 0; i < 110000; i++)
        TIMELINE_ASYNC_BEGIN(timeline_builtin_stream(isolate, TIMELINE_STREAM_GC), "Job");
    const char *text = scrape(client);
    int64_t lost = sum_of(text, "timeline_lost_total{what=\"begins\"}");
    ck_assert_int_gt(lost, 0);
    ck_assert_int_eq(sum_of(text, "timeline_open_operations") + lost, 110000);
    timeline_isolate_release(isolate);
    text = scrape(client);
    ck_assert_int_eq(sum_of(text, "timeline_lost_total"), lost);
    ck_assert_int_eq(sum_of(text, "timeline_open_operations"), 0);
}
END_TEST
