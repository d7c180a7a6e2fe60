/* A request is an open span that has a traceparent. The tasks and threads that it starts get copies
 * of its context, by which their spans find it and take an arrow from it.
 *
 * Only requests_start can fail. */
#ifndef TIMELINE_PYTHON_REQUESTS_H
#define TIMELINE_PYTHON_REQUESTS_H

#include "values.h"

typedef struct Request Request;

bool requests_start(Binding *binding);

/* Tells tasks and threads apart. It is only compared. */
static inline const void *current_task(void) {
    const PyThreadState *state = PyThreadState_Get();
    return state->context ? (const void *)state->context : state;
}

/* Makes a request of a span that began in `task` and has just got these arguments, if they have a
 * traceparent and that task is running. Otherwise it returns NULL. */
Request *request_begin(Binding *binding, TimelineEvent span, const void *task, Keywords keywords);

/* Call it before the span ends, in any context. It takes the reference. */
void request_end(Request *request);

void requests_join(const Binding *binding, TimelineEvent span);

/* Begins a script's span, which joins the request that started its task, if that is open. */
static inline TimelineEvent requests_begin_span(const Binding *binding, PyObject *name,
                                                Keywords keywords) {
    TimelineEvent span =
        values_emit(binding->streams.script, TIMELINE_KIND_SPAN, timeline_uint(0), name, keywords);
    if (PEEK(binding->has_requests))
        requests_join(binding, span);
    return span;
}

#endif
