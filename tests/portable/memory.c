/* Large blocks are mappings, which each system makes in its own way. */
#include "tests/support/events.h"

#include "runtime/base/heap.h"
#include "runtime/platform/os.h"
#include "runtime/trace/slot.h"

#include <string.h>
#include <timeline/companions.h>

/* Freed addresses that never come back show a leak. But Linux may be qemu, which need not reuse
 * any. */
#define REUSES_ADDRESSES (!SYSTEM_LINUX)

enum {
    LARGEST_UNMAPPED = 1 << 21,
    LARGEST_UNMAPPED_IF_BRIEF = 1 << 17
};

TEST(blocks_on_both_sides_of_the_mapped_size_are_whole_and_are_given_back) {
    enum {
        ROUNDS = 64
    };
    for (size_t size = LARGEST_UNMAPPED; size <= LARGEST_UNMAPPED + 1; size++) {
        uintptr_t lowest = UINTPTR_MAX, highest = 0;
        for (int round = 0; round < ROUNDS; round++) {
            char *block = heap_allocate(size);
            ck_assert_ptr_nonnull(block);
            uintptr_t address = (uintptr_t)memset(block, round, size);
            ck_assert_uint_eq(address % sizeof(uint64_t), 0);
            lowest = address < lowest ? address : lowest;
            highest = address > highest ? address : highest;
            heap_free(block);
        }
        if (REUSES_ADDRESSES && size > LARGEST_UNMAPPED)
            ck_assert_uint_lt(highest - lowest, size * ROUNDS / 2);
    }
    ASSERT_OK(timeline_set_allocator(NULL)); /* which is refused while a block is counted */
}

/* The allocator cannot change while malloc has a block of the library's. */
static bool comes_from_malloc(size_t size) {
    void *block = heap_allocate(size);
    REQUIRE(block);
    bool is_counted = timeline_set_allocator(NULL) != TIMELINE_OK;
    heap_free(block);
    return is_counted;
}

static void try_both_sides_of_brief_threads_size(void *from_malloc) {
    for (size_t more = 0; more < 2; more++)
        ((bool *)from_malloc)[more] = comes_from_malloc(LARGEST_UNMAPPED_IF_BRIEF + more);
}

TEST_IF(SYSTEM_HAS_LIBRARY_THREADS, only_a_brief_thread_maps_blocks_of_middling_size) {
    for (int is_brief = 0; is_brief < 2; is_brief++) {
        bool from_malloc[2] = {false, is_brief};
        TimelineThread_ *thread = timeline_thread_start_(
            &(TimelineThreadPlan_){.run = try_both_sides_of_brief_threads_size,
                                   .context = from_malloc,
                                   .is_brief = is_brief});
        ck_assert_ptr_nonnull(thread);
        timeline_thread_join_(thread);
        ck_assert(from_malloc[0]);
        ck_assert(from_malloc[1] == !is_brief);
    }
}

/* WASI's mappings come from malloc, so a small block may later start just where one did. */
TEST(a_small_block_in_the_place_of_a_large_one_is_not_taken_for_it) {
    static void *small[1 << 14];
    void *large = heap_allocate(2 * (size_t)LARGEST_UNMAPPED);
    uintptr_t place = (uintptr_t)large;
    heap_free(large);
    size_t count = 0;
    do
        small[count++] = heap_allocate(1);
    while (count < sizeof small / sizeof *small && (uintptr_t)small[count - 1] != place);
    while (count != 0)
        heap_free(small[--count]);
    ASSERT_OK(timeline_set_allocator(NULL));
}

TEST_IF(REUSES_ADDRESSES, a_snapshot_that_keeps_no_events_gives_back_its_mapping) {
    enum {
        SLOTS = 1 << 13,
        ROUNDS = 16
    };
    TimelineIsolate *isolate = isolate_with_capacity(SLOTS);
    for (int i = 0; i < 2 * SLOTS; i++)
        TIMELINE_INSTANT(gc_of(isolate), "Event");
    size_t size = SLOTS * sizeof(Slot), repeats = 0;
    uintptr_t last_place = 0;
    for (int round = 0; round < ROUNDS; round++) {
        timeline_trace_free(
            timeline_snapshot(isolate, &(TimelineSnapshotOptions){.counts_only = true}));
        /* A mapping that stayed would have taken the place of the last one here. */
        void *probe = os_pages_map(size);
        repeats += (uintptr_t)probe == last_place;
        last_place = (uintptr_t)probe;
        os_pages_unmap(probe, size);
    }
    ck_assert_uint_ge(repeats, ROUNDS / 2);
    timeline_isolate_release(isolate);
}
