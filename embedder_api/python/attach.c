/* A binding's life. The interpreter's own dictionary holds it in a capsule, so the last step of
 * that interpreter's end closes it, after the script's finalizers have run. */
#include "code.h"
#include "collector.h"
#include "generators.h"
#include "heap.h"
#include "loading.h"
#include "messenger.h"
#include "module.h"
#include "process.h"
#include "requests.h"
#include "samples.h"
#include "span.h"
#include "switches.h"

#include "embedder_api/vm/isolate.h"

static const char capsule_name[] = "timeline.binding";

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static Binding *open_bindings;

static void lock_open_bindings(void) {
    pthread_mutex_lock(&open_lock);
}

static void unlock_open_bindings(void) {
    pthread_mutex_unlock(&open_lock);
}

__attribute__((constructor)) static void keep_lock_across_forks(void) {
    pthread_atfork(lock_open_bindings, unlock_open_bindings, unlock_open_bindings);
}

/* Returns whether it was there. Whoever takes it out records its isolate's life. */
static bool take_from_open_bindings(const Binding *binding) {
    lock_open_bindings();
    Binding **link = &open_bindings;
    while (*link && *link != binding)
        link = &(*link)->next_open;
    bool found = *link != NULL;
    if (found)
        *link = binding->next_open;
    unlock_open_bindings();
    return found;
}

TimelineStatus binding_shut_down_all(void) {
    for (TimelineStatus status = TIMELINE_OK;;) {
        lock_open_bindings();
        const Binding *binding = open_bindings;
        TimelineIsolate *isolate = binding ? timeline_isolate_retain(binding->isolate) : NULL;
        open_bindings = binding ? binding->next_open : NULL;
        unlock_open_bindings();
        if (!isolate)
            return status;
        vm_record_life(isolate);
        TimelineStatus latest = timeline_isolate_shutdown(isolate);
        status = latest != TIMELINE_OK ? latest : status;
        timeline_isolate_release(isolate);
    }
}

void binding_note_missing(const Binding *binding, const char *name) {
    TIMELINE_INSTANT(timeline_builtin_stream(binding->isolate, TIMELINE_STREAM_ISOLATE),
                     "Missing hook", "name", name);
}

void object_free(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    type->tp_free(object);
    Py_DECREF(type);
}

PyObject *imported(const char *module, const char *name) {
    PyObject *found = PyImport_ImportModule(module);
    PyObject *attribute = found ? PyObject_GetAttrString(found, name) : NULL;
    Py_XDECREF(found);
    return attribute;
}

PyObject *binding_function(Binding *binding, PyMethodDef *definition) {
    return PyCFunction_New(definition, (PyObject *)binding);
}

static void use_isolate(Binding *binding, TimelineIsolate *isolate) {
    binding->isolate = isolate;
    binding->streams = vm_streams_of(isolate);
}

static void close_binding(PyObject *capsule) {
    Binding *binding = PyCapsule_GetPointer(capsule, capsule_name);
    TimelineIsolate *isolate = binding->isolate;
    POKE(binding->traces_calls, false);
    switches_stop(binding);
    messenger_refuse_visits(binding);
    samples_stop(binding);
    heap_follow(binding, false, false);
    collector_stop(binding);
    generators_stop(binding);
    bool is_running = take_from_open_bindings(binding);
    use_isolate(binding, NULL);
    if (is_running)
        vm_end_isolate(isolate, binding->unasked);
    else
        timeline_isolate_release(isolate);
    Py_DECREF(binding);
}

static void free_binding(PyObject *object) {
    Binding *binding = (Binding *)object;
    Py_XDECREF(binding->span_type);
    Py_XDECREF(binding->sleeper_type);
    Py_XDECREF(binding->decoration_tag);
    Py_XDECREF(binding->sleepers);
    code_stop(binding);
    Py_XDECREF(binding->request_type);
    Py_XDECREF(binding->requests);
    Py_XDECREF(binding->monitoring);
    Py_XDECREF(binding->greenlet_settrace);
    pthread_mutex_destroy(&binding->threads_lock);
    object_free(object);
}

static Binding *new_binding(void) {
    static PyType_Slot slots[] = {{Py_tp_dealloc, AS_SLOT(free_binding)}, {0, NULL}};
    static PyType_Spec spec = {"timeline.Binding", sizeof(Binding), 0, FINAL_TYPE, slots};
    PyObject *type = PyType_FromSpec(&spec);
    Binding *binding = type ? (Binding *)PyType_GenericAlloc((PyTypeObject *)type, 0) : NULL;
    Py_XDECREF(type);
    if (binding) {
        binding->interpreter = PyInterpreterState_Get();
        pthread_mutex_init(&binding->threads_lock, NULL);
    }
    return binding;
}

