/* Check tests that register themselves. Each runs in a process of its own, in an empty directory.
 * CK_RUN_CASE=name runs one. */
#ifndef TIMELINE_TESTS_TEST_H
#define TIMELINE_TESTS_TEST_H

#include <check.h>
#include <timeline.h>

void test_register(const TTest *const *test);

#define TEST(name)                                                                                 \
    static const TTest *name;                                                                      \
    __attribute__((constructor)) static void name##_register(void) {                               \
        test_register(&(name));                                                                    \
    }                                                                                              \
    START_TEST(name)

#define ASSERT_OK(call)                                                                            \
    ck_assert_msg((call) == TIMELINE_OK, "%s failed: %s", #call, timeline_last_error())

/* The call fails with this status, and a message that holds `words`. */
#define ASSERT_FAILS(call, status, words)                                                          \
    do {                                                                                           \
        ck_assert_int_eq(call, status);                                                            \
        test_assert_error_has(words);                                                              \
    } while (0)

void test_assert_error_has(const char *words);

/* It fails once, after so many allocations; never while that is negative, as it is at first. */
extern const TimelineAllocator test_allocator;
extern long test_allocations_left;

/* The next of a repeatable series of numbers below `limit`. */
uint32_t test_random(uint64_t *seed, uint32_t limit);

#endif
