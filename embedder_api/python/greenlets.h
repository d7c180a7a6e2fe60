/* Greenlets, as gevent and eventlet use them. Each is a fiber with spans and calls of its own.
 * Nothing here fails. */
#ifndef TIMELINE_PYTHON_GREENLETS_H
#define TIMELINE_PYTHON_GREENLETS_H

#include "threads.h"

void greenlets_note_import(Binding *binding, PyObject *module);

void greenlets_set_hook(Thread *thread);

static inline bool greenlets_are_imported(const Binding *binding) {
    return PEEK(binding->greenlet_settrace) != NULL;
}

/* Call it before a span or a call begins. So a thread that records neither gets no hook. */
static inline void greenlets_watch(Thread *thread) {
    if (greenlets_are_imported(thread->binding) && !thread->greenlets)
        greenlets_set_hook(thread);
}

#endif
