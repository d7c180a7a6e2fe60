#include "collector.h"

/* Without a GIL, another thread's collection reads the list of callbacks with no lock. */
#ifdef Py_GIL_DISABLED
#define MAY_REMOVE_CALLBACK false
#else
#define MAY_REMOVE_CALLBACK true
#endif

/* The collector puts these in its dictionary, in this order. */
enum {
    GENERATION,
    COLLECTED,
    UNCOLLECTABLE,
    FIGURES
};

static void read_figures(PyObject *info, long figures[FIGURES]) {
    static const char *const names[FIGURES] = {"generation", "collected", "uncollectable"};
    PyObject *name, *value;
    /* Looking a name up would make a string, which costs more than the whole span. */
    for (Py_ssize_t at = 0, i = 0; i < FIGURES && PyDict_Next(info, &at, &name, &value);)
        if (PyUnicode_Check(name) && PyLong_Check(value) &&
            PyUnicode_CompareWithASCIIString(name, names[i]) == 0)
            figures[i++] = PyLong_AsLong(value);
}

static TimelineEvent begin_collection(TimelineStream *gc, long generation) {
    if (generation == 0)
        return TIMELINE_BEGIN(gc, "Young collection");
    if (generation == 1)
        return TIMELINE_BEGIN(gc, "Middle collection");
    return TIMELINE_BEGIN(gc, "Full collection");
}

static void end_collection(Binding *binding) {
    timeline_end_alone(binding->collection);
    binding->collection = (TimelineEvent){0};
}

/* An interpreter runs one collection at a time, in the free-threaded build too. */
static PyObject *on_collection(Binding *binding, PyObject *const *args, Py_ssize_t count) {
    /* Without a GIL, Python passes no dictionary to a callback that was added just now. */
    if (count == 2 && !args[1])
        Py_RETURN_NONE;
    if (count != 2 || !PyUnicode_Check(args[0]) || !PyDict_Check(args[1]))
        return PyErr_Format(PyExc_TypeError, "a collector's callback takes a phase and a dict");
    long figures[FIGURES] = {0};
    read_figures(args[1], figures);
    bool starts = PyUnicode_CompareWithASCIIString(args[0], "start") == 0;
    if (starts)
        timeline_safe_point();
    Py_BEGIN_CRITICAL_SECTION(binding);
    if (starts) {
        end_collection(binding);
        binding->collection = begin_collection(binding->streams.gc, figures[GENERATION]);
    } else {
        TIMELINE_ARG(binding->collection, "collected", figures[COLLECTED]);
        if (figures[UNCOLLECTABLE] != 0)
            TIMELINE_ARG(binding->collection, "uncollectable", figures[UNCOLLECTABLE]);
        end_collection(binding);
    }
    Py_END_CRITICAL_SECTION();
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

bool collector_start(Binding *binding) {
    static PyMethodDef callback = {"record_collection", AS_METHOD(on_collection), METH_FASTCALL,
                                   NULL};
    binding->gc_callbacks = imported("gc", "callbacks");
    binding->gc_callback = binding->gc_callbacks ? binding_function(binding, &callback) : NULL;
    return binding->gc_callback != NULL;
}

void collector_follow(Binding *binding, bool on) {
    bool is_listed = PySequence_Contains(binding->gc_callbacks, binding->gc_callback) == 1;
    if (on ? !is_listed : is_listed && MAY_REMOVE_CALLBACK)
        (void)succeeded(PyObject_CallMethod(binding->gc_callbacks, on ? "append" : "remove", "O",
                                            binding->gc_callback));
    PyErr_Clear();
    if (on)
        return;
    Py_BEGIN_CRITICAL_SECTION(binding);
    end_collection(binding); /* a finalizer, or another thread, may switch during one */
    Py_END_CRITICAL_SECTION();
}

void collector_stop(Binding *binding) {
    Py_CLEAR(binding->gc_callback);
    Py_CLEAR(binding->gc_callbacks);
}
