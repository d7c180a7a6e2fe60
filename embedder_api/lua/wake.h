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
    volatile sig_atomic_t woken;
} Wake;

/* Call both on the state's thread. Starting again does nothing. */
TimelineStatus wake_start(Binding *binding, int signal);
void wake_stop(Wake *wake);

/* Whether the signal has come since the last time. */
static inline bool wake_take(Wake *wake) {
    if (!wake->woken)
        return false;
    wake->woken = false;
    return true;
}

#endif
