#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TESTS = 512
};

RegisteredTest registered_tests[MAX_TESTS + 1];

void test_register(const TTest *const *test, bool applies) {
    static size_t count;
    if (count == MAX_TESTS)
        abort();
    registered_tests[count++] = (RegisteredTest){test, applies};
}

void test_assert_error_has(const char *words) {
    ck_assert_msg(strstr(timeline_last_error(), words), "\"%s\" does not say \"%s\"",
                  timeline_last_error(), words);
}

long test_allocations_left = -1;

static void *allocate_within_quota(size_t size, void *context) {
    (void)context;
    return test_allocations_left-- == 0 ? NULL : malloc(size);
}

static void release(void *memory, void *context) {
    (void)context;
    free(memory);
}

const TimelineAllocator test_allocator = {allocate_within_quota, release, NULL};

uint32_t test_random(uint64_t *seed, uint32_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*seed >> 32) * limit >> 32);
}
