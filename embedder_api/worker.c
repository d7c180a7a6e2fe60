#include "embedder_api/worker.h"

#include "embedder_api/settings_text.h"
#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/platform/mutex.h"
#include "runtime/platform/os.h"
#include "runtime/platform/sync.h"

/* The lock guards the list, and each `joined` and `thread` in it. A stand-in holds it too. */
static Mutex workers_lock;
static Worker *running_workers;
static bool workers_know_of_fork;

static void workers_forget_in_child(void) {
    workers_lock = (Mutex){0};
    running_workers = NULL;
}

/* At load, so that no fork can find the lock held before the handler is there. */
__attribute__((constructor(101))) static void workers_prepare_for_fork(void) {
    workers_know_of_fork = fork_add_handlers(NULL, NULL, workers_forget_in_child);
}

static void worker_main(void *argument) {
    Worker *worker = argument;
    worker->run(worker);
}

static bool worker_start_thread(Worker *worker) {
    worker->thread = timeline_thread_start_(&(TimelineThreadPlan_){
        .run = worker_main,
        .context = worker,
        .owns_descriptors = worker->finishes_at_exit,
        .takes_descriptor = worker->descriptor ? worker->descriptor(worker) : NULL});
    return worker->thread != NULL;
}

TimelineStatus worker_start(Worker *worker) {
    if (!workers_know_of_fork)
        return error_out_of_memory();
    mutex_acquire(&workers_lock);
    bool started = thread_role.signal_safe || worker_start_thread(worker);
    if (started) {
        worker->next = running_workers;
        running_workers = worker;
    }
    mutex_release(&workers_lock);
    return started ? TIMELINE_OK : error_last_status();
}

bool worker_is_stopping(const Worker *worker) {
    return LOAD_ACQUIRE(worker->stopping); /* pairs with worker_end */
}

/* Relaxed: the names are constants. */
void worker_speak_for(Worker *worker, const char *setting) {
    STORE_RELAXED(worker->setting, setting);
}

bool worker_note(Worker *worker, TimelineStatus status) {
    if (status != TIMELINE_OK && worker->status == TIMELINE_OK) {
        text_copy_marked(worker->error, sizeof worker->error, timeline_last_error());
        STORE_RELEASE(worker->status, status); /* publishes the message to worker_report */
        const char *setting = LOAD_RELAXED(worker->setting);
        if (setting)
            setting_print_failure(setting);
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
    if (!worker->thread) {
        int cancel = os_defer_cancel();
        worker->run(worker);
        os_restore_cancel(cancel);
        return WORKER_JOINED;
    }
    worker->wake(worker);
    return timeline_thread_join_(worker->thread) ? WORKER_JOINED : WORKER_IS_CALLER;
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

void workers_stand_in(void) {
    mutex_acquire(&workers_lock);
    for (Worker *worker = running_workers; worker; worker = worker->next) {
        if (!worker->thread && !worker->joined && worker->step)
            worker->step(worker);
    }
    mutex_release(&workers_lock);
}

bool workers_start_threads(void) {
    bool all = true;
    mutex_acquire(&workers_lock);
    for (Worker *worker = running_workers; worker; worker = worker->next) {
        if (!worker->thread && !worker->joined)
            all &= worker_start_thread(worker);
    }
    mutex_release(&workers_lock);
    return all;
}

void worker_abandon(Worker *worker) {
    mutex_acquire(&workers_lock);
    worker->finishes_at_exit = false;
    mutex_release(&workers_lock);
}

void workers_finish(void) {
    mutex_acquire(&workers_lock);
    for (Worker *worker = running_workers; worker; worker = worker->next) {
        if (worker->finishes_at_exit)
            worker_end(worker);
    }
    mutex_release(&workers_lock);
}
