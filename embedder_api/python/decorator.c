#include "decorator.h"

#include "monitoring.h"
#include "requests.h"

static PyObject *new_decoration(const Binding *binding, PyObject *name, Keywords keywords) {
    PyObject *values = PyTuple_New(keywords.names ? PyTuple_GET_SIZE(keywords.names) : 0);
    if (!values)
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(values); i++)
        PyTuple_SET_ITEM(values, i, Py_NewRef(keywords.values[i]));
    return Py_BuildValue("OOON", binding->decoration_tag, name,
                         keywords.names ? keywords.names : values, values);
}

TimelineEvent decoration_begin_span(const Binding *binding, PyObject *decoration) {
    if (!is_on(binding->streams.script))
        return (TimelineEvent){0};
    Keywords keywords = {PyTuple_GET_ITEM(decoration, DECORATION_KEYS),
                         PySequence_Fast_ITEMS(PyTuple_GET_ITEM(decoration, DECORATION_VALUES))};
    return requests_begin_span(binding, PyTuple_GET_ITEM(decoration, DECORATION_NAME), keywords);
}

/* It takes the reference to `constant`, which may be NULL. */
static PyObject *code_with_constant(PyObject *code, PyObject *constant) {
    PyObject *added = Py_BuildValue("(N)", constant);
    PyObject *constants = added ? PyObject_GetAttrString(code, "co_consts") : NULL;
    PyObject *changes =
        constants ? Py_BuildValue("{sN}", "co_consts", PySequence_Concat(constants, added)) : NULL;
    PyObject *replace = changes ? PyObject_GetAttrString(code, "replace") : NULL;
    PyObject *copy = replace ? PyObject_VectorcallDict(replace, NULL, 0, changes) : NULL;
    Py_XDECREF(replace);
    Py_XDECREF(changes);
    Py_XDECREF(constants);
    Py_XDECREF(added);
    return copy;
}

static PyObject *or_none(PyObject *object) {
    return object ? object : Py_None;
}

static PyObject *function_with_code(PyObject *function, PyObject *code) {
    PyObject *copy = PyObject_CallFunction(
        (PyObject *)&PyFunction_Type, "OOOOO", code, PyFunction_GetGlobals(function), Py_None,
        or_none(PyFunction_GetDefaults(function)), or_none(PyFunction_GetClosure(function)));
    if (copy && PyFunction_SetKwDefaults(copy, or_none(PyFunction_GetKwDefaults(function))) != 0)
        Py_CLEAR(copy);
    return copy;
}

/* What has no code of its own, such as a partial or a cache, is called from a function that has. */
static PyObject *as_function(PyObject *callable) {
    if (PyFunction_Check(callable))
        return Py_NewRef(callable);
    PyObject *globals = Py_BuildValue("{sO}", "decorated", callable);
    PyObject *function = globals
                             ? PyRun_String("lambda *args, **kwargs: decorated(*args, **kwargs)",
                                            Py_eval_input, globals, globals)
                             : NULL;
    Py_XDECREF(globals);
    return function;
}

PyObject *decorator_apply(Binding *binding, PyObject *callable, PyObject *name, Keywords keywords) {
    if (!PyCallable_Check(callable) || PyType_Check(callable) || !PyUnicode_Check(name) ||
        Py_IS_TYPE(callable, &PyStaticMethod_Type))
        return PyErr_Format(PyExc_TypeError, "a span decorates a function, not a %s object",
                            Py_TYPE(callable)->tp_name);
    if (PyFunction_Check(callable) &&
        decoration_of(binding, (PyCodeObject *)PyFunction_GetCode(callable)))
        return PyErr_Format(PyExc_ValueError, "%R has a span already", callable);
    POKE(binding->has_decorated, true);
    PyObject *function = as_function(callable);
    PyObject *code = function ? code_with_constant(PyFunction_GetCode(function),
                                                   new_decoration(binding, name, keywords))
                              : NULL;
    PyObject *copy = code ? function_with_code(function, code) : NULL;
    PyObject *update = copy ? imported("functools", "update_wrapper") : NULL;
    PyObject *result = update ? PyObject_CallFunctionObjArgs(update, copy, callable, NULL) : NULL;
    if (result)
        monitoring_watch_code(binding, (PyCodeObject *)code);
    Py_XDECREF(update);
    Py_XDECREF(copy);
    Py_XDECREF(code);
    Py_XDECREF(function);
    return result;
}
