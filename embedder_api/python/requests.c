/* The variable holds a tuple of requests, innermost first. It is never reset, because a span may
 * end in another context, or out of order, and the copies are out of reach. An end marks the
 * request. */
#include "requests.h"

enum {
    MOST_NESTED = 8 /* or generators that share a context would each copy all the others */
};

/* It keeps nothing of the script's alive. */
struct Request {
    PyObject ob_base;
    uint64_t flow;  /* 0 once it has ended */
    PyObject *home; /* a weak reference to the context that it began in; may be NULL */
};

static void free_request(PyObject *object) {
    Py_XDECREF(((Request *)object)->home);
    object_free(object);
}

bool requests_start(Binding *binding) {
    static PyType_Slot slots[] = {{Py_tp_dealloc, AS_SLOT(free_request)}, {0, NULL}};
    static PyType_Spec spec = {"timeline.Request", sizeof(Request), 0, FINAL_TYPE, slots};
    binding->request_type = (PyTypeObject *)PyType_FromSpec(&spec);
    binding->requests = binding->request_type ? PyContextVar_New("timeline", NULL) : NULL;
    return binding->requests != NULL;
}

/* Gives references to the open requests of this context. A script can set any variable that it
 * finds there, so the value is checked. */
static size_t find_open(const Binding *binding, Request **found, size_t room) {
    PyObject *all = NULL;
    if (PyContextVar_Get(binding->requests, NULL, &all) != 0)
        PyErr_Clear();
    size_t count = 0;
    Py_ssize_t size = all && PyTuple_CheckExact(all) ? PyTuple_GET_SIZE(all) : 0;
    for (Py_ssize_t i = 0; i < size && count < room; i++) {
        PyObject *each = PyTuple_GET_ITEM(all, i);
        if (Py_IS_TYPE(each, binding->request_type) && PEEK(((Request *)each)->flow) != 0)
            found[count++] = (Request *)Py_NewRef(each);
    }
    Py_XDECREF(all);
    return count;
}

static bool add_to_context(const Binding *binding, Request *request) {
    Request *nested[MOST_NESTED] = {(Request *)Py_NewRef(request)};
    size_t count = 1 + find_open(binding, nested + 1, MOST_NESTED - 1);
    PyObject *all = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        if (all)
            PyTuple_SET_ITEM(all, (Py_ssize_t)i, (PyObject *)nested[i]);
        else
            Py_DECREF(nested[i]);
    }
    bool is_set = all && succeeded(PyContextVar_Set(binding->requests, all));
    Py_XDECREF(all);
    return is_set;
}

/* A request that came with no header may well record None or "". */
static bool has_traceparent(Keywords keywords) {
    static const char key[] = "traceparent";
    for (Py_ssize_t i = 0; keywords.names && i < PyTuple_GET_SIZE(keywords.names); i++) {
        PyObject *name = PyTuple_GET_ITEM(keywords.names, i), *value = keywords.values[i];
        if (PyUnicode_GET_LENGTH(name) == sizeof key - 1 &&
            PyUnicode_CompareWithASCIIString(name, key) == 0)
            return PyUnicode_Check(value) && PyUnicode_GET_LENGTH(value) != 0;
    }
    return false;
}

/* Readers join tasks by this argument. Unlike a flow it is in each piece of a span, so it outlasts
 * a wrap of the ring. */
static TimelineValue number_of(uint64_t flow) {
    return timeline_int((int64_t)(flow & INT64_MAX));
}

Request *request_begin(Binding *binding, TimelineEvent span, const void *task, Keywords keywords) {
    if (!has_traceparent(keywords) || timeline_event_is_empty(span))
        return NULL;
    const PyThreadState *state = PyThreadState_Get();
    if (task != state->context && task != state) /* a thread gets its context on first use */
        return NULL;
    Request *request = (Request *)PyType_GenericAlloc(binding->request_type, 0);
    if (request && add_to_context(binding, request)) {
        request->home = PyWeakref_NewRef(state->context, NULL);
        request->flow = timeline_new_id();
        TIMELINE_ARG(span, "tasks", timeline_flow_out(request->flow));
        TIMELINE_ARG(span, "timeline.request", number_of(request->flow));
        POKE(binding->has_requests, true);
    } else {
        Py_CLEAR(request);
    }
    PyErr_Clear();
    return request;
}

void request_end(Request *request) {
    POKE(request->flow, 0);
    Py_DECREF(request);
}

/* In the request's own context, a span lies inside it or is no part of it, as when the request is
 * in a generator that has yielded. Elsewhere, readers tell which spans are their task's outermost.
 */
void requests_join(const Binding *binding, TimelineEvent span) {
    Request *request;
    if (find_open(binding, &request, 1) == 0)
        return;
    PyObject *home = request->home ? PyObject_CallNoArgs(request->home) : NULL;
    if (!home)
        PyErr_Clear();
    else if (home != PyThreadState_Get()->context) {
        uint64_t flow = PEEK(request->flow);
        TIMELINE_ARG(span, "request", timeline_flow_in(flow));
        TIMELINE_ARG(span, "timeline.task", number_of(flow));
    }
    Py_XDECREF(home);
    Py_DECREF(request);
}
