/* Locks that recording needs, and the thread-local state that keeps a signal handler from waiting
 * on its own thread: while a thread holds a Lock or is recording, its events are counted drops.
 *
 * Outermost first: a span's, a writer's, a queue's, an isolate's, sampling's, the names', the
 * labels', storage's. No host code runs under one. What recording does not need is guarded by a
 * plain Mutex.
 */
#ifndef TIMELINE_RUNTIME_RECORDER_STORAGE_LOCK_H
#define TIMELINE_RUNTIME_RECORDER_STORAGE_LOCK_H

#include "runtime/platform/mutex.h"
#include "runtime/platform/thread.h"

typedef struct Writer Writer;

/* A coroutine's stay on a thread. */
typedef struct Turn {
    uint64_t coroutine;  /* an id; 0 for the thread's own code */
    uint64_t resumed_at; /* spans that started by then are its scheduler's */
} Turn;

typedef struct ThreadState {
    Writer *ready;        /* the writer, unless it is in use or the thread is held */
    Writer *writer;       /* NULL until the thread first records */
    Writer *parked;       /* what `ready` goes back to when the last hold ends */
    Turn turn;            /* of the innermost coroutine that runs here */
    uint64_t fiber_since; /* spans that started later belong to the fiber that runs here */
    uint32_t holds;
    bool has_forked;    /* its writer is not ready until it has started the child's crash file */
    bool blocks_queues; /* queues are not emptied without it, so it must not wait for room in one */
} ThreadState;

extern _Thread_local ThreadState this_thread THREAD_STATE_MODEL;

/* Between these, which nest, this thread cannot start recording. */
void hold_begin(void);
void hold_end(void);

typedef struct Lock {
    Mutex mutex;
} Lock;

void lock_acquire(Lock *lock);
void lock_release(Lock *lock);

#endif
