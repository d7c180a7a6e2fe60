/* A thread that owns its descriptors has an escort: a second thread, which keeps the host's table
 * and runs the host's callbacks for it. */
#include "runtime/platform/thread.h"

#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/last_thread.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"

#if SYSTEM_HAS_LIBRARY_THREADS

#include <pthread.h>

typedef enum ThreadPhase {
    THREAD_STARTING,
    THREAD_REFUSED,
    THREAD_RUNNING,
    THREAD_CALLING_HOST,
    THREAD_ENDED
} ThreadPhase;

struct TimelineThread_ {
    TimelineThreadPlan_ plan;
    pthread_t outer, inner; /* `outer` is the escort, or else the only one */
    bool frees_itself;

    /* thread_set_phase publishes these. */
    bool took_descriptor;
    void (*call)(void *context);
    void *call_context;

    uint32_t phase; /* a ThreadPhase */
    Bell changed;
};

static void thread_set_phase(TimelineThread_ *thread, ThreadPhase phase) {
    STORE_RELEASE(thread->phase, phase); /* pairs with thread_await_change */
    bell_ring(&thread->changed);
}

static ThreadPhase thread_await_change(TimelineThread_ *thread, ThreadPhase from) {
    for (;;) {
        uint32_t heard = bell_listen(&thread->changed);
        ThreadPhase phase = LOAD_ACQUIRE(thread->phase); /* pairs with thread_set_phase */
        if (phase != from)
            return phase;
        bell_wait(&thread->changed, heard, BELL_FOREVER);
    }
}

static void thread_enter(TimelineThread_ *thread) {
    thread_role.library_thread = thread;
    thread_role.is_brief = thread->plan.is_brief;
    library_thread_take_name(LIBRARY_THREAD_PLAIN);
}

static void *thread_run_inner(void *argument) {
    TimelineThread_ *thread = argument;
    thread_enter(thread);
    thread->inner = pthread_self();
    const int *taken = thread->plan.takes_descriptor;
    thread_role.owns_descriptors = descriptors_unshare(taken ? *taken : -1);
    thread->took_descriptor = taken && thread_role.owns_descriptors;
    thread_set_phase(thread, THREAD_RUNNING);
    thread->plan.run(thread->plan.context);
    thread_set_phase(thread, THREAD_ENDED);
    return NULL;
}

static void thread_escort(TimelineThread_ *thread) {
    if (thread_await_change(thread, THREAD_STARTING) == THREAD_REFUSED)
        return;
    while (thread_await_change(thread, THREAD_RUNNING) == THREAD_CALLING_HOST) {
        thread->call(thread->call_context);
        thread_set_phase(thread, THREAD_RUNNING);
    }
    pthread_join(thread->inner, NULL);
}

static void *thread_run_outer(void *argument) {
    TimelineThread_ *thread = argument;
    thread_enter(thread);
    if (thread->plan.owns_descriptors) {
        thread_escort(thread);
    } else {
        thread_set_phase(thread, THREAD_RUNNING);
        thread->plan.run(thread->plan.context);
    }
    thread_role.library_thread = NULL;
    if (thread->frees_itself)
        os_pages_unmap(thread, sizeof *thread);
    return NULL;
}

/* A thread that runs none of the host's callbacks needs far less than the usual 8 MiB, which would
 * count against the host's limits on address space and locked memory. Set once, at load. */
static size_t small_stack_bytes = 1 << 20;

__attribute__((constructor(101))) static void size_small_stack(void) {
    small_stack_bytes += os_stack_overhead();
}

static int create_with_small_stack(pthread_t *id, void *(*run)(void *), TimelineThread_ *thread) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, os_page_round(small_stack_bytes));
    int code = pthread_create(id, &attributes, run, thread);
    pthread_attr_destroy(&attributes);
    return code;
}

/* An escort that created the other thread would call malloc, and get an arena of 64 MiB. */
static int thread_create(TimelineThread_ *thread) {
    /* One that inherits a table of descriptors of the library's cannot call the host either. */
    int code = thread_role.owns_descriptors
                   ? create_with_small_stack(&thread->outer, thread_run_outer, thread)
                   : pthread_create(&thread->outer, NULL, thread_run_outer, thread);
    if (code != 0 || !thread->plan.owns_descriptors)
        return code;
    pthread_t inner;
    code = create_with_small_stack(&inner, thread_run_inner, thread);
    if (code != 0) {
        thread_set_phase(thread, THREAD_REFUSED);
        pthread_join(thread->outer, NULL);
    }
    return code;
}

static size_t running_threads; /* relaxed: it is only a count */

static void forget_running_threads(void) {
    running_threads = 0;
}

__attribute__((constructor(101))) static void forget_running_threads_on_fork(void) {
    pthread_atfork(NULL, NULL, forget_running_threads);
}

static size_t threads_of(const TimelineThread_ *thread) {
    return thread->plan.owns_descriptors ? 2 : 1;
}

size_t timeline_thread_count_(void) {
    return LOAD_RELAXED(running_threads);
}

TimelineThread_ *timeline_thread_start_(const TimelineThreadPlan_ *plan) {
    TimelineThread_ *thread = os_pages_map(sizeof *thread);
    if (!thread) {
        error_out_of_memory();
        return NULL;
    }
    *thread = (TimelineThread_){.plan = *plan};
    thread->plan.owns_descriptors &= SYSTEM_LINUX;
    int taken = plan->takes_descriptor ? *plan->takes_descriptor : -1;
    last_thread_count_start();
    Interruptions before;
    interruptions_defer(&before); /* a new thread inherits the blocked signals */
    ADD_RELAXED(running_threads, threads_of(thread));
    int code = thread_create(thread);
    if (code == 0)
        thread_await_change(thread, THREAD_STARTING);
    if (code == 0 && thread->took_descriptor)
        fs_close(taken);
    interruptions_allow(&before);
    if (code == 0)
        return thread;
    ADD_RELAXED(running_threads, 0 - threads_of(thread));
    last_thread_count_end();
    os_pages_unmap(thread, sizeof *thread);
    error_from_os(code, "start", "a thread");
    return NULL;
}

bool timeline_thread_join_(TimelineThread_ *thread) {
    bool is_caller = thread_role.library_thread == thread;
    size_t threads = threads_of(thread);
    if (is_caller) {
        thread->frees_itself = true;
        pthread_detach(thread->outer);
    } else {
        int cancel = os_defer_cancel();
        pthread_join(thread->outer, NULL);
        os_restore_cancel(cancel);
        os_pages_unmap(thread, sizeof *thread);
    }
    ADD_RELAXED(running_threads, 0 - threads);
    last_thread_count_end();
    return !is_caller;
}

void timeline_call_host_(void (*call)(void *context), void *context) {
    TimelineThread_ *thread = thread_role.library_thread;
    if (!thread_role.owns_descriptors) {
        call(context);
        return;
    }
    thread->call = call;
    thread->call_context = context;
    thread_set_phase(thread, THREAD_CALLING_HOST);
    thread_await_change(thread, THREAD_CALLING_HOST);
}

#endif
