#include "monitoring.h"

#include "decorator.h"
#include "generators.h"
#include "greenlets.h"

#include <timeline/companions.h>

/* The bits of sys.monitoring.events. */
enum {
    PY_START = 1 << 0,
    PY_RESUME = 1 << 1,
    PY_RETURN = 1 << 2,
    PY_YIELD = 1 << 3,
    EVENTS_OF_CODE = PY_START | PY_RESUME | PY_RETURN | PY_YIELD
};

/* The ids that Python names for no kind of tool, so that debuggers, coverage and cProfile find
 * theirs free. */
enum {
    FIRST_TOOL = 3,
    LAST_TOOL = 4
};

/* A callable of its own type is called with no checks around it, unlike a built-in function. Each
 * gets a code object, an offset in it and, for some events, a value or an exception. */
typedef struct Hook {
    PyObject ob_base;
    vectorcallfunc call;
    Binding *binding;
} Hook;

#define HOOK(name)                                                                                 \
    static PyObject *name(PyObject *hook, PyObject *const *args,                                   \
                          size_t count __attribute__((unused)),                                    \
                          PyObject *names __attribute__((unused)))

static inline Binding *binding_of(PyObject *hook) {
    return ((Hook *)hook)->binding;
}

static OUT_OF_LINE void start_in_general(Binding *binding, PyCodeObject *code) {
    Thread *thread = thread_current(binding);
    if (!thread)
        return;
    greenlets_watch(thread);
    if (code_is_generator(code)) {
        generators_enter(thread, code, ENTERED_BY_START);
        return;
    }
    if (binding_traces_calls(binding))
        thread_begin_call(thread, code, PEEK(binding->calls_period));
    PyObject *decoration = decoration_of(binding, code);
    /* With Script off too, or this call's return would be taken for that of an outer one. */
    if (decoration && call_stack_reserve(&thread->stacks.decorated))
        call_stack_push(&thread->stacks.decorated, code)->event =
            decoration_begin_span(binding, decoration);
}

HOOK(on_start) {
    Binding *binding = binding_of(hook);
    PyCodeObject *code = (PyCodeObject *)args[0];
    if (thread_is_cached(binding) && binding_traces_calls(binding) && !code_is_generator(code) &&
        !decoration_of(binding, code)) {
        Thread *thread = thread_cache.thread;
        TimelineLabel label = labels_at_address(&thread->labels, code_identity(code));
        if (label && thread->stacks.calls.depth < thread->stacks.calls.room) {
            OpenCall *call = call_stack_push(&thread->stacks.calls, code);
            call->event = timeline_begin(binding->streams.calls, label);
            Py_RETURN_NONE;
        }
    }
    start_in_general(binding, code);
    Py_RETURN_NONE;
}

static OUT_OF_LINE void end_in_general(Binding *binding, PyCodeObject *code, PyObject *exception) {
    Thread *thread = thread_current(binding);
    if (!thread)
        return;
    CallStack *decorated = &thread->stacks.decorated;
    if (call_stack_is_innermost(decorated, code))
        values_end_span(decorated->open[--decorated->depth].event, exception);
    if (code_is_generator(code))
        generators_end(thread, code, exception != NULL);
    else
        thread_end_call(thread, code, exception != NULL);
}

HOOK(on_return) {
    Binding *binding = binding_of(hook);
    PyCodeObject *code = (PyCodeObject *)args[0];
    if (thread_is_cached(binding) && binding_traces_calls(binding) && !code_is_generator(code) &&
        !call_stack_is_innermost(&thread_cache.thread->stacks.decorated, code))
        call_stack_return(&thread_cache.thread->stacks.calls, code);
    else
        end_in_general(binding, code, NULL);
    Py_RETURN_NONE;
}

HOOK(on_unwind) {
    end_in_general(binding_of(hook), (PyCodeObject *)args[0], args[2]);
    Py_RETURN_NONE;
}

static PyObject *enter_generator(PyObject *hook, PyObject *code, Entrance entrance) {
    Thread *thread = thread_current(binding_of(hook));
    if (thread)
        generators_enter(thread, (PyCodeObject *)code, entrance);
    Py_RETURN_NONE;
}

HOOK(on_resume) {
    return enter_generator(hook, args[0], ENTERED_BY_RESUME);
}

HOOK(on_throw) {
    return enter_generator(hook, args[0], ENTERED_BY_THROW);
}

HOOK(on_yield) {
    Thread *thread = thread_current(binding_of(hook));
    if (thread)
        generators_yield(thread, (PyCodeObject *)args[0], args[2]);
    Py_RETURN_NONE;
}

static void free_hook(PyObject *hook) {
    Py_DECREF(binding_of(hook));
    object_free(hook);
}

/* The number of an event, or -1. */
static long event_named(const Binding *binding, const char *name) {
    PyObject *events = PyObject_GetAttrString(binding->monitoring, "events");
    PyObject *event = events ? PyObject_GetAttrString(events, name) : NULL;
    long number = event ? PyLong_AsLong(event) : -1;
    Py_XDECREF(event);
    Py_XDECREF(events);
    return number;
}

