#include "code.h"

#include "values.h"

uint32_t code_deaths[CODE_DEATH_COUNTS];

bool code_start(Binding *binding) {
    return (binding->code_attributes.name = PyUnicode_InternFromString("co_name")) &&
           (binding->code_attributes.qualified_name = PyUnicode_InternFromString("co_qualname")) &&
           (binding->code_attributes.file = PyUnicode_InternFromString("co_filename")) &&
           (binding->code_attributes.line = PyUnicode_InternFromString("co_firstlineno"));
}

void code_stop(Binding *binding) {
    Py_CLEAR(binding->code_attributes.name);
    Py_CLEAR(binding->code_attributes.qualified_name);
    Py_CLEAR(binding->code_attributes.file);
    Py_CLEAR(binding->code_attributes.line);
}

PyObject *code_attribute(PyCodeObject *code, PyObject *name) {
    PyObject *attribute = PyObject_GetAttr((PyObject *)code, name);
    if (!attribute)
        PyErr_Clear();
    return attribute;
}

bool code_is_named(const Binding *binding, PyCodeObject *code, const char *name) {
    PyObject *own = code_attribute(code, binding->code_attributes.name);
    bool is_named = own && PyUnicode_CompareWithASCIIString(own, name) == 0;
    Py_XDECREF(own);
    return is_named;
}

TimelineLabel code_label(const Binding *binding, PyCodeObject *code) {
    PyObject *name = code_attribute(code, binding->code_attributes.qualified_name), *kept = NULL;
    PyObject *file = code_attribute(code, binding->code_attributes.file);
    PyObject *line = code_attribute(code, binding->code_attributes.line);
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
