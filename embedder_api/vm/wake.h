/* Interrupts a running VM when another thread switches its streams, for a VM that lets a signal
 * handler set its hooks but not another thread. A thread can have one such VM. */
#ifndef TIMELINE_VM_WAKE_H
#define TIMELINE_VM_WAKE_H

#include <pthread.h>
#include <signal.h>
#include <timeline.h>

typedef struct Sleeper {
    /* Called on the thread that switched. A signal cuts a sleep short, so it should return true
     * only if a stream is on that needs something of the VM's own thread. */
    bool (*needs_waking)(void *context);
    void (*interrupt)(void *context); /* called in the signal's handler, on the VM's thread */
    void *context;
} Sleeper;

typedef struct Wake {
    TimelineObserver observer;
    TimelineIsolate *isolate; /* NULL until it is started */
    Sleeper sleeper;
    pthread_t thread;
    int signal;
    bool woken;        /* relaxed: it only asks the VM's thread to look at the switches again */
    bool is_signalled; /* and its handler has yet to run */
} Wake;

/* Call both on the VM's thread. Starting again does nothing. */
TimelineStatus wake_start(Wake *wake, TimelineIsolate *isolate, int signal, Sleeper sleeper);
void wake_stop(Wake *wake);

static inline void wake_note(Wake *wake) {
    __atomic_store_n(&wake->woken, true, __ATOMIC_RELAXED);
}

static inline bool wake_is_noted(const Wake *wake) {
    return __atomic_load_n(&wake->woken, __ATOMIC_RELAXED);
}

/* Whether wake_note has been called since the last time. */
static inline bool wake_take(Wake *wake) {
    if (!wake_is_noted(wake))
        return false;
    __atomic_store_n(&wake->woken, false, __ATOMIC_RELAXED);
    return true;
}

#endif
