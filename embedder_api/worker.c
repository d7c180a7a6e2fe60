#include "embedder_api/worker.h"

#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"

/* The lock guards the list, and each `joined` in it. */
static Mutex workers_lock;
static Worker *running_workers;
static bool workers_know_of_fork;

static void workers_forget_in_child(void) {
    workers_lock = (Mutex){0};
    running_workers = NULL;
}

/* At load, so that no fork can find the lock held before the handler is there. */
__attribute__((constructor(101))) static void workers_prepare_for_fork(void) {
    workers_know_of_fork = pthread_atfork(NULL, NULL, workers_forget_in_child) == 0;
}

static void *worker_main(void *argument) {
    Worker *worker = argument;
    worker->run(worker);
    return NULL;
}

TimelineStatus worker_start(Worker *worker) {
    if (!workers_know_of_fork)
        return error_out_of_memory();
    mutex_acquire(&workers_lock);
    TimelineStatus status = os_thread_start(&worker->thread, worker_main, worker);
    if (status == TIMELINE_OK) {
        worker->next = running_workers;
        running_workers = worker;
    }
    mutex_release(&workers_lock);
    return status;
}

bool worker_is_stopping(const Worker *worker) {
    return LOAD_ACQUIRE(worker->stopping); /* pairs with worker_end */
}

bool worker_note(Worker *worker, TimelineStatus status) {
    if (status != TIMELINE_OK && worker->status == TIMELINE_OK) {
        text_copy_marked(worker->error, sizeof worker->error, timeline_last_error());
        STORE_RELEASE(worker->status, status); /* publishes the message to worker_report */
    }
    return status == TIMELINE_OK;
}

TimelineStatus worker_report(const Worker *worker) {
    TimelineStatus status = LOAD_ACQUIRE(worker->status); /* pairs with worker_note */
    return status == TIMELINE_OK ? status : timeline_fail(status, "%s", worker->error);
}

static WorkerEnd worker_end(Worker *worker) {
    if (worker->joined)
        return WORKER_JOINED;
    worker->joined = true;
    STORE_RELEASE(worker->stopping, true); /* shows worker_is_stopping all that came before */
    if (pthread_equal(worker->thread, pthread_self())) {
        pthread_detach(worker->thread);
        return WORKER_IS_CALLER;
    }
    worker->wake(worker);
    int cancel = os_defer_cancel();
    pthread_join(worker->thread, NULL);
    os_restore_cancel(cancel);
    return WORKER_JOINED;
}

WorkerEnd worker_stop(Worker *worker) {
    mutex_acquire(&workers_lock);
    Worker **link = &running_workers;
    while (*link && *link != worker)
        link = &(*link)->next;
    bool found = *link != NULL;
    if (found)
        *link = worker->next;
    mutex_release(&workers_lock);
    return found ? worker_end(worker) : WORKER_ABSENT;
}

/* A destructor, unlike atexit, runs after all of the host's exit handlers, which may record. */
__attribute__((destructor(101))) static void workers_finish_at_exit(void) {
    mutex_acquire(&workers_lock);
    for (Worker *worker = running_workers; worker; worker = worker->next) {
        if (worker->finishes_at_exit)
            worker_end(worker);
    }
    mutex_release(&workers_lock);
}
