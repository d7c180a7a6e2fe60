/* Python's objects as arguments of events. Reading one runs no code of the script's, and never
 * fails. */
#ifndef TIMELINE_PYTHON_VALUES_H
#define TIMELINE_PYTHON_VALUES_H

#include "binding.h"

enum {
    MAX_ARGS = 256 /* more than fit in an event, so the core marks what is left out */
};

/* `kept` holds text that had to be converted. Start it as NULL, and release it after the event. */
const char *values_text(PyObject *string, PyObject **kept);
TimelineValue values_read(PyObject *object, PyObject **kept);

/* Whether an object is recorded as itself, and not by the name of its type. */
static inline bool values_is_plain(PyObject *object) {
    return PyUnicode_Check(object) || PyLong_Check(object) || object == Py_None ||
           PyFloat_Check(object);
}

/* Keyword arguments, as a call passes them. `names` is a tuple, or NULL. */
typedef struct Keywords {
    PyObject *names;
    PyObject *const *values;
} Keywords;

/* `name` is a string, or NULL. */
TimelineEvent values_emit(TimelineStream *stream, TimelineKind kind, TimelineValue value,
                          PyObject *name, Keywords keywords);

void values_annotate(TimelineEvent event, Keywords keywords);

/* Adds the argument "error", if there is an exception or its type, and ends the span. */
void values_end_span(TimelineEvent event, PyObject *exception);

/* The same for the exception that is being raised, which stays so. */
static inline void values_end_span_of_call(TimelineEvent event, const PyObject *result) {
    values_end_span(event, result ? NULL : PyErr_Occurred());
}

#endif
