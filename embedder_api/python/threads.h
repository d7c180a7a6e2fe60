/* What the binding keeps for each thread of an interpreter. Only that thread touches it, but for
 * threads_end_calls. */
#ifndef TIMELINE_PYTHON_THREADS_H
#define TIMELINE_PYTHON_THREADS_H

#include "code.h"

#include "embedder_api/vm/call_stack.h"
#include "embedder_api/vm/function_labels.h"

/* What is open in a thread, or in one of its greenlets. */
typedef struct Stacks {
    CallStack calls, decorated; /* each call is known by its code object */

    /* generators.c */
    struct Turn *turns;
    size_t turn_count, turn_room;
    uint32_t calls_period;
} Stacks;

void stacks_free(Stacks *stacks);

typedef struct Thread {
    Binding *binding;
    Stacks stacks;
    FunctionLabels labels;
    PyObject *greenlets; /* see greenlets.c; NULL until it has their hook */
    struct Thread *next, **link;
} Thread;

typedef struct ThreadCache {
    const Binding *binding;
    Thread *thread;
    uint64_t threads_ended;
} ThreadCache;

extern FAST_THREAD_LOCAL ThreadCache thread_cache;

/* A thread's state may be cleared by another thread, so each end empties every cache. */
extern uint64_t threads_ended;

Thread *thread_find(Binding *binding);

static inline bool thread_is_cached(const Binding *binding) {
    return thread_cache.binding == binding && thread_cache.threads_ended == PEEK(threads_ended);
}

/* NULL, with no exception, if memory is short. */
static inline Thread *thread_current(Binding *binding) {
    return thread_is_cached(binding) ? thread_cache.thread : thread_find(binding);
}

/* Ends every thread's open calls. No hook may be touching them any more. */
void threads_end_calls(Binding *binding);

/* As code_label, from a cache. */
TimelineLabel thread_label(Thread *thread, PyCodeObject *code);

/* It does nothing if Calls has gone off since `period` was read. */
void thread_begin_call(Thread *thread, PyCodeObject *code, uint32_t period);

void thread_end_call(Thread *thread, const PyCodeObject *code, bool unwound);

#endif
