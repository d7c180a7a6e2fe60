/* Runs the test whose number is given. With none it lists them, with a "-" before each that is for
 * something which this build lacks. */
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc > 1) {
        (*registered_tests[strtoul(argv[1], NULL, 10)].test)->fn(0);
        return puts("passed") == EOF;
    }
    for (const RegisteredTest *each = registered_tests; each->test; each++)
        printf("%s%s\n", each->applies ? "" : "-", (*each->test)->name);
    return 0;
}
