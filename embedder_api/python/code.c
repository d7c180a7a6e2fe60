#include "code.h"

#include "values.h"

uint32_t code_deaths[CODE_DEATH_COUNTS];

PyObject *code_attribute(PyCodeObject *code, const char *name) {
    PyObject *attribute = PyObject_GetAttrString((PyObject *)code, name);
    if (!attribute)
        PyErr_Clear();
    return attribute;
}

bool code_is_named(const Binding *binding, PyCodeObject *code, const char *name) {
    PyObject *own = PyObject_GetAttr((PyObject *)code, binding->name_of_code);
    bool is_named = own && PyUnicode_CompareWithASCIIString(own, name) == 0;
    if (!succeeded(own))
        PyErr_Clear();
    return is_named;
}

TimelineLabel code_label(PyCodeObject *code) {
    PyObject *name = code_attribute(code, "co_qualname"), *kept = NULL;
    PyObject *file = code_attribute(code, "co_filename");
    PyObject *line = code_attribute(code, "co_firstlineno");
    TimelineLabel label = 0;
    if (name && file && line)
        label = timeline_label_at(&(TimelineSource){.name = values_text(name, &kept),
                                                    .file = values_text(file, &kept),
                                                    .line = (uint32_t)PyLong_AsLong(line)});
    Py_XDECREF(kept);
    Py_XDECREF(line);
    Py_XDECREF(file);
    Py_XDECREF(name);
    return label;
}
