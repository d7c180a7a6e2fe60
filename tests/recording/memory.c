/* Pools of allocations, and references to a VM's objects. */
#include "tests/support/events.h"

#include <stdio.h>

static char arena[100000];

TEST(a_pool_counts_live_bytes_whether_or_not_frees_know_their_size) {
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
