/* The guide's VM, in which printing takes 100 ms of CPU time, so that samples fall in its tasks. */
#include <stdio.h>
#include <time.h>

static void print_slowly(void) {
    for (clock_t until = clock() + CLOCKS_PER_SEC / 10; clock() < until;) {
    }
}

#undef printf
#define printf(format, value) ((void)(value), print_slowly())

#include "../../../examples/tiny_vm.c" /* NOLINT(bugprone-suspicious-include) */
