/* The module _timeline: what the package's Python files need of the binding. */
#include "launcher.h"

#include "embedder_api/python/module.h"
#include "embedder_api/python/process.h"
#include "embedder_api/python/values.h"
#include "embedder_api/vm/isolate.h"
#include "embedder_api/vm/launcher/launch.h"

static void finish_recording(void) {
    vm_report(timeline_configure_finish());
}

static bool is_python_program(void) {
    PyObject *words = PySys_GetObject("orig_argv");
    return words && PyList_Check(words) && PyList_GET_SIZE(words) > 0;
}

/* The script's file, or else which interpreter this is. */
static PyObject *isolate_name(void) {
    int64_t id = PyInterpreterState_GetID(PyInterpreterState_Get());
    PyObject *argv = PySys_GetObject("argv");
    PyObject *script = argv && PyList_Check(argv) && PyList_GET_SIZE(argv) > 0
                           ? PyList_GET_ITEM(argv, 0)
                           : Py_None;
    if (id != 0)
        return PyUnicode_FromFormat("interpreter %lld", (long long)id);
    return PyUnicode_Check(script) && PyUnicode_GET_LENGTH(script) > 0
               ? Py_NewRef(script)
               : PyUnicode_FromString("python");
}

/* For an interpreter whose host knows nothing of the timeline. A bad setting is only reported,
 * since a library that marks up its own code must not stop a program from starting. */
static Binding *attach_unasked(void) {
    TimelinePythonOptions options = {0};
    if (!launcher_has_configured(&options)) {
        vm_report(vm_configure_unasked(binding_shut_down_all));
        /* After a KeyboardInterrupt, Python ends itself by the signal, and no exit handler runs. */
        if (is_python_program() && PyInterpreterState_Get() == PyInterpreterState_Main())
            Py_AtExit(finish_recording);
    }
    PyObject *name = isolate_name(), *kept = NULL;
    Binding *binding = name ? binding_attach(values_text(name, &kept), &options) : NULL;
    if (binding)
        binding->unasked = true;
    else if (name)
        PyErr_Format(PyExc_ImportError, "timeline: %s", timeline_last_error());
    Py_XDECREF(kept);
    Py_XDECREF(name);
    return binding;
}

static PyObject *fill(PyObject *module, PyObject *dictionary) {
    (void)module;
    if (!PyDict_Check(dictionary))
        return PyErr_Format(PyExc_TypeError, "fill() takes a module's dictionary");
    launch_expect_no_trace(); /* the script may write its own */
    Binding *binding = binding_current();
    if (!binding)
        binding = attach_unasked();
    return binding && module_fill(binding, dictionary) ? Py_NewRef(Py_None) : NULL;
}

static char *first_directory; /* what the paths of settings are relative to; may be NULL */

static PyObject *invite_worker(const Binding *binding) {
    char streams[VM_STREAM_LIST_SIZE];
    PyObject *invitation = imported("_timeline.workers", "Invitation");
    if (invitation)
        Py_SETREF(invitation,
                  PyObject_CallFunction(invitation, "yNs", first_directory, launcher_options(),
                                        vm_list_streams(binding->isolate, streams)));
    return invitation;
}

__attribute__((constructor)) static void prepare_process(void) {
    first_directory = getcwd(NULL, 0);
    process_hooks = (ProcessHooks){invite_worker, launcher_end_script, launcher_finish};
}

static PyMethodDef functions[] = {{"fill", fill, METH_O, NULL},
                                  {"parse", launcher_parse, METH_O, NULL},
                                  {"start", launcher_start, METH_O, NULL},
                                  {"run", launcher_run, METH_VARARGS, NULL},
                                  {"join", launcher_join, METH_VARARGS, NULL},
                                  {NULL, NULL, 0, NULL}};

static PyModuleDef_Slot slots[] = {
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#ifdef Py_mod_gil
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL}};

PyMODINIT_FUNC PyInit__timeline(void);

PyMODINIT_FUNC PyInit__timeline(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_timeline",
                                     .m_methods = functions, .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
