/* An audit hook would tell only where these start, could never be removed, and would slow every
 * id() and sys._getframe() of the process. So they are timed by stand-ins. */
#include "loading.h"

#include "code.h"
#include "process.h"
#include "stand_in.h"
#include "values.h"

static _Thread_local TimelineEvent awaited_compile;

/* `file` may be NULL, or any object. */
static TimelineEvent begin_compile(const Binding *binding, PyObject *file, Py_ssize_t bytes) {
    PyObject *kept = NULL;
    TimelineEvent event =
        TIMELINE_BEGIN(binding->streams.compiler, "Compile", "file",
                       file ? values_read(file, &kept) : timeline_string("<string>"));
    if (bytes >= 0)
        TIMELINE_ARG(event, "length", bytes);
    Py_XDECREF(kept);
    return event;
}

void loading_expect_compile(const Binding *binding, PyObject *file, Py_ssize_t bytes) {
    awaited_compile = begin_compile(binding, file, bytes);
}

void loading_give_up_compile(PyObject *exception) {
    values_end_span(awaited_compile, exception);
    awaited_compile = (TimelineEvent){0};
}

/* The code of a module or an expression is made last, after that of the functions in it. */
static int on_code_event(PyCodeEvent event, PyCodeObject *code) {
    if (event == PY_CODE_EVENT_DESTROY)
        code_note_death(code);
    bool is_awaited = event == PY_CODE_EVENT_CREATE && !timeline_event_is_empty(awaited_compile);
    const Binding *binding = is_awaited ? binding_current() : NULL;
    if (binding && code_is_named(binding, code, "<module>"))
        loading_give_up_compile(NULL);
    return 0;
}

/* Of the first argument; negative unless it is text. */
static Py_ssize_t source_length(const Call *call) {
    PyObject *source = call->count > 0 ? call->args[0] : Py_None;
    return PyUnicode_Check(source) ? PyUnicode_GET_LENGTH(source)
           : PyBytes_Check(source) ? PyBytes_GET_SIZE(source)
                                   : -1;
}

/* The compiler may itself import and compile, as for a codec or a warning. */
static PyObject *call_in_span(const Call *call, TimelineEvent event) {
    TimelineEvent outer = awaited_compile;
    awaited_compile = (TimelineEvent){0};
    PyObject *result = call_original(call);
    values_end_span_of_call(event, result);
    awaited_compile = outer;
    return result;
}

static PyObject *file_to_compile(const Call *call) {
    for (Py_ssize_t i = 0; call->names && i < PyTuple_GET_SIZE(call->names); i++)
        if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(call->names, i), "filename") == 0)
            return call->args[call->count + i];
    return call->count > 1 ? call->args[1] : NULL;
}

static PyObject *compile(const Call *call) {
    const Binding *binding = binding_current();
    if (!binding)
        return call_original(call);
    return call_in_span(call, begin_compile(binding, file_to_compile(call), source_length(call)));
}

/* For exec and eval. */
static PyObject *compile_and_run(const Call *call) {
    const Binding *binding = source_length(call) >= 0 ? binding_current() : NULL;
    if (!binding || !is_on(binding->streams.compiler))
        return call_original(call);
    TimelineEvent outer = awaited_compile;
    loading_expect_compile(binding, NULL, source_length(call));
    PyObject *result = call_original(call);
    loading_give_up_compile(result ? NULL : PyErr_Occurred());
    awaited_compile = outer;
    return result;
}

/* importlib.import_module comes here even for a module that is loaded. */
static PyObject *find_and_load(const Call *call) {
    PyObject *name = call->count > 0 ? call->args[0] : Py_None;
    PyObject *modules = PySys_GetObject("modules");
    if (!PyUnicode_CheckExact(name) || !modules || !PyDict_Check(modules) ||
        PyDict_GetItem(modules, name))
        return call_original(call);
    Binding *binding = binding_current();
    if (!binding)
        return call_original(call);
    PyObject *title = is_on(binding->streams.api) ? PyUnicode_FromFormat("import %U", name) : NULL;
    TimelineEvent event = {0};
    if (title)
        event = values_emit(binding->streams.api, TIMELINE_KIND_SPAN, timeline_uint(0), title,
                            (Keywords){0});
    else
        PyErr_Clear();
    Py_XDECREF(title);
    PyObject *module = call_in_span(call, event);
    if (module)
        process_note_import(binding, name, module);
    return module;
}

bool loading_start(const Binding *binding) {
    static StandIn builtins[] = {{.name = "compile", .run = compile},
                                 {.name = "exec", .run = compile_and_run},
                                 {.name = "eval", .run = compile_and_run}};
    static StandIn import = {.name = "_find_and_load", .run = find_and_load};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(builtins); i++)
        stand_in_for_builtin(binding, &builtins[i], "builtins");
    stand_in_for_function(binding, &import,
                          PyDict_GetItemString(PyImport_GetModuleDict(), "_frozen_importlib"));
    return PyCode_AddWatcher(on_code_event) >= 0;
}
