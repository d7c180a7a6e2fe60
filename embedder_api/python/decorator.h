/* A decorated function is a copy whose code sys.monitoring watches, with no wrapper around it. So a
 * coroutine function stays one, and tracebacks and signatures stay as they are. The span's name and
 * arguments are one more constant of that code, and so live as long as it does. */
#ifndef TIMELINE_PYTHON_DECORATOR_H
#define TIMELINE_PYTHON_DECORATOR_H

#include "values.h"

enum {
    DECORATION_TAG,
    DECORATION_NAME,
    DECORATION_KEYS,
    DECORATION_VALUES,
    DECORATION_SIZE
};

PyObject *decorator_apply(Binding *binding, PyObject *callable, PyObject *name, Keywords keywords);

/* That constant, or NULL. */
static inline PyObject *decoration_of(const Binding *binding, const PyCodeObject *code) {
    if (!PEEK(binding->has_decorated) || PyTuple_GET_SIZE(code->co_consts) == 0)
        return NULL;
    PyObject *last = PyTuple_GET_ITEM(code->co_consts, PyTuple_GET_SIZE(code->co_consts) - 1);
    bool is_decoration = PyTuple_CheckExact(last) && PyTuple_GET_SIZE(last) == DECORATION_SIZE &&
                         PyTuple_GET_ITEM(last, DECORATION_TAG) == binding->decoration_tag;
    return is_decoration ? last : NULL;
}

TimelineEvent decoration_begin_span(const Binding *binding, PyObject *decoration);

#endif
