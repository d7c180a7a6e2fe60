/* What a ring keeps, loses and says that it lost. */
#include "tests/support/events.h"

#include <stdio.h>
#include <stdlib.h>

static void record_numbers(TimelineStream *stream, int from, int count) {
    for (int i = from; i < from + count; i++)
        TIMELINE_COUNTER(stream, "Number", i);
}

TEST(a_full_ring_keeps_the_latest_and_counts_the_rest) {
    TimelineIsolate *isolate = isolate_with_capacity(1000);
    timeline_set_thread_name("named once");
    record_numbers(gc_of(isolate), 0, 100000);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events.totals.kept + events.totals.overwritten, 100000);
    ck_assert_uint_ge(events.totals.kept, 1000);
    ck_assert_uint_eq(events.totals.used, 1000);
    ck_assert_uint_eq(events_count_named(&events, "Number"), events.count);
    for (size_t i = 0; i < events.count; i++)
        REQUIRE(events.items[i].record.value.as.bits == events.totals.overwritten + i);
    ck_assert_str_eq(timeline_trace_thread_name(events.trace, events.items[0].record.thread),
                     "named once");
    TimelineTrace *counts =
        timeline_snapshot(isolate, &(TimelineSnapshotOptions){.counts_only = true});
    ck_assert_mem_eq(timeline_trace_isolate(counts, 0), timeline_trace_isolate(events.trace, 0),
                     sizeof(TimelineIsolateInfo));
    ck_assert_uint_lt(timeline_trace_bytes(counts), timeline_capacity_bytes(1000));
    timeline_trace_free(counts);
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST(open_spans_survive_a_wrap_at_every_offset) {
    for (int count = 0; count < 600; count++) {
        TimelineIsolate *isolate = isolate_with_capacity(17);
        TimelineEvent open[3];
        for (int i = 0; i < 3; i++)
            open[i] = TIMELINE_BEGIN(gc_of(isolate), "Outer", "level", i);
        for (int i = 0; i < count; i++)
            timeline_end(TIMELINE_BEGIN(gc_of(isolate), "Short", "text", "twenty-eight bytes"));
        timeline_end(open[2]);
        timeline_end(open[1]);
        Events events = events_of(isolate);
        REQUIRE(events.totals.kept + events.totals.overwritten == (uint64_t)count + 2);
        REQUIRE(events.items[0].record.flags == TIMELINE_RECORD_UNFINISHED);
        for (size_t i = 0; i < events.count; i++)
            REQUIRE(events.items[i].depth == (i < 3 ? i : 3));
        events_free(&events);
        timeline_end(open[0]);
        timeline_isolate_release(isolate);
    }
}

TEST(each_dump_after_a_clear_holds_just_that_round) {
    TimelineIsolate *isolate = isolate_with_capacity(100), *other = isolate_with_capacity(100);
    for (int round = 0; round < 3; round++) {
        record_numbers(gc_of(isolate), -1000, 1000);
        TIMELINE_INSTANT(gc_of(other), "Other");
        timeline_clear(round == 0 ? TIMELINE_ALL_ISOLATES : isolate);
        record_numbers(gc_of(isolate), round * 10, 10);
        Events events = events_of(isolate);
        ck_assert_uint_eq(events.count, 10);
        ck_assert_uint_eq(events.totals.overwritten, 0);
        ck_assert_int_eq(events.items[0].record.value.as.integer, (int64_t)round * 10);
        events_free(&events);
    }
    assert_outline(other, "Other Other");
    timeline_isolate_release(other);
    timeline_isolate_release(isolate);
}

