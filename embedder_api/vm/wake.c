#include "wake.h"

#include "fast.h"

#include <timeline/companions.h>

/* Relaxed throughout: pairs only with the handler, on the same thread. */
static FAST_THREAD_LOCAL Wake *thread_wake;

static void on_signal(int signal) {
    (void)signal;
    Wake *wake = __atomic_load_n(&thread_wake, __ATOMIC_RELAXED);
    /* Samples come by the same signal, and one that is pending hides another. Acquire: pairs with
     * on_change. */
    if (!wake || !__atomic_exchange_n(&wake->is_signalled, false, __ATOMIC_ACQUIRE))
        return;
    wake_note(wake);
    wake->sleeper.interrupt(wake->sleeper.context);
}

static void on_change(TimelineObserver *observer, TimelineChange change, TimelineIsolate *isolate) {
    Wake *wake = (Wake *)observer;
    if (change != TIMELINE_STREAMS_SWITCHED ||
        (isolate != TIMELINE_ALL_ISOLATES && isolate != wake->isolate))
        return;
    if (!wake->sleeper.needs_waking(wake->sleeper.context))
        return;
    __atomic_store_n(&wake->is_signalled, true, __ATOMIC_RELEASE); /* pairs with on_signal */
    pthread_kill(wake->thread, wake->signal);
}

/* A forked child starts with no observers, and with only the thread that forked. */
static void observe_again_in_child(void) {
    if (thread_wake)
        timeline_observer_add(&thread_wake->observer);
}

static void follow_forks(void) {
    pthread_atfork(NULL, NULL, observe_again_in_child);
}

/* A plugin that holds the binding takes on_signal with it, and the core may go on sampling. */
__attribute__((destructor)) static void stop_sharing_signal(void) {
    timeline_share_signal_(0, NULL);
}

TimelineStatus wake_start(Wake *wake, TimelineIsolate *isolate, int signal, Sleeper sleeper) {
    if (wake->isolate)
        return TIMELINE_OK;
    if (!timeline_share_signal_(signal, on_signal))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "signal %d cannot be handled", signal);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    *wake = (Wake){
        {.changed = on_change}, isolate, sleeper, pthread_self(), signal, wake->woken, false};
    __atomic_store_n(&thread_wake, wake, __ATOMIC_RELAXED);
    timeline_observer_add(&wake->observer);
    return TIMELINE_OK;
}

void wake_stop(Wake *wake) {
    if (!wake->isolate)
        return;
    timeline_observer_remove(&wake->observer);
    if (thread_wake == wake)
        __atomic_store_n(&thread_wake, NULL, __ATOMIC_RELAXED);
    wake->isolate = NULL;
}
