/* The thread behind a recording, a sink or a trigger: its start, its end and its first error. */
#ifndef TIMELINE_EMBEDDER_WORKER_H
#define TIMELINE_EMBEDDER_WORKER_H

#include <timeline/base.h>

#include <pthread.h>

/* The first member of what it works for. Set the first three fields, and zero the rest. */
typedef struct Worker {
    void (*run)(struct Worker *self);
    void (*wake)(struct Worker *self); /* makes `run` look at worker_is_stopping soon */
    bool finishes_at_exit;

    bool stopping, joined;
    TimelineStatus status;
    char error[512];
    pthread_t thread;
    struct Worker *next;
} Worker;

TimelineStatus worker_start(Worker *worker);

bool worker_is_stopping(const Worker *worker);

/* Keeps the first failure and its message. Only the worker's thread calls it. True if `status` is
 * TIMELINE_OK. */
bool worker_note(Worker *worker, TimelineStatus status);

/* That failure, as the last error of any thread. */
TimelineStatus worker_report(const Worker *worker);

typedef enum WorkerEnd {
    WORKER_JOINED,
    WORKER_ABSENT,   /* it never started, or runs in the parent: what it changes may be torn */
    WORKER_IS_CALLER /* its own thread asked, and is now detached */
} WorkerEnd;

WorkerEnd worker_stop(Worker *worker);

#endif
