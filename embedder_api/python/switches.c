#include "switches.h"

#include "collector.h"
#include "heap.h"
#include "messenger.h"
#include "monitoring.h"

#include "embedder_api/vm/isolate.h"

/* The streams that need something of the interpreter. */
enum {
    WANTS_GC = 1,
    WANTS_CALLS = 2,
    WANTS_ALLOCATIONS = 4,
    WANTS_HEAP_SAMPLES = 8,
    WANTS_SAMPLES = 16
};

static unsigned wanted_now(const Binding *binding) {
    const TimelineStream *samples = vm_find_stream(binding->isolate, "Samples");
    return (is_on(binding->streams.gc) ? WANTS_GC : 0u) |
           (is_on(binding->streams.calls) ? WANTS_CALLS : 0u) |
           (is_on(binding->streams.allocations) ? WANTS_ALLOCATIONS : 0u) |
           (is_on(binding->streams.heap_samples) ? WANTS_HEAP_SAMPLES : 0u) |
           (samples && is_on(samples) ? WANTS_SAMPLES : 0u);
}

static void follow_once(Binding *binding) {
    unsigned wanted = wanted_now(binding), changed = wanted ^ binding->followed;
    POKE(binding->followed, wanted);
    if (changed & WANTS_GC)
        collector_follow(binding, wanted & WANTS_GC);
    if (changed & (WANTS_ALLOCATIONS | WANTS_HEAP_SAMPLES))
        heap_follow(binding, wanted & WANTS_ALLOCATIONS, wanted & WANTS_HEAP_SAMPLES);
    if (wanted & WANTS_SAMPLES)
        messenger_start(); /* a signal handler cannot */
    monitoring_trace_calls(binding, wanted & WANTS_CALLS);
}

/* Following may let go of the GIL. A thread that finds another at it leaves its work to that one.
 * The four accesses are sequentially consistent, and pair with each other. */
void switches_follow(Binding *binding) {
    PyObject *raised = PyErr_GetRaisedException();
    __atomic_store_n(&binding->must_follow, true, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&binding->must_follow, __ATOMIC_SEQ_CST) &&
           !__atomic_exchange_n(&binding->is_following, true, __ATOMIC_SEQ_CST)) {
        __atomic_store_n(&binding->must_follow, false, __ATOMIC_SEQ_CST);
        follow_once(binding);
        __atomic_store_n(&binding->is_following, false, __ATOMIC_SEQ_CST);
    }
    PyErr_SetRaisedException(raised);
}

static void on_change(TimelineObserver *observer, TimelineChange change, TimelineIsolate *isolate) {
    Binding *binding = (Binding *)((char *)observer - offsetof(Binding, observer));
    if (change != TIMELINE_STREAMS_SWITCHED ||
        (isolate != binding->isolate && isolate != TIMELINE_ALL_ISOLATES))
        return;
    PyThreadState *state = PyThreadState_GetUnchecked();
    if (state && PyThreadState_GetInterpreter(state) == binding->interpreter)
        switches_follow(binding);
    else
        messenger_visit(binding);
}

/* Adding and removing an observer wait for its calls, which may be waiting for the GIL. */
static void without_gil(void (*change)(TimelineObserver *), TimelineObserver *observer) {
    PyThreadState *state = PyEval_SaveThread();
    change(observer);
    PyEval_RestoreThread(state);
}

void switches_start(Binding *binding) {
    binding->is_following = false; /* the thread that was may be the parent's */
    binding->observer.changed = on_change;
    without_gil(timeline_observer_add, &binding->observer);
    switches_follow(binding);
}

/* No other thread has this interpreter's state by now, so the GIL can stay. */
void switches_stop(Binding *binding) {
    timeline_observer_remove(&binding->observer);
}