static PyObject *interpreter_dictionary(void) {
    return PyInterpreterState_GetDict(PyInterpreterState_Get());
}

Binding *binding_current(void) {
    PyObject *dictionary = PyThreadState_GetUnchecked() ? interpreter_dictionary() : NULL;
    PyObject *capsule = dictionary ? PyDict_GetItemString(dictionary, capsule_name) : NULL;
    return capsule ? PyCapsule_GetPointer(capsule, capsule_name) : NULL;
}

static bool install(Binding *binding, PyObject *capsule) {
    PyObject *dictionary = interpreter_dictionary();
    binding->monitoring = Py_XNewRef(PySys_GetObject("monitoring"));
    return dictionary && binding->monitoring && code_start(binding) && span_start(binding) &&
           generators_start(binding) && requests_start(binding) && collector_start(binding) &&
           process_start(binding) && loading_start(binding) &&
           PyDict_SetItemString(dictionary, capsule_name, capsule) == 0;
}

static void fail_with_exception(void) {
    PyObject *exception = PyErr_GetRaisedException();
    timeline_fail(TIMELINE_ERROR_ARGUMENT, "the interpreter does not take the timeline's hooks: %s",
                  exception ? Py_TYPE(exception)->tp_name : "sys.monitoring is missing");
    Py_XDECREF(exception);
}

static TimelineIsolate *create_isolate(const char *name, const TimelinePythonOptions *options) {
    TimelineIsolate *isolate =
        vm_declare_streams() == TIMELINE_OK
            ? vm_create_isolate(name, &options->isolate, options->calls_capacity,
                                options->calls_threshold)
            : NULL;
    TIMELINE_INSTANT(timeline_builtin_stream(isolate, TIMELINE_STREAM_ISOLATE), "Start", "version",
                     Py_GetVersion());
    return isolate;
}

Binding *binding_attach(const char *name, const TimelinePythonOptions *options) {
    if (!PyThreadState_GetUnchecked() || binding_current()) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "%s",
                      binding_current() ? "the interpreter is already attached"
                                        : "attaching needs a running interpreter, and its GIL");
        return NULL;
    }
    TimelineIsolate *isolate = create_isolate(name, options);
    if (!isolate)
        return NULL;
    Binding *binding = new_binding();
    PyObject *capsule = binding ? PyCapsule_New(binding, capsule_name, close_binding) : NULL;
    if (!capsule) {
        fail_with_exception();
        Py_XDECREF(binding);
        timeline_isolate_release(isolate);
        return NULL;
    }
    use_isolate(binding, isolate);
    if (!install(binding, capsule)) {
        fail_with_exception();
        Py_DECREF(capsule);
        return NULL;
    }
    Py_DECREF(capsule);
    lock_open_bindings();
    binding->next_open = open_bindings;
    open_bindings = binding;
    unlock_open_bindings();
    samples_start(binding);
    switches_start(binding);
    return binding;
}

bool binding_renew_isolate(Binding *binding, const char *name,
                           const TimelinePythonOptions *options) {
    TimelineIsolate *old = binding->isolate, *isolate = create_isolate(name, options);
    if (!isolate)
        return false;
    use_isolate(binding, NULL);
    switches_follow(binding); /* nothing refers to the old one after this */
    use_isolate(binding, isolate);
    samples_start(binding);
    switches_follow(binding);
    timeline_isolate_release(old);
    return true;
}

TimelineStatus timeline_python_declare_streams(void) {
    return vm_declare_streams();
}

TimelineIsolate *timeline_python_attach(const char *name, const TimelinePythonOptions *options) {
    static const TimelinePythonOptions defaults;
    Binding *binding = binding_attach(name, options ? options : &defaults);
    if (!binding)
        return NULL;
    /* An installed package would bring a second copy of this binding, so the import stops here. */
    PyObject *module = PyModule_New("timeline");
    if (!module || !module_fill(binding, PyModule_GetDict(module)) ||
        PyDict_SetItemString(PyImport_GetModuleDict(), "timeline", module) != 0) {
        fail_with_exception();
        binding = NULL;
    }
    Py_XDECREF(module);
    return binding ? binding->isolate : NULL;
}

TimelineIsolate *timeline_python_isolate(void) {
    const Binding *binding = binding_current();
    return binding ? binding->isolate : NULL;
}
