/* Spends CPU time where naming is hard: in a function that is inlined into a C++ method, and under
 * a call that is its function's last instruction. The settings come from the environment. */
#include <timeline.h>

#include <cstdlib>
#include <ctime>

static TimelineIsolate *isolate;

static inline __attribute__((always_inline)) void inlined_loop(double seconds) {
    for (clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC); clock() < end;) {
        for (volatile int i = 0; i < 200000; i = i + 1) {
        }
    }
}

namespace shop {
struct Cart {
    __attribute__((noinline)) static void total(int);
};

void Cart::total(int) {
    inlined_loop(0.15);
}
} // namespace shop

extern "C" {
__attribute__((noinline, noreturn)) void finish() {
    inlined_loop(0.1);
    timeline_isolate_shutdown(isolate);
    std::exit(0);
}

__attribute__((noinline, noreturn)) void ends_in_a_call() {
    finish();
}
}

int main() {
    if (timeline_configure_from_environment(nullptr) != TIMELINE_OK)
        return 1;
    isolate = timeline_isolate_create("main", nullptr);
    {
        TIMELINE_SCOPE(timeline_stream(isolate, "API"), "checkout");
        shop::Cart::total(1);
    }
    ends_in_a_call();
}