TEST(a_stream_with_its_own_ring_neither_evicts_nor_is_evicted) {
    ASSERT_OK(timeline_declare_stream("Chatty", &(TimelineStreamOptions){.capacity = 64}));
    TimelineIsolate *isolate = isolate_with_capacity(64);
    TimelineStream *api = timeline_builtin_stream(isolate, TIMELINE_STREAM_API);
    ASSERT_OK(timeline_stream_set_capacity(gc_of(isolate), 32));
    for (int i = 0; i < 10; i++) {
        TIMELINE_INSTANT(gc_of(isolate), "Collection", "i", i);
        record_numbers(timeline_stream(isolate, "Chatty"), 0, 500);
        record_numbers(api, 0, 500);
    }
    Events events = events_of(isolate);
    ck_assert_uint_eq(events_count_named(&events, "Collection"), 10);
    ck_assert_uint_eq(events.totals.kept + events.totals.overwritten, 10010);
    ck_assert_uint_eq(events.totals.capacity, 160);
    ASSERT_FAILS(timeline_stream_set_capacity(gc_of(isolate), 99), TIMELINE_ERROR_ARGUMENT, "GC");
    events_free(&events);
    timeline_isolate_release(isolate);
}

enum {
    MANY_ISOLATES = 5000
};
static TimelineIsolate *many[MANY_ISOLATES];

static void *record_in_each_and_flood_the_first(void *unused) {
    for (size_t i = 0; i < MANY_ISOLATES; i++) {
        TIMELINE_COUNTER(gc_of(many[i]), "Own", timeline_isolate_id(many[i]));
        for (int j = 0; j < 3; j++)
            TIMELINE_COUNTER(gc_of(many[0]), "Own", timeline_isolate_id(many[0]));
    }
    return unused;
}

TEST_IF(SYSTEM_HAS_THREADS, a_flood_evicts_only_its_own_isolates_events) {
    for (size_t i = 0; i < MANY_ISOLATES; i++)
        many[i] = timeline_isolate_create("one of many",
                                          &(TimelineOptions){.capacity = 16, .streams = "GC"});
    for (int thread = 0; thread < 4; thread++)
        on_another_thread(record_in_each_and_flood_the_first, NULL);
    Events events = events_of(TIMELINE_ALL_ISOLATES);
    for (size_t i = 0; i < events.count; i++)
        REQUIRE(events.items[i].record.value.as.bits == events.items[i].record.isolate);
    for (size_t i = 1; i < MANY_ISOLATES; i++)
        REQUIRE(timeline_trace_isolate(events.trace, i)->kept == 4);
    ck_assert_uint_eq(events.totals.kept + events.totals.overwritten, (size_t)16 * MANY_ISOLATES);
    if (!IS_MINIMAL) {
        Events part = events_in(timeline_trace_part(events.trace, 7, (TimelineWindow){0}));
        ck_assert(part.count == 4 && part.totals.kept == 4 && part.items[3].record.isolate == 7);
        events_free(&part);
    }
    events_free(&events);
    for (size_t i = 0; i < MANY_ISOLATES; i++)
        timeline_isolate_release(many[i]);
}

static size_t count_in_window(TimelineIsolate *isolate, TimelineWindow window) {
    Events events =
        events_in(timeline_snapshot(isolate, &(TimelineSnapshotOptions){.window = window}));
    ck_assert_uint_eq(events.totals.kept, 200003);
    ck_assert_uint_lt(timeline_trace_bytes(events.trace), 64 << 10);
    events_free(&events);
    return events.count;
}

TEST(a_window_takes_only_the_memory_of_what_it_holds) {
    TimelineIsolate *isolate = isolate_with_capacity(1 << 18);
    TIMELINE_SCOPE(gc_of(isolate), "Open");
    TimelineEvent crossing = TIMELINE_BEGIN(gc_of(isolate), "Crossing");
    record_numbers(gc_of(isolate), 0, 100000);
    uint64_t from = timeline_now();
    TIMELINE_INSTANT(gc_of(isolate), "Inside");
    TIMELINE_SPAN(gc_of(isolate), 1, 2, "Back-dated");
    uint64_t to = timeline_now();
    timeline_end(crossing);
    record_numbers(gc_of(isolate), 0, 100000);
    ck_assert_uint_eq(count_in_window(isolate, (TimelineWindow){TIMELINE_WINDOW_OVERLAP, from, to}),
                      3);
    ck_assert_uint_eq(
        count_in_window(isolate, (TimelineWindow){TIMELINE_WINDOW_FINISHED, from, to}), 2);
    timeline_isolate_release(isolate);
}
