/* A script must behave alike with the stream on and off, so each function checks its arguments
 * either way. */
#include "module.h"

#include "span.h"
#include "values.h"

#include "embedder_api/vm/isolate.h"

#include <timeline_service.h>

/* ---- Moments ---- */

static PyObject *record(const Binding *binding, TimelineKind kind, TimelineValue value,
                        PyObject *name, Keywords keywords) {
    if (is_on(binding->streams.script))
        values_emit(binding->streams.script, kind, value, name, keywords);
    Py_RETURN_NONE;
}

static PyObject *refuse(const char *usage) {
    return PyErr_Format(PyExc_TypeError, "the arguments are %s", usage);
}

static PyObject *instant(Binding *binding, PyObject *const *args, Py_ssize_t count,
                         PyObject *names) {
    if (count != 1 || !PyUnicode_Check(args[0]))
        return refuse("instant(name: str, /, **args)");
    return record(binding, TIMELINE_KIND_INSTANT, timeline_uint(0), args[0],
                  (Keywords){names, args + 1});
}

static PyObject *counter(Binding *binding, PyObject *const *args, Py_ssize_t count) {
    if (count != 2 || !PyUnicode_Check(args[0]) || !PyNumber_Check(args[1]))
        return refuse("counter(name: str, value: float, /)");
    /* This takes the numbers of other libraries too, and makes 0 or 1 of a bool. */
    PyObject *number = PyIndex_Check(args[1]) ? PyNumber_Index(args[1]) : PyNumber_Float(args[1]);
    if (!number)
        return NULL;
    TimelineValue value = values_read(number, NULL);
    Py_DECREF(number);
    return record(binding, TIMELINE_KIND_COUNTER, value, args[0], (Keywords){0});
}

static PyObject *frame(Binding *binding, PyObject *const *args, Py_ssize_t count) {
    if (count > 1 || (count == 1 && !PyUnicode_Check(args[0])))
        return refuse("frame(set: str = 'Frame', /)");
    if (count == 1)
        return record(binding, TIMELINE_KIND_FRAME, timeline_uint(0), args[0], (Keywords){0});
    TIMELINE_FRAME(binding->streams.script, "Frame");
    Py_RETURN_NONE;
}

static PyObject *log_message(Binding *binding, PyObject *args, PyObject *keywords) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    static char *names[] = {"", "level", NULL};
    PyObject *message;
    const char *name = levels[TIMELINE_LEVEL_INFO];
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "U|s:log", names, &message, &name))
        return NULL;
    for (size_t level = 0; level < Py_ARRAY_LENGTH(levels); level++)
        if (strcmp(name, levels[level]) == 0)
            return record(binding, TIMELINE_KIND_LOG, timeline_uint(level), message, (Keywords){0});
    return PyErr_Format(PyExc_ValueError, "a level is debug, info, warning or error, not '%s'",
                        name);
}

/* ---- Async operations ---- */

static PyObject *async_begin(Binding *binding, PyObject *const *args, Py_ssize_t count,
                             PyObject *names) {
    if (count != 1 || !PyUnicode_Check(args[0]))
        return refuse("async_begin(name: str, /, **args)");
    uint64_t id = is_on(binding->streams.script) ? timeline_new_id() : 0;
    if (id != 0)
        values_emit(binding->streams.script, TIMELINE_KIND_ASYNC_BEGIN, timeline_uint(id), args[0],
                    (Keywords){names, args + 1});
    return PyLong_FromUnsignedLongLong(id);
}

static TimelineValue read_id(PyObject *id) {
    return timeline_uint(PyLong_AsUnsignedLongLongMask(id));
}

static PyObject *async_instant(Binding *binding, PyObject *const *args, Py_ssize_t count,
                               PyObject *names) {
    if (count != 2 || !PyLong_Check(args[0]) || !PyUnicode_Check(args[1]))
        return refuse("async_instant(id: int, name: str, /, **args)");
    return record(binding, TIMELINE_KIND_ASYNC_INSTANT, read_id(args[0]), args[1],
                  (Keywords){names, args + 2});
}

static PyObject *async_end(Binding *binding, PyObject *const *args, Py_ssize_t count,
                           PyObject *names) {
    if (count != 1 || !PyLong_Check(args[0]))
        return refuse("async_end(id: int, /, **args)");
    values_emit(binding->streams.script, TIMELINE_KIND_ASYNC_END, read_id(args[0]), NULL,
                (Keywords){names, args + 1});
    Py_RETURN_NONE;
}

/* ---- Controls ---- */

/* The message may hold a path that is not UTF-8. */
static PyObject *none_or_raise(TimelineStatus status) {
    if (status == TIMELINE_OK)
        Py_RETURN_NONE;
    PyObject *message = PyUnicode_DecodeFSDefault(timeline_last_error());
    if (message)
        PyErr_SetObject(status == TIMELINE_ERROR_ARGUMENT ? PyExc_ValueError : PyExc_OSError,
                        message);
    Py_XDECREF(message);
    return NULL;
}

static TimelineStream *stream_named(const Binding *binding, const char *name) {
    TimelineStream *stream = vm_find_stream(binding->isolate, name);
    if (!stream)
        PyErr_Format(PyExc_ValueError, "no stream is named '%s'", name);
    return stream;
}

static PyObject *set_streams(Binding *binding, PyObject *args) {
    const char *list;
    if (!PyArg_ParseTuple(args, "s:set_streams", &list))
        return NULL;
    timeline_safe_point(); /* inside the observer, a forked child could not start its service */
    return none_or_raise(binding->isolate ? timeline_set_streams(binding->isolate, list)
                                          : TIMELINE_OK);
}

