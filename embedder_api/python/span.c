/* A script must behave alike with the stream on and off, so a span checks its use either way. */
#include "span.h"

#include "decorator.h"
#include "generators.h"
#include "greenlets.h"
#include "requests.h"

/* It holds only plain values and types, so it keeps nothing of the script's alive, and the
 * collector need not know it. */
typedef struct Span {
    PyVarObject ob_base;
    Binding *binding;
    TimelineEvent event;
    const void *task; /* that it began in */
    Request *request; /* NULL unless it is open, with a traceparent */
    bool is_open;
    PyObject *name, *names;
    PyObject *values[];
} Span;

static PyObject *decorate_under_own_name(Binding *binding, PyObject *function, Keywords keywords) {
    PyObject *name = PyObject_GetAttrString(function, "__qualname__");
    PyObject *decorated = name ? decorator_apply(binding, function, name, keywords) : NULL;
    Py_XDECREF(name);
    return decorated;
}

PyObject *span_new(Binding *binding, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count != 1 || !PyUnicode_Check(args[0])) {
        if (count == 1 && !names && PyCallable_Check(args[0]))
            return decorate_under_own_name(binding, args[0], (Keywords){0});
        return PyErr_Format(PyExc_TypeError,
                            "span() takes a name, and then only keyword arguments");
    }
    Span *span = PyObject_NewVar(Span, binding->span_type, names ? PyTuple_GET_SIZE(names) : 0);
    if (!span)
        return NULL;
    span->binding = (Binding *)Py_NewRef(binding);
    span->event = (TimelineEvent){0};
    span->task = NULL;
    span->request = NULL;
    span->is_open = false;
    span->name = Py_NewRef(args[0]);
    span->names = Py_XNewRef(names);
    for (Py_ssize_t i = 0; i < Py_SIZE(span); i++) {
        PyObject *value = args[1 + i];
        bool is_kept = values_is_plain(value) || PyType_Check(value);
        span->values[i] = Py_NewRef(is_kept ? value : (PyObject *)Py_TYPE(value));
    }
    return (PyObject *)span;
}

static void end_span(Span *span, PyObject *exception) {
    /* Relaxed, as threads that end one span at once need only agree on which of them has it. */
    Request *request =
        PEEK(span->request) ? __atomic_exchange_n(&span->request, NULL, __ATOMIC_RELAXED) : NULL;
    if (request)
        request_end(request);
    values_end_span(span->event, exception);
}

static void free_span(PyObject *object) {
    Span *span = (Span *)object;
    end_span(span, NULL); /* nothing else could end it now */
    for (Py_ssize_t i = 0; i < Py_SIZE(span); i++)
        Py_DECREF(span->values[i]);
    Py_XDECREF(span->names);
    Py_DECREF(span->name);
    Py_DECREF(span->binding);
    object_free(object);
}

static PyObject *enter(Span *span, PyObject *unused) {
    (void)unused;
    if (span->is_open)
        return PyErr_Format(PyExc_RuntimeError, "the span %R is already open", span->name);
    span->is_open = true;
    Binding *binding = span->binding;
    if (is_on(binding->streams.script)) {
        Thread *thread = greenlets_are_imported(binding) ? thread_current(binding) : NULL;
        if (thread)
            greenlets_watch(thread);
        generators_own_next_span(binding);
        Keywords keywords = {span->names, span->values};
        span->event = requests_begin_span(binding, span->name, keywords);
        span->task = current_task();
        if (span->names)
            span->request = request_begin(binding, span->event, span->task, keywords);
    }
    return Py_NewRef(span);
}

static PyObject *leave(Span *span, PyObject *const *args, Py_ssize_t count) {
    end_span(span, count > 0 && PyExceptionClass_Check(args[0]) ? args[0] : NULL);
    span->event = (TimelineEvent){0};
    span->is_open = false;
    Py_RETURN_NONE;
}

static PyObject *annotate(Span *span, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    if (count != 0)
        return PyErr_Format(PyExc_TypeError, "annotate() takes only keyword arguments");
    Keywords keywords = {names, args};
    values_annotate(span->event, keywords);
    Request *request = PEEK(span->request)
                           ? NULL
                           : request_begin(span->binding, span->event, span->task, keywords);
    if (request)
        POKE(span->request, request);
    Py_RETURN_NONE;
}

static PyObject *decorate(Span *span, PyObject *args, PyObject *keywords) {
    if (PyTuple_GET_SIZE(args) != 1 || keywords)
        return PyErr_Format(PyExc_TypeError, "a span decorates one function");
    return decorator_apply(span->binding, PyTuple_GET_ITEM(args, 0), span->name,
                           (Keywords){span->names, span->values});
}

bool span_start(Binding *binding) {
    static PyMethodDef methods[] = {{"__enter__", AS_METHOD(enter), METH_NOARGS, NULL},
                                    {"__exit__", AS_METHOD(leave), METH_FASTCALL, NULL},
                                    {"annotate", AS_METHOD(annotate), METH_FASTCALL | METH_KEYWORDS,
                                     "annotate($self, /, **args)\n--\n\nAdds arguments."},
                                    {NULL, NULL, 0, NULL}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, AS_SLOT(free_span)},
                                  {Py_tp_call, AS_SLOT(decorate)},
                                  {Py_tp_methods, methods},
                                  {0, NULL}};
    static PyType_Spec spec = {"timeline.Span", sizeof(Span), sizeof(PyObject *), FINAL_TYPE,
                               slots};
    binding->span_type = (PyTypeObject *)PyType_FromSpec(&spec);
    binding->decoration_tag =
        binding->span_type ? PyUnicode_InternFromString("timeline_span") : NULL;
    return binding->decoration_tag != NULL;
}
