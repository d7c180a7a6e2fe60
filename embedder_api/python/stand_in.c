/* A built-in function prints and pickles as a plain function only if its `self` is a module. So
 * each stand-in has a module of its own, which holds what it needs. */
#include "stand_in.h"

typedef struct StandIn {
    PyMethodDef definition;
    StandInFn run;
    Binding *binding;
    PyObject *original;
    char any_signature[64]; /* the help of one that replaces a function written in Python */
} StandIn;

static PyObject *dispatch(PyObject *holder, PyObject *const *args, Py_ssize_t count,
                          PyObject *names) {
    const StandIn *stand_in = PyModule_GetState(holder);
    return stand_in->run(&(Call){stand_in->binding, stand_in->original, args, count, names});
}

static int visit_original(PyObject *holder, visitproc visit, void *arg) {
    Py_VISIT(((StandIn *)PyModule_GetState(holder))->original);
    return 0;
}

static void free_holder(void *holder) {
    StandIn *stand_in = PyModule_GetState(holder);
    Py_XDECREF(stand_in->original);
    Py_XDECREF(stand_in->binding);
}

static PyObject *new_stand_in(Binding *binding, PyObject *original, const char *name,
                              StandInFn run) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "timeline.stand_in",
                                     .m_size = sizeof(StandIn), .m_traverse = visit_original,
                                     .m_free = free_holder};
    PyObject *module_name = PyObject_GetAttrString(original, "__module__");
    PyObject *holder = module_name ? PyModule_Create(&definition) : NULL;
    PyObject *function = NULL;
    if (holder && PyObject_SetAttrString(holder, "__name__", module_name) == 0) {
        StandIn *stand_in = PyModule_GetState(holder);
        const char *help = PyCFunction_Check(original)
                               ? ((PyCFunctionObject *)original)->m_ml->ml_doc
                               : stand_in->any_signature;
        *stand_in = (StandIn){
            .definition = {name, AS_METHOD(dispatch), METH_FASTCALL | METH_KEYWORDS, help},
            .run = run,
            .binding = (Binding *)Py_NewRef(binding),
            .original = Py_NewRef(original)};
        (void)snprintf(stand_in->any_signature, sizeof stand_in->any_signature,
                       "%s(*args, **kwargs)\n--\n\n", name);
        function = PyCFunction_NewEx(&stand_in->definition, holder, module_name);
    }
    Py_XDECREF(holder);
    Py_XDECREF(module_name);
    return function;
}

bool stand_in_install(Binding *binding, PyObject *owner, PyObject *alias, const char *name,
                      StandInFn run) {
    PyObject *original = owner ? PyObject_GetAttrString(owner, name) : NULL;
    if (!original || !(PyCFunction_Check(original) || PyFunction_Check(original))) {
        Py_XDECREF(original);
        PyErr_Clear();
        return true;
    }
    PyObject *stand_in = new_stand_in(binding, original, name, run);
    if (stand_in && PyType_Check(owner))
        Py_SETREF(stand_in, PyInstanceMethod_New(stand_in));
    bool installed = stand_in && PyObject_SetAttrString(owner, name, stand_in) == 0;
    if (installed && alias && PyModule_Check(alias) &&
        PyDict_GetItemString(PyModule_GetDict(alias), name) == original)
        installed = PyObject_SetAttrString(alias, name, stand_in) == 0;
    Py_XDECREF(stand_in);
    Py_DECREF(original);
    return installed;
}
