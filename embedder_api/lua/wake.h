/* Interrupts a running state when another thread switches its streams. Lua lets a signal handler
 * set a hook, but not another thread. */
#ifndef TIMELINE_LUA_WAKE_H
#define TIMELINE_LUA_WAKE_H

#include <pthread.h>
#include <signal.h>
#include <timeline.h>

typedef struct Binding Binding;

typedef struct Wake {
    TimelineObserver observer;
    Binding *binding; /* NULL until it is started */
    pthread_t thread;
    int signal;
    bool woken;        /* relaxed: it only asks the state's thread to look at its allocator again */
    bool is_signalled; /* and its handler has yet to run */
} Wake;

/* Call both on the state's thread. Starting again does nothing. */
TimelineStatus wake_start(Binding *binding, int signal);
void wake_stop(Wake *wake);

static inline void wake_note(Wake *wake) {
    __atomic_store_n(&wake->woken, true, __ATOMIC_RELAXED);
}

/* Whether wake_note has been called since the last time. */
static inline bool wake_take(Wake *wake) {
    if (!__atomic_load_n(&wake->woken, __ATOMIC_RELAXED))
        return false;
    __atomic_store_n(&wake->woken, false, __ATOMIC_RELAXED);
    return true;
}

#endif
