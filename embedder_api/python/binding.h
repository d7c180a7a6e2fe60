/* What the binding keeps for one interpreter. Unless a comment says otherwise, the functions of
 * this folder need that interpreter's GIL, and those that return bool or NULL fail with an
 * exception.
 *
 * In the free-threaded build, a thread that is "holding the GIL" only has its state attached. So
 * what threads share is a Python dictionary, is atomic, or is behind a lock that is named here. */
#ifndef TIMELINE_PYTHON_BINDING_H
#define TIMELINE_PYTHON_BINDING_H

#include <Python.h>

#include "embedder_api/vm/fast.h"
#include "embedder_api/vm/isolate.h"

#include <pthread.h>
#include <timeline_python.h>

#if PY_VERSION_HEX < 0x030c0000
#error "The binding needs CPython 3.12 or later."
#elif PY_VERSION_HEX < 0x030d0000
#define PyThreadState_GetUnchecked _PyThreadState_UncheckedGet
#define Py_IsFinalizing _Py_IsFinalizing
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* Python's tables hold functions of every type under one. */
#define AS_SLOT(function) (__extension__(void *)(function))
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* For flags that order nothing else. */
#define PEEK(flag) __atomic_load_n(&(flag), __ATOMIC_RELAXED)
#define POKE(flag, value) __atomic_store_n(&(flag), value, __ATOMIC_RELAXED)

#define FINAL_TYPE                                                                                 \
    (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* It is an object, since spans and hooks may outlive the interpreter's isolate. Once it is closed,
 * its isolate is NULL and its streams are always off. */
typedef struct Binding {
    PyObject ob_base;
    PyInterpreterState *interpreter;
    TimelineIsolate *isolate;
    VmStreams streams;
    bool unasked; /* a script attached it, so no host hears of a failure */
    struct Binding *next_open;

    PyTypeObject *span_type, *sleeper_type;
    PyObject *decoration_tag; /* see decorator.h */
    PyObject *sleepers;       /* see generators.c */

    /* code.c. The names are interned, so that looking one up takes no lock of Python's. */
    struct {
        PyObject *name, *qualified_name, *file, *line;
    } code_attributes;

    /* monitoring.c */
    PyObject *monitoring; /* sys.monitoring */
    int tool;             /* 0 until it has one; that id is the debuggers' */
    bool traces_calls;    /* see binding_traces_calls */
    bool watches_some_code, has_decorated;
    uint32_t calls_period; /* changes each time that Calls goes off */

    /* threads.c */
    pthread_mutex_t threads_lock;
    struct Thread *threads;

    /* requests.c */
    PyTypeObject *request_type;
    PyObject *requests; /* a ContextVar */
    bool has_requests;  /* false until the first */

    /* greenlets.c */
    PyObject *greenlet_settrace; /* NULL until the script imports it */

    /* collector.c */
    PyObject *gc_callbacks, *gc_callback;
    TimelineEvent collection; /* in a critical section on the binding */

    /* switches.c */
    TimelineObserver observer;
    bool is_following, must_follow;
    unsigned followed;

    /* messenger.c, under its lock */
    struct Binding *next_to_visit;
    bool awaits_visit, refuses_visits;
} Binding;

/* After true, a thread may touch its open calls until it next waits for a lock of Python's, as for
 * a dictionary. To switch Calls off, another thread first stops the world, and then ends those
 * calls; and a thread that waits counts as stopped. Acquire: pairs with monitoring_trace_calls. */
static inline bool binding_traces_calls(const Binding *binding) {
    return __atomic_load_n(&binding->traces_calls, __ATOMIC_ACQUIRE);
}

/* Likewise, and Calls has not gone off since `period` was read. */
static inline bool binding_still_traces_calls(const Binding *binding, uint32_t period) {
    return binding_traces_calls(binding) && PEEK(binding->calls_period) == period;
}

/* The binding of this thread's interpreter, or NULL with no exception. */
Binding *binding_current(void);

/* Sets no exception, but the timeline's last error. */
Binding *binding_attach(const char *name, const TimelinePythonOptions *options);

/* Likewise. For a process that has one thread, and an isolate made before its settings were known.
 */
bool binding_renew_isolate(Binding *binding, const char *name,
                           const TimelinePythonOptions *options);

/* For an exit that leaves interpreters running. It needs no GIL. */
TimelineStatus binding_shut_down_all(void);

/* Says in the trace that this Python lacks something that the binding would use. */
void binding_note_missing(const Binding *binding, const char *name);

/* A function that gets the binding as its first parameter. */
PyObject *binding_function(Binding *binding, PyMethodDef *definition);

/* Frees an instance of one of this folder's types, once its fields are released. */
void object_free(PyObject *object);

/* An attribute of a module, which is imported if need be. */
PyObject *imported(const char *module, const char *name);

/* Releases the result of a call, and returns whether there was one. */
static inline bool succeeded(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

#endif
