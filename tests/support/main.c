#include "tests/support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 180 /* only a guard against hangs, also under an emulator */
};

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
    size_t left_out = 0;
    for (const RegisteredTest *each = registered_tests; each->test; each++) {
        left_out += !each->applies;
        if (!each->applies)
            continue;
        TCase *test_case = tcase_create((*each->test)->name);
        tcase_add_checked_fixture(test_case, enter_new_directory, NULL);
        tcase_set_timeout(test_case, TIMEOUT_SECONDS);
        tcase_add_test(test_case, *each->test);
        suite_add_tcase(suite, test_case);
    }
    if (left_out != 0)
        printf("%zu tests are for other builds\n", left_out);
    (void)fflush(stdout);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    (void)nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
