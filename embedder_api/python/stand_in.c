#include "stand_in.h"

static StandIn *stand_in_of(PyObject *function) {
    /* Pairs with the store in redirect. */
    char *definition =
        (char *)__atomic_load_n(&((PyCFunctionObject *)function)->m_ml, __ATOMIC_ACQUIRE);
    return (StandIn *)(definition - offsetof(StandIn, definition));
}

static PyObject *call_builtin(PyObject *function, PyObject *const *args, size_t count,
                              PyObject *names) {
    const StandIn *stand_in = stand_in_of(function);
    return stand_in->run(
        &(Call){stand_in->run_original, function, args, PyVectorcall_NARGS(count), names});
}

static PyObject *call_function(PyObject *function, PyObject *const *args, size_t count,
                               PyObject *names) {
    return stand_in_of(function)->run(&(Call){PyObject_Vectorcall, PyCFunction_GET_SELF(function),
                                              args, PyVectorcall_NARGS(count), names});
}

/* Interpreters with a GIL each may come here at once. The first one defines it. */
static void define_once(StandIn *stand_in, PyMethodDef definition, vectorcallfunc run_original) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!stand_in->definition.ml_name) {
        stand_in->definition = definition;
        /* The flag means nothing for a function. But with any flag that it does not expect, the
         * interpreter calls through `vectorcall`, and not straight to `ml_meth`. */
        stand_in->definition.ml_flags |= METH_COEXIST;
        stand_in->run_original = run_original;
    }
    pthread_mutex_unlock(&lock);
}

/* Without a GIL, another thread may be calling it. Both stores pair with stand_in_of. */
static void redirect(PyCFunctionObject *function, StandIn *stand_in, vectorcallfunc call) {
    __atomic_store_n(&function->m_ml, &stand_in->definition, __ATOMIC_RELEASE);
    __atomic_store_n(&function->vectorcall, call, __ATOMIC_RELEASE);
}

/* Another interpreter or thread may have put it in place. */
static bool leads_to(PyObject *function, const StandIn *stand_in) {
    return function && PyCFunction_CheckExact(function) && stand_in_of(function) == stand_in;
}

void stand_in_for_builtin(const Binding *binding, StandIn *stand_in, const char *module) {
    PyObject *found = imported(module, stand_in->name);
    PyCFunctionObject *function =
        found && PyCFunction_CheckExact(found) ? (PyCFunctionObject *)found : NULL;
    if (function && function->vectorcall && !(function->m_ml->ml_flags & METH_COEXIST)) {
        define_once(stand_in, *function->m_ml, function->vectorcall);
        if (stand_in->definition.ml_meth == function->m_ml->ml_meth)
            redirect(function, stand_in, call_builtin);
    }
    if (!leads_to(found, stand_in))
        binding_note_missing(binding, stand_in->name);
    Py_XDECREF(found);
    PyErr_Clear();
}

/* For C code that calls past `vectorcall`, as Cython's may. */
static PyObject *pass_on(PyObject *original, PyObject *const *args, Py_ssize_t count,
                         PyObject *names) {
    return PyObject_Vectorcall(original, args, (size_t)count, names);
}

void stand_in_for_function(const Binding *binding, StandIn *stand_in, PyObject *owner) {
    define_once(
        stand_in,
        (PyMethodDef){stand_in->name, AS_METHOD(pass_on), METH_FASTCALL | METH_KEYWORDS, NULL},
        NULL);
    PyObject *original = owner ? PyObject_GetAttrString(owner, stand_in->name) : NULL;
    PyObject *function = original && PyFunction_Check(original)
                             ? PyCFunction_New(&stand_in->definition, original)
                             : NULL;
    if (function)
        redirect((PyCFunctionObject *)function, stand_in, call_function);
    if (function && PyType_Check(owner))
        Py_SETREF(function, PyInstanceMethod_New(function));
    if (function ? PyObject_SetAttrString(owner, stand_in->name, function) != 0
                 : !leads_to(original, stand_in))
        binding_note_missing(binding, stand_in->name);
    Py_XDECREF(function);
    Py_XDECREF(original);
    PyErr_Clear();
}
