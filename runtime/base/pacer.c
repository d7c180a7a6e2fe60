#include "runtime/base/pacer.h"

/* The service's library has a copy of this beside its copies of the passes, and sets that one. */
static _Thread_local Pacer *thread_pacer;

void pacer_set(Pacer *pacer) {
    thread_pacer = pacer;
}

bool pacer_step(size_t slots) {
    return !thread_pacer || thread_pacer->step(thread_pacer, slots);
}
