/* What keeps a binding's hooks cheap. */
#ifndef TIMELINE_VM_FAST_H
#define TIMELINE_VM_FAST_H

#include <timeline.h>

#define OUT_OF_LINE __attribute__((noinline))

/* A module is loaded late, and would otherwise pay for a call on each use. */
#ifdef __GLIBC__
#define FAST_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define FAST_THREAD_LOCAL _Thread_local
#endif

/* Relaxed: pairs with the store that switches the stream, and orders nothing else. */
static inline bool is_on(const TimelineStream *stream) {
    return __atomic_load_n(&stream->enabled, __ATOMIC_RELAXED) != 0;
}

#endif