static PyObject *streams(Binding *binding, PyObject *unused) {
    (void)unused;
    char list[VM_STREAM_LIST_SIZE];
    return PyUnicode_FromString(vm_list_streams(binding->isolate, list));
}

static PyObject *enabled(Binding *binding, PyObject *args) {
    const char *name = NULL;
    if (!PyArg_ParseTuple(args, "|s:enabled", &name))
        return NULL;
    const TimelineStream *stream = name ? stream_named(binding, name) : binding->streams.script;
    return stream ? PyBool_FromLong(is_on(stream)) : NULL;
}

static PyObject *set_threshold(Binding *binding, PyObject *args) {
    const char *name, *time;
    TimelineStream *stream = PyArg_ParseTuple(args, "ss:set_threshold", &name, &time)
                                 ? stream_named(binding, name)
                                 : NULL;
    if (!stream)
        return NULL;
    uint64_t nanoseconds;
    TimelineStatus status = timeline_parse_duration(time, &nanoseconds);
    if (status == TIMELINE_OK)
        timeline_stream_set_threshold(stream, nanoseconds);
    return none_or_raise(status);
}

static PyObject *write_trace(Binding *binding, PyObject *path_like) {
    PyObject *path;
    if (!PyUnicode_FSConverter(path_like, &path))
        return NULL;
    /* The interpreter may end while a daemon thread writes. */
    TimelineIsolate *isolate = timeline_isolate_retain(binding->isolate);
    PyThreadState *state = PyEval_SaveThread();
    TimelineStatus status = timeline_write(isolate, PyBytes_AS_STRING(path));
    timeline_isolate_release(isolate);
    PyEval_RestoreThread(state);
    Py_DECREF(path);
    return none_or_raise(status);
}

static PyObject *clear(Binding *binding, PyObject *unused) {
    (void)unused;
    timeline_clear(binding->isolate);
    Py_RETURN_NONE;
}

static PyObject *now(Binding *binding, PyObject *unused) {
    (void)binding, (void)unused;
    return PyLong_FromUnsignedLongLong(timeline_now());
}

static PyObject *serve(Binding *binding, PyObject *args, PyObject *keywords) {
    (void)binding;
    static char *names[] = {"port", NULL};
    long port = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|l:serve", names, &port))
        return NULL;
    if (port < 0 || port > UINT16_MAX)
        return PyErr_Format(PyExc_ValueError, "a port is from 0 to 65535, not %ld", port);
    if (timeline_service_serve((uint16_t)port) != TIMELINE_OK)
        return none_or_raise(TIMELINE_ERROR_IO);
    return PyUnicode_FromString(timeline_service_uri(timeline_service_shared()));
}

#define WITH_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)
#define FUNCTION(name, function, convention, signature, help)                                      \
    { name, AS_METHOD(function), convention, name signature "\n--\n\n" help }

static PyMethodDef functions[] = {
    FUNCTION("span", span_new, WITH_KEYWORDS, "(name, /, **args)",
             "A span, for a with statement or as a decorator."),
    FUNCTION("instant", instant, WITH_KEYWORDS, "(name, /, **args)", "Marks a moment."),
    FUNCTION("counter", counter, METH_FASTCALL, "(name, value, /)", "Adds a point to a graph."),
    FUNCTION("frame", frame, METH_FASTCALL, "(set='Frame', /)",
             "Ends one frame and begins the next."),
    FUNCTION("log", log_message, METH_VARARGS | METH_KEYWORDS, "(message, /, level='info')",
             "Records a message."),
    FUNCTION("async_begin", async_begin, WITH_KEYWORDS, "(name, /, **args)",
             "Begins an operation that may overlap others, and returns its id."),
    FUNCTION("async_instant", async_instant, WITH_KEYWORDS, "(id, name, /, **args)",
             "Marks a step of an operation."),
    FUNCTION("async_end", async_end, WITH_KEYWORDS, "(id, /, **args)", "Ends an operation."),
    FUNCTION("set_streams", set_streams, METH_VARARGS, "(list, /)",
             "Switches on the streams of a comma-separated list, and the rest off."),
    FUNCTION("streams", streams, METH_NOARGS, "()", "The list of streams that are on."),
    FUNCTION("enabled", enabled, METH_VARARGS, "(stream='Script', /)", "Whether a stream is on."),
    FUNCTION("set_threshold", set_threshold, METH_VARARGS, "(stream, time, /)",
             "Leaves out spans that are shorter than a time such as '50us'."),
    FUNCTION("write", write_trace, METH_O, "(path, /)",
             "Writes a trace, in the format of the extension."),
    FUNCTION("clear", clear, METH_NOARGS, "()", "Forgets the finished events."),
    FUNCTION("now", now, METH_NOARGS, "()", "The timeline's clock, in nanoseconds."),
    FUNCTION("serve", serve, METH_VARARGS | METH_KEYWORDS, "(port=0)",
             "Starts the service on loopback. Prints and returns its URI.")};

/* It takes the reference to `value`, which may be NULL. */
static bool add(PyObject *dictionary, const char *name, PyObject *value) {
    bool added = value && PyDict_SetItemString(dictionary, name, value) == 0;
    Py_XDECREF(value);
    return added;
}

bool module_fill(Binding *binding, PyObject *dictionary) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(functions); i++)
        if (!add(dictionary, functions[i].ml_name, binding_function(binding, &functions[i])))
            return false;
    return add(dictionary, "Span", Py_NewRef(binding->span_type)) &&
           add(dictionary, "version", PyUnicode_FromString(timeline_version()));
}
