/* A model that packs its finished async operations, against one that lists them all. */
#include "runtime/base/hash.h"
#include "runtime/model/tables.h"
#include "tests/export/dumps.h"

enum {
    ASYNC_EVENTS = 24000,
    THREADS = 3,
    BLOCK_EVENTS = 700
};

/* Threads hand over blocks in any order, and the last thread's are rare. Ids are few, so they are
 * reused, nest, cross threads and lose their begins. Times often tie. */
static TimelineTrace *write_async_events(uint64_t *seed, uint32_t ids) {
    static const uint32_t kinds[] = {TIMELINE_KIND_ASYNC_BEGIN, TIMELINE_KIND_ASYNC_BEGIN,
                                     TIMELINE_KIND_ASYNC_END, TIMELINE_KIND_ASYNC_END,
                                     TIMELINE_KIND_ASYNC_INSTANT};
    static const char *const names[] = {"read", "write", "wait"};
    TimelineTrace *trace = make_trace();
    uint64_t times[THREADS] = {1000, 1000, 1000};
    for (size_t count = 0; count < ASYNC_EVENTS; count += BLOCK_EVENTS) {
        uint32_t thread = test_random(seed, 9) / 4;
        for (size_t i = 0; i < BLOCK_EVENTS; i++) {
            times[thread] += test_random(seed, thread + 1 == THREADS ? 9 : 3);
            EVENT(trace, .kind = kinds[test_random(seed, COUNT_OF(kinds))],
                  .name = names[test_random(seed, COUNT_OF(names))],
                  .copy_name = test_random(seed, 8) == 0, .start = times[thread],
                  .value = 1 + test_random(seed, ids), .thread = 1 + thread,
                  .isolate = 1 + test_random(seed, 2), .stream = test_random(seed, 2));
        }
        EVENT(trace, .kind = TIMELINE_KIND_FRAME, .name = "screen", .start = times[thread]);
    }
    SPAN(trace, "asleep", 1500, 1600,
         .flags = TIMELINE_RECORD_UNFINISHED | TIMELINE_RECORD_SUSPENDED);
    return trace;
}

/* The order of the operations does not change it. */
typedef struct Digest {
    uint64_t count, sum;
} Digest;

static uint64_t hash_event(uint64_t hash, const Slot *event) {
    for (size_t i = 0; event && i < slot_size(event); i++)
        hash = hash_mix(
            hash_mix(hash_mix(hash_mix(hash, event[i].head), event[i].owner), event[i].start),
            event[i].value);
    return hash;
}

static bool add_to_digest(void *context, const Operation *operation) {
    Digest *digest = context;
    uint64_t hash = hash_mix(hash_mix(operation->elapsed.from, operation->elapsed.to),
                             operation->total_ns * 8 + operation->kind * 2 + operation->is_open);
    digest->count++;
    digest->sum += hash_event(hash_event(hash, operation->event), operation->async_end);
    return true;
}

static void assert_same_operations(const Model *listed, const Model *packed, TimeRange range) {
    Digest expected = {0}, found = {0};
    ck_assert(model_walk_operations(listed, range, add_to_digest, &expected) &&
              model_walk_operations(packed, range, add_to_digest, &found));
    ck_assert_uint_gt(expected.count, 100);
    ck_assert_uint_eq(found.count, expected.count);
    ck_assert_uint_eq(found.sum, expected.sum);
}

TEST(packed_async_operations_are_those_of_the_table) {
    static const TimelineWindow windows[] = {{TIMELINE_WINDOW_NONE, 0, 0},
                                             {TIMELINE_WINDOW_OVERLAP, 3000, 7000},
                                             {TIMELINE_WINDOW_FINISHED, 3000, 7000}};
    uint64_t seed = 11;
    for (size_t round = 0; round < 2 * COUNT_OF(windows); round++) {
        TimelineTrace *trace = write_async_events(&seed, round % 2 ? 300 : 2);
        trace->window = windows[round / 2];
        Model *listed = model_open(trace), *packed = model_open_for_sums(trace);
        ck_assert_uint_lt(packed->operations.count, listed->operations.count);
        ck_assert_uint_eq(packed->events, listed->events);
        ck_assert_uint_eq(packed->extent.from, listed->extent.from);
        ck_assert_uint_eq(packed->extent.to, listed->extent.to);
        assert_same_operations(listed, packed, ALL_TIME);
        assert_same_operations(listed, packed, (TimeRange){4000, 5000});
        model_close(listed);
        model_close(packed);
        timeline_trace_free(trace);
    }
}

/* A host with ids of its own records only ends while the stream is off. */
TEST(ends_that_have_lost_their_begins_are_neither_kept_nor_counted) {
    TimelineTrace *trace = make_trace();
    for (uint64_t time = 10; time < ASYNC_EVENTS; time++)
        EVENT(trace, .kind = TIMELINE_KIND_ASYNC_END, .name = "read", .start = time, .value = time);
    SPAN(trace, "work", 100, 200, .flags = 0);
    Model *model = model_open_for_sums(trace);
    ck_assert_uint_eq(model->tables->layout.async.count, 0);
    ck_assert_uint_eq(model->events, 1);
    ck_assert_uint_eq(model->extent.from, 100);
    ck_assert_uint_eq(model->extent.to, 200);
    model_close(model);
    timeline_trace_free(trace);
}

TEST(each_allocation_for_packed_async_operations_may_fail) {
    ASSERT_OK(timeline_set_allocator(&test_allocator));
    TimelineTrace *trace = make_trace();
    for (uint64_t time = 10; time < 5000; time++)
        EVENT(trace, .kind = time % 2 ? TIMELINE_KIND_ASYNC_BEGIN : TIMELINE_KIND_ASYNC_END,
              .name = "read", .start = time, .value = 1);
    Model *model = NULL;
    for (long quota = 0; !model; quota++) {
        test_allocations_left = quota;
        model = model_open_for_sums(trace);
        ck_assert_int_eq(model != NULL, test_allocations_left >= 0);
    }
    test_allocations_left = -1;
    ck_assert_uint_eq(model->operations.count, 1);
    model_close(model);
    timeline_trace_free(trace);
    ASSERT_OK(timeline_set_allocator(NULL)); /* it fails if anything has leaked */
}
