/* Pools of allocations, and references to a VM's objects. */
#include "tests/support/events.h"

#include "runtime/trace/decode.h"

#include <pthread.h>
#include <stdio.h>

static char arena[100000];

TEST_IF(!IS_MINIMAL, a_pool_counts_live_bytes_whether_or_not_frees_know_their_size) {
    enum {
        COUNT = sizeof arena / 16
    };
    TimelineIsolate *isolate = timeline_isolate_create("main", NULL);
    TimelinePool *pool = timeline_pool_create(gc_of(isolate), "Heap", COUNT);
    for (size_t i = 0; i < COUNT; i++)
        timeline_pool_allocate(pool, arena + i * 16, i % 16 + 1);
    for (size_t i = 2; i < COUNT; i++)
        timeline_pool_free(pool, arena + i * 16, i % 2 ? TIMELINE_UNKNOWN_SIZE : i % 16 + 1);
    ck_assert_int_eq(timeline_pool_live_bytes(pool), 3);

    timeline_stream_set_enabled(gc_of(isolate), true);
    TimelineFeed *feed = timeline_feed_open(isolate, 0);
    timeline_pool_free(pool, arena + 16, TIMELINE_UNKNOWN_SIZE);
    timeline_pool_free(pool, arena + 32, TIMELINE_UNKNOWN_SIZE);
    timeline_pool_allocate(pool, arena + 16, 40);
    timeline_pool_destroy(pool);
    Events fed = events_in(timeline_feed_take(feed));
    ck_assert(fed.totals.kept == 2 && fed.totals.dropped == 1);
    events_free(&fed);
    timeline_feed_close(feed);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events_count_named(&events, "Heap"), 2);
    ck_assert_uint_eq(events.totals.dropped, 1);
    ck_assert_int_eq(events.items[0].record.kind, TIMELINE_KIND_FREE);
    ck_assert_uint_eq(seen_arg(&events.items[0], "size").as.bits, 2);
    ck_assert_int_eq(events.items[1].record.value.as.integer, 41);
    ck_assert_uint_eq(seen_arg(&events.items[1], "address").as.bits, (uintptr_t)(arena + 16));
    events_free(&events);
    timeline_isolate_release(isolate);
}

enum {
    POOL_THREADS = 3,
    BLOCKS_EACH = 30000
};

typedef struct PoolUser {
    pthread_t thread;
    TimelinePool *pool;
    char blocks[BLOCKS_EACH];
} PoolUser;

static void *allocate_and_free_all_but_one(void *argument) {
    PoolUser *user = argument;
    for (size_t i = 0; i < BLOCKS_EACH; i++)
        timeline_pool_allocate(user->pool, &user->blocks[i], 100 + i % 7);
    for (size_t i = 1; i < BLOCKS_EACH; i++)
        timeline_pool_free(user->pool, &user->blocks[i], TIMELINE_UNKNOWN_SIZE);
    return NULL;
}

TEST_IF(SYSTEM_HAS_THREADS, a_pool_that_outgrows_its_room_stays_exact) {
    static PoolUser users[POOL_THREADS];
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelinePool *pool = timeline_pool_create(gc_of(isolate), "Heap", 1);
    for (PoolUser *user = users; user != users + POOL_THREADS; user++) {
        user->pool = pool;
        ck_assert_int_eq(pthread_create(&user->thread, NULL, allocate_and_free_all_but_one, user),
                         0);
    }
    for (PoolUser *user = users; user != users + POOL_THREADS; user++)
        pthread_join(user->thread, NULL);
    ck_assert_int_eq(timeline_pool_live_bytes(pool), POOL_THREADS * 100);
    Events events = events_of(isolate);
    ck_assert(events.totals.dropped == 0 && events_count_named(&events, "Heap") == events.count);
    events_free(&events);
    timeline_pool_destroy(pool);
    timeline_isolate_release(isolate);
}

