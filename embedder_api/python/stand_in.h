/* Puts a C function in the place of one that Python has no hook for. It adds no frame to
 * tracebacks, and has the name, the signature and the help of a built-in function that it replaces.
 */
#ifndef TIMELINE_PYTHON_STAND_IN_H
#define TIMELINE_PYTHON_STAND_IN_H

#include "binding.h"

/* A call to a stand-in. The binding may have been closed by now. */
typedef struct Call {
    Binding *binding;
    PyObject *original;
    PyObject *const *args;
    Py_ssize_t count;
    PyObject *names;
} Call;

typedef PyObject *(*StandInFn)(const Call *call);

static inline PyObject *call_original(const Call *call) {
    return PyObject_Vectorcall(call->original, call->args, (size_t)call->count, call->names);
}

/* `owner` is a module or a class, and `name` is a literal. If the owner has no such function,
 * nothing is done. `alias` is NULL, or a module that may have the function too. */
bool stand_in_install(Binding *binding, PyObject *owner, PyObject *alias, const char *name,
                      StandInFn run);

#endif
