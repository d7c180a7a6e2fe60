/* Linked into a library, this keeps the loader a while in the middle of filling in its links. */
#include <unistd.h>

static void do_nothing(void) {}

__attribute__((used)) static void (*choose_slowly(void))(void) {
    usleep(500);
    return do_nothing;
}

static void chosen(void) __attribute__((ifunc("choose_slowly")));

void call_chosen(void);

void call_chosen(void) {
    chosen();
}
