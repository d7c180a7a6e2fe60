/* WASI has no threads, and the minimal build starts none of its own. */
#include "runtime/platform/system.h"

#include <timeline/companions.h>

#if !SYSTEM_HAS_LIBRARY_THREADS

TimelineThread_ *timeline_thread_start_(const TimelineThreadPlan_ *plan) {
    (void)plan;
    system_refuse("threads of its own");
    return NULL;
}

bool timeline_thread_join_(TimelineThread_ *thread) {
    (void)thread;
    return true;
}

void timeline_call_host_(void (*call)(void *context), void *context) {
    call(context);
}

#endif
