#include "tests/support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_TESTS = 512,
    TIMEOUT_SECONDS = 180 /* only a guard against hangs, also under an emulator */
};

static const TTest *const *tests[MAX_TESTS];
static size_t test_count;

void test_register(const TTest *const *test) {
    if (test_count == MAX_TESTS)
        abort();
    tests[test_count++] = test;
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

static void enter_new_directory(void) {
    char name[] = "XXXXXX";
    ck_assert(mkdtemp(name) && chdir(name) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(int argc, char **argv) {
    (void)argc;
    char scratch[] = P_tmpdir "/timeline-test-XXXXXX";
    if (!mkdtemp(scratch) || chdir(scratch) != 0) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    Suite *suite = suite_create(argv[0]);
    for (size_t i = 0; i < test_count; i++) {
        TCase *test_case = tcase_create((*tests[i])->name);
        tcase_add_checked_fixture(test_case, enter_new_directory, NULL);
        tcase_set_timeout(test_case, TIMEOUT_SECONDS);
        tcase_add_test(test_case, *tests[i]);
        suite_add_tcase(suite, test_case);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    (void)nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
