#include "wake.h"

#include "binding.h"
#include "hooks.h"

#include <timeline/companions.h>

/* Relaxed throughout: pairs only with the handler, on the same thread. */
static FAST_THREAD_LOCAL Binding *binding_to_wake;

static void on_signal(int signal) {
    (void)signal;
    Binding *binding = __atomic_load_n(&binding_to_wake, __ATOMIC_RELAXED);
    if (!binding)
        return;
    wake_note(&binding->wake);
    hooks_install(__atomic_load_n(&binding->fibers.running, __ATOMIC_RELAXED));
}

static void on_change(TimelineObserver *observer, TimelineChange change, TimelineIsolate *isolate) {
    const Wake *wake = (const Wake *)observer;
    const Binding *binding = wake->binding;
    if (change != TIMELINE_STREAMS_SWITCHED ||
        (isolate != TIMELINE_ALL_ISOLATES && isolate != binding->isolate))
        return;
    /* The other streams need nothing from the state's thread, and a signal cuts a sleep short. */
    if (binding_must_watch(binding))
        pthread_kill(wake->thread, wake->signal);
}

/* A forked child starts with no observers, and with only the thread that forked. */
static void observe_again_in_child(void) {
    if (binding_to_wake)
        timeline_observer_add(&binding_to_wake->wake.observer);
}

static void follow_forks(void) {
    pthread_atfork(NULL, NULL, observe_again_in_child);
}

TimelineStatus wake_start(Binding *binding, int signal) {
    Wake *wake = &binding->wake;
    if (wake->binding)
        return TIMELINE_OK;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    if (sigaction(signal, &action, NULL) != 0)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "signal %d cannot be handled", signal);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    timeline_keep_sampling_();
    *wake = (Wake){{.changed = on_change}, binding, pthread_self(), signal, wake->woken};
    __atomic_store_n(&binding_to_wake, binding, __ATOMIC_RELAXED);
    timeline_observer_add(&wake->observer);
    return TIMELINE_OK;
}

void wake_stop(Wake *wake) {
    if (!wake->binding)
        return;
    timeline_observer_remove(&wake->observer);
    if (binding_to_wake == wake->binding)
        __atomic_store_n(&binding_to_wake, NULL, __ATOMIC_RELAXED);
    wake->binding = NULL;
}
