/* timeline.span: a context manager, and a decorator. */
#ifndef TIMELINE_PYTHON_SPAN_H
#define TIMELINE_PYTHON_SPAN_H

#include "binding.h"

bool span_start(Binding *binding);

PyObject *span_new(Binding *binding, PyObject *const *args, Py_ssize_t count, PyObject *names);

#endif
