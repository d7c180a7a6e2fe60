/* Runs the test that is named. With no name it lists them, with a "-" before each that is for
 * something which this build lacks. */
#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    for (const RegisteredTest *each = registered_tests; each->test; each++) {
        if (argc == 1) {
            printf("%s%s\n", each->applies ? "" : "-", (*each->test)->name);
        } else if (each->applies && strcmp(argv[1], (*each->test)->name) == 0) {
            (*each->test)->fn(0);
            puts("passed");
        }
    }
    return 0;
}
