/* Check tests that register themselves. Each runs in a process of its own, in an empty directory.
 * CK_RUN_CASE=name runs one. */
#ifndef TIMELINE_TESTS_TEST_H
#define TIMELINE_TESTS_TEST_H

#include "runtime/platform/system.h"

#include <check.h>
#include <timeline.h>

typedef struct RegisteredTest {
    const TTest *const *test; /* NULL ends the list */
    bool applies;
} RegisteredTest;

extern RegisteredTest registered_tests[];
void test_register(const TTest *const *test, bool applies);

/* A test of something that not every build has, by the constants of system.h. Where it does not
 * apply, its code is not linked. */
#define TEST_IF(condition, test)                                                                   \
    static const TTest *test;                                                                      \
    __attribute__((constructor)) static void test##_register(void) {                               \
        static const TTest only_named = {.name = #test}, *const left_out = &only_named;            \
        test_register((condition) ? &(test) : &left_out, condition);                               \
    }                                                                                              \
    START_TEST(test)

/* A file may define this first, as the condition for all its tests. */
#ifndef TESTS_APPLY
#define TESTS_APPLY true
#endif

#define TEST(name) TEST_IF(TESTS_APPLY, name)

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
