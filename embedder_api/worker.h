/* The thread behind a recording, a sink or a trigger: its start, its end and its first error.
 *
 * A worker that starts in a signal-safe section, as in a forked child, has no thread at first.
 * Threads that record then stand in for it, a step at a time. */
#ifndef TIMELINE_EMBEDDER_WORKER_H
#define TIMELINE_EMBEDDER_WORKER_H

#include "runtime/platform/thread.h"

/* The longest that a fork waits for a worker. */
enum {
    WORKER_PATIENCE_NS = 250 * 1000 * 1000
};

/* The first member of what it works for. Set the fields above the gap, and zero the rest. */
typedef struct Worker {
    void (*run)(struct Worker *self);
    void (*wake)(struct Worker *self); /* makes `run` look at worker_is_stopping soon */
    void (*step)(struct Worker *self); /* one turn of `run`, with no waiting; may be NULL */

    /* Gives the open descriptor that its thread must take, or NULL. It may be NULL itself. */
    const int *(*descriptor)(struct Worker *self);

    /* It writes files, and calls the host only through timeline_call_host_. So its thread owns
     * its descriptors, and a normal exit finishes it. */
    bool finishes_at_exit;

    bool stopping, joined;
    TimelineStatus status;
    char error[512];
    const char *setting; /* see worker_speak_for */
    TimelineThread_ *thread;
    struct Worker *next;
} Worker;

TimelineStatus worker_start(Worker *worker);

bool worker_is_stopping(const Worker *worker);

/* Keeps the first failure and its message. Only the worker's thread, or its stand-in, calls it.
 * True if `status` is TIMELINE_OK. */
bool worker_note(Worker *worker, TimelineStatus status);

/* That failure, as the last error of any thread. */
TimelineStatus worker_report(const Worker *worker);

/* Has a failure from now on printed on stderr, under a setting's name; NULL ends that. */
void worker_speak_for(Worker *worker, const char *setting);

typedef enum WorkerEnd {
    WORKER_JOINED,
    WORKER_ABSENT,   /* it never started, or runs in the parent: what it changes may be torn */
    WORKER_IS_CALLER /* its own thread asked, and is now detached */
} WorkerEnd;

WorkerEnd worker_stop(Worker *worker);

/* Takes a step for each worker that has no thread, in a signal-safe section. */
void workers_stand_in(void);

/* Gives those their threads. False if some are left without. */
bool workers_start_threads(void);

/* Keeps workers_finish from waiting for it. */
void worker_abandon(Worker *worker);

/* Ends the workers that finish at exit. Their handles stay valid. */
void workers_finish(void);

#endif
