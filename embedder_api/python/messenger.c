#include "messenger.h"

#include "samples.h"
#include "switches.h"

#include "embedder_api/vm/isolate.h"

#include <semaphore.h>
#include <timeline/companions.h>

static struct {
    pthread_mutex_t lock; /* it is never held while waiting for a GIL */
    pthread_cond_t visit_ended;
    Binding *to_visit, *visited;
    sem_t bell;
    bool is_running;      /* release and acquire: it publishes the bell to signal handlers */
    bool stack_is_wanted; /* the bell orders it */
} messenger = {.lock = PTHREAD_MUTEX_INITIALIZER, .visit_ended = PTHREAD_COND_INITIALIZER};

static void lock(void) {
    pthread_mutex_lock(&messenger.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&messenger.lock);
}

static void forget_thread_in_child(void) {
    for (Binding *binding = messenger.to_visit; binding; binding = binding->next_to_visit)
        binding->awaits_visit = false;
    messenger.to_visit = messenger.visited = NULL;
    messenger.is_running = false;
    messenger.visit_ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    unlock();
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(lock, unlock, forget_thread_in_child);
}

/* Ends the latest visit, and begins the next if any is due. */
static Binding *next_visit(void) {
    lock();
    pthread_cond_broadcast(&messenger.visit_ended);
    Binding *binding = messenger.visited = messenger.to_visit;
    if (binding) {
        messenger.to_visit = binding->next_to_visit;
        binding->awaits_visit = false;
    }
    unlock();
    return binding;
}

static void visit(Binding *binding) {
    PyThreadState *state = Py_IsFinalizing() ? NULL : PyThreadState_New(binding->interpreter);
    if (!state)
        return;
    PyEval_RestoreThread(state);
    switches_follow(binding);
    PyThreadState_Clear(state);
    PyThreadState_DeleteCurrent();
}

static void run(void *unused) {
    (void)unused;
    for (;;) {
        sem_wait(&messenger.bell);
        if (__atomic_exchange_n(&messenger.stack_is_wanted, false, __ATOMIC_RELAXED))
            samples_ask_main_thread();
        for (Binding *binding; (binding = next_visit());)
            visit(binding);
    }
}

void messenger_start(void) {
    lock();
    if (!messenger.is_running) {
        sem_init(&messenger.bell, 0, 0);
        if (timeline_thread_start_(&(TimelineThreadPlan_){.run = run}))
            __atomic_store_n(&messenger.is_running, true, __ATOMIC_RELEASE);
        else
            vm_report(TIMELINE_ERROR_LIMIT);
    }
    unlock();
}

static bool ring(void) {
    return __atomic_load_n(&messenger.is_running, __ATOMIC_ACQUIRE) &&
           sem_post(&messenger.bell) == 0;
}

bool messenger_ask_for_stack(void) {
    POKE(messenger.stack_is_wanted, true);
    return ring();
}

void messenger_visit(Binding *binding) {
    messenger_start();
    lock();
    if (!binding->awaits_visit && !binding->refuses_visits) {
        binding->awaits_visit = true;
        binding->next_to_visit = messenger.to_visit;
        messenger.to_visit = binding;
    }
    unlock();
    ring();
}

bool messenger_refuse_visits(Binding *binding) {
    lock();
    binding->refuses_visits = true;
    for (Binding **link = &messenger.to_visit; binding->awaits_visit;
         link = &(*link)->next_to_visit) {
        if (*link == binding) {
            *link = binding->next_to_visit;
            break;
        }
    }
    binding->awaits_visit = false;
    bool is_visited = messenger.visited == binding;
    unlock();
    return is_visited;
}

void messenger_await_end_of_visit(const Binding *binding) {
    lock();
    while (messenger.visited == binding)
        pthread_cond_wait(&messenger.visit_ended, &messenger.lock);
    unlock();
}
