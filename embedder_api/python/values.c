#include "values.h"

#include <math.h>

/* A file's name that is not UTF-8 comes with lone surrogates, which are written as escapes. */
static TimelineValue read_string(PyObject *string, PyObject **kept) {
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(string, &length);
    if (text)
        return timeline_string_n(text, (size_t)length);
    PyErr_Clear();
    PyObject *escaped = PyUnicode_AsEncodedString(string, "utf-8", "backslashreplace");
    PyObject *chain = escaped ? PyTuple_Pack(2, escaped, *kept ? *kept : Py_None) : NULL;
    Py_XDECREF(escaped);
    if (!chain) {
        PyErr_Clear();
        return timeline_string("");
    }
    Py_XSETREF(*kept, chain);
    return timeline_string_n(PyBytes_AS_STRING(escaped), (size_t)PyBytes_GET_SIZE(escaped));
}

const char *values_text(PyObject *string, PyObject **kept) {
    return read_string(string, kept).as.text;
}

static TimelineValue read_integer(PyObject *integer) {
    int overflow;
    long long small = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow)
        return timeline_int(small);
    unsigned long long bits = PyLong_AsUnsignedLongLong(integer);
    if (!PyErr_Occurred())
        return timeline_uint(bits);
    PyErr_Clear();
    double nearest = PyLong_AsDouble(integer);
    if (PyErr_Occurred())
        nearest = overflow * HUGE_VAL;
    PyErr_Clear();
    return timeline_double(nearest);
}

TimelineValue values_read(PyObject *object, PyObject **kept) {
    if (PyUnicode_Check(object))
        return read_string(object, kept);
    if (PyBool_Check(object))
        return timeline_bool(object == Py_True);
    if (PyLong_Check(object))
        return read_integer(object);
    if (object == Py_None)
        return timeline_string(NULL);
    if (PyFloat_Check(object))
        return timeline_double(PyFloat_AS_DOUBLE(object));
    return timeline_string(
        (PyType_Check(object) ? (PyTypeObject *)object : Py_TYPE(object))->tp_name);
}

static size_t read_keywords(Keywords keywords, TimelineArg args[MAX_ARGS], PyObject **kept) {
    Py_ssize_t count = keywords.names ? Py_MIN(PyTuple_GET_SIZE(keywords.names), MAX_ARGS) : 0;
    for (Py_ssize_t i = 0; i < count; i++)
        args[i] = (TimelineArg){.key = values_text(PyTuple_GET_ITEM(keywords.names, i), kept),
                                .value = values_read(keywords.values[i], kept)};
    return (size_t)count;
}

TimelineEvent values_emit(TimelineStream *stream, TimelineKind kind, TimelineValue value,
                          PyObject *name, Keywords keywords) {
    timeline_safe_point();
    PyObject *kept = NULL;
    TimelineArg args[MAX_ARGS];
    TimelineEventSpec spec = {
        .kind = kind, .name = name ? values_text(name, &kept) : "", .args = args, .value = value};
    spec.arg_count = read_keywords(keywords, args, &kept);
    TimelineEvent event = timeline_emit(stream, &spec);
    Py_XDECREF(kept);
    return event;
}

void values_annotate(TimelineEvent event, Keywords keywords) {
    if (timeline_event_is_empty(event))
        return;
    PyObject *kept = NULL;
    TimelineArg args[MAX_ARGS];
    timeline_add_args(event, args, read_keywords(keywords, args, &kept));
    Py_XDECREF(kept);
}

void values_end_span(TimelineEvent event, PyObject *exception) {
    if (timeline_event_is_empty(event))
        return;
    if (exception)
        TIMELINE_ARG(event, "error",
                     PyExceptionClass_Name(
                         PyType_Check(exception) ? exception : (PyObject *)Py_TYPE(exception)));
    /* Calls may be open inside it and still be running, as that of a wrapper's __exit__ is. */
    timeline_end_alone(event);
}
