/* Generators, coroutines and async generators, which are all called generators here. The spans that
 * one has open go to sleep as it yields, and wake as it resumes. An await that waits is a yield of
 * each coroutine of its task, so this is all that asyncio or any other event loop needs.
 *
 * Only generators_start can fail. */
#ifndef TIMELINE_PYTHON_GENERATORS_H
#define TIMELINE_PYTHON_GENERATORS_H

#include "threads.h"

typedef enum Entrance {
    ENTERED_BY_START,
    ENTERED_BY_RESUME,
    ENTERED_BY_THROW
} Entrance;

static inline bool code_is_generator(const PyCodeObject *code) {
    return code->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
}

bool generators_start(Binding *binding);
void generators_stop(Binding *binding);

/* Call it before a script's span begins, which then belongs to the innermost running generator. */
void generators_own_next_span(Binding *binding);

/* For the hooks. */
void generators_enter(Thread *thread, PyCodeObject *code, Entrance entrance);
void generators_yield(Thread *thread, PyCodeObject *code, PyObject *value);
void generators_end(Thread *thread, PyCodeObject *code, bool unwound);

void generators_end_sleeping_calls(Binding *binding);
void generators_free_turns(Stacks *stacks);

#endif