static bool register_hooks(Binding *binding, int tool) {
    static const struct {
        const char *event;
        vectorcallfunc call;
    } hooks[] = {{"PY_START", on_start},   {"PY_RETURN", on_return}, {"PY_UNWIND", on_unwind},
                 {"PY_RESUME", on_resume}, {"PY_THROW", on_throw},   {"PY_YIELD", on_yield}};
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", Py_T_PYSSIZET, offsetof(Hook, call), Py_READONLY, NULL}, {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, AS_SLOT(free_hook)},
                                  {Py_tp_call, AS_SLOT(PyVectorcall_Call)},
                                  {Py_tp_members, members},
                                  {0, NULL}};
    static PyType_Spec spec = {"timeline.Hook", sizeof(Hook), 0,
                               FINAL_TYPE | Py_TPFLAGS_HAVE_VECTORCALL, slots};
    PyObject *type = PyType_FromSpec(&spec);
    bool registered = type != NULL;
    for (size_t i = 0; registered && i < Py_ARRAY_LENGTH(hooks); i++) {
        long event = event_named(binding, hooks[i].event);
        Hook *hook = event > 0 ? PyObject_New(Hook, (PyTypeObject *)type) : NULL;
        if (hook) {
            hook->call = hooks[i].call;
            hook->binding = (Binding *)Py_NewRef(binding);
        }
        registered = hook && succeeded(PyObject_CallMethod(binding->monitoring, "register_callback",
                                                           "ilN", tool, event, hook));
    }
    Py_XDECREF(type);
    return registered;
}

/* Two threads may come here at once. The one that is refused an id then finds it to be ours. */
static int claim_tool(Binding *binding) {
    for (int tool = LAST_TOOL; !PEEK(binding->tool) && tool >= FIRST_TOOL; tool--) {
        if (!succeeded(
                PyObject_CallMethod(binding->monitoring, "use_tool_id", "is", tool, "timeline")))
            PyErr_Clear();
        PyObject *owner = PyObject_CallMethod(binding->monitoring, "get_tool", "i", tool);
        if (owner && PyUnicode_Check(owner) &&
            PyUnicode_CompareWithASCIIString(owner, "timeline") == 0 &&
            register_hooks(binding, tool))
            POKE(binding->tool, tool);
        Py_XDECREF(owner);
        PyErr_Clear();
    }
    if (!PEEK(binding->tool)) {
        POKE(binding->tool, -1);
        timeline_print_line_("timeline: other tools have the ids 3 and 4 of sys.monitoring, so "
                             "calls, yields and decorated functions are not seen");
    }
    return PEEK(binding->tool);
}

/* An exception that enters or leaves a frame can be asked for only in all code at once. That
 * changes no bytecode, and so costs nothing until one is raised. */
static void set_global_events(Binding *binding) {
    int tool = claim_tool(binding);
    if (tool < 0)
        return;
    long of_exceptions = event_named(binding, "PY_THROW") | event_named(binding, "PY_UNWIND");
    long events, latest = -1;
    do { /* again, if another thread has changed its mind meanwhile */
        events = latest;
        bool calls = binding_traces_calls(binding);
        latest = (calls ? EVENTS_OF_CODE : 0) |
                 (calls || PEEK(binding->watches_some_code) ? of_exceptions : 0);
    } while (latest != events &&
             succeeded(PyObject_CallMethod(binding->monitoring, "set_events", "il", tool, latest)));
    PyErr_Clear();
}

void monitoring_trace_calls(Binding *binding, bool traced) {
    if (binding_traces_calls(binding) == traced)
        return;
    /* Pairs with binding_traces_calls. */
    __atomic_store_n(&binding->traces_calls, traced, __ATOMIC_RELEASE);
    set_global_events(binding); /* it stops every thread, so each has seen the flag afterwards */
    if (traced)
        return;
    POKE(binding->calls_period, binding->calls_period + 1);
    threads_end_calls(binding);
    generators_end_sleeping_calls(binding);
}

bool monitoring_watch_code(Binding *binding, PyCodeObject *code) {
    if (!PEEK(binding->watches_some_code)) {
        POKE(binding->watches_some_code, true);
        set_global_events(binding);
    }
    int tool = claim_tool(binding);
    if (tool < 0)
        return false;
    /* Asking is cheap, and setting stops every thread. */
    PyObject *events =
        PyObject_CallMethod(binding->monitoring, "get_local_events", "iO", tool, code);
    bool is_watched =
        events && (PyObject_IsTrue(events) == 1 ||
                   succeeded(PyObject_CallMethod(binding->monitoring, "set_local_events", "iOi",
                                                 tool, code, EVENTS_OF_CODE)));
    Py_XDECREF(events);
    PyErr_Clear();
    return is_watched;
}
