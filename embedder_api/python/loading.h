/* Imports and compiles. */
#ifndef TIMELINE_PYTHON_LOADING_H
#define TIMELINE_PYTHON_LOADING_H

#include "binding.h"

bool loading_start(const Binding *binding);

/* For a call that compiles source and then runs it. The first begins a span, which ends when the
 * code is made. The second ends it if that has not happened. `bytes` is negative if unknown. */
void loading_expect_compile(const Binding *binding, PyObject *file, Py_ssize_t bytes);
void loading_give_up_compile(PyObject *exception);

#endif
