/* Runs a C function around one that Python has no hook for. It adds no frame to tracebacks.
 * A function that is missing, or not of the kind expected, is left alone and noted in the trace. */
#ifndef TIMELINE_PYTHON_STAND_IN_H
#define TIMELINE_PYTHON_STAND_IN_H

#include "binding.h"

/* A call to a stand-in. Its interpreter may have no binding by now. */
typedef struct Call {
    vectorcallfunc run_original;
    PyObject *original;
    PyObject *const *args;
    Py_ssize_t count;
    PyObject *names;
} Call;

typedef PyObject *(*StandInFn)(const Call *call);

static inline PyObject *call_original(const Call *call) {
    return call->run_original(call->original, call->args, (size_t)call->count, call->names);
}

/* Make it static, and fill in the first two fields. It serves every interpreter. */
typedef struct StandIn {
    const char *name;
    StandInFn run;
    PyMethodDef definition;
    vectorcallfunc run_original;
} StandIn;

/* A built-in function stays the same object, so references that were taken before lead to the
 * stand-in too, and it compares, hashes and pickles as it did. It does not fail. */
void stand_in_for_builtin(const Binding *binding, StandIn *stand_in, const char *module);

/* Replaces a function written in Python. `owner` is a module, a class or NULL. It does not fail. */
void stand_in_for_function(const Binding *binding, StandIn *stand_in, PyObject *owner);

#endif