TEST(a_pool_that_cannot_tell_a_size_says_that_it_is_inexact) {
    static char block;
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelinePool *pool = timeline_pool_create(gc_of(isolate), "Heap", 0);
    timeline_pool_allocate(pool, &block, 10);
    timeline_pool_free(pool, &block, TIMELINE_UNKNOWN_SIZE);
    timeline_pool_destroy(pool);
    Events events = events_of(isolate);
    ck_assert_uint_eq(events_count_named(&events, "Heap"), 1);
    ck_assert_uint_eq(events_count_named(&events, "Heap (inexact)"), 1);
    events_free(&events);
    timeline_isolate_release(isolate);
}

TEST_IF(!IS_MINIMAL, a_dump_has_just_the_sampled_blocks_that_outlast_the_ring) {
    enum {
        SIZE = 1 << 26 /* always sampled */
    };
    ASSERT_OK(timeline_declare_stream("HeapSamples", NULL));
    TimelineIsolate *isolate = isolate_with_capacity(64);
    TimelinePool *pool = timeline_pool_create(gc_of(isolate), "Heap", 0);
    for (size_t i = 0; i < 1000; i++)
        timeline_pool_allocate(pool, arena + i, SIZE);
    for (size_t i = 3; i < 1000; i++)
        timeline_pool_free(pool, arena + i, SIZE);
    for (size_t i = 0; i < 1000; i++)
        TIMELINE_INSTANT(gc_of(isolate), "Noise");
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    SlotCursor cursor = {.trace = trace};
    uint64_t bytes = 0;
    for (const Slot *event; (event = slot_cursor_next(&cursor));) {
        if (!slot_is_of_sampled_block(event))
            continue;
        ck_assert_uint_lt(event->value - (uintptr_t)arena, 3);
        bytes += slot_find_cell(event, CELL_BYTES)[1];
    }
    ck_assert_uint_eq(bytes, (uint64_t)3 * SIZE);
    timeline_trace_free(trace);
    timeline_pool_destroy(pool);
    timeline_isolate_release(isolate);
}

static void *leave_in_place(void *object, void *context) {
    (void)context;
    return object;
}

static size_t describe_by_place(void *object, char *text, size_t room, void *context) {
    TIMELINE_INSTANT((TimelineStream *)context, "Recorded while describing");
    timeline_visit_objects(timeline_stream_isolate(context), leave_in_place, NULL);
    return (size_t)snprintf(text, room, "object %d", (int)((char *)object - arena));
}

static void *move_even_and_kill_odd(void *object, void *context) {
    (void)context;
    return ((char *)object - arena) % 2 == 0 ? (char *)object + 100 : NULL;
}

TEST(the_collector_moves_and_clears_objects_and_old_ones_are_forgotten) {
    TimelineIsolate *isolate = isolate_with_capacity(0);
    TimelineStream *gc = gc_of(isolate);
    ck_assert_int_eq(timeline_object(gc, arena).type, TIMELINE_TYPE_POINTER);
    ASSERT_OK(timeline_track_objects(isolate, 2, describe_by_place, gc));
    ASSERT_FAILS(timeline_track_objects(isolate, 2, describe_by_place, gc), TIMELINE_ERROR_ARGUMENT,
                 "already");
    for (int i = 0; i < 2; i++)
        TIMELINE_INSTANT(gc, "Finished", "object", timeline_object(gc, arena + i));
    TIMELINE_SCOPE(gc, "Open", "object", timeline_object(gc, arena + 2));
    timeline_visit_objects(isolate, move_even_and_kill_odd, NULL);
    Events events = events_of(isolate);
    assert_text_value(seen_arg(&events.items[0], "object"), "(forgotten)");
    assert_text_value(seen_arg(&events.items[1], "object"), "(collected)");
    assert_text_value(seen_arg(&events.items[2], "object"), "object 102");
    events_free(&events);
    timeline_isolate_release(isolate);
}
