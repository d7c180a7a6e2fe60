#include "greenlets.h"

static const char capsule_name[] = "timeline.greenlet";

/* What a greenlet had open as it was left. It is in Thread.greenlets until that one goes on. */
typedef struct Parked {
    TimelineFiber fiber;
    Stacks stacks;
    uint32_t calls_period; /* the one that its calls began in */
} Parked;

static void free_parked(PyObject *capsule) {
    Parked *parked = PyCapsule_GetPointer(capsule, capsule_name);
    timeline_abandon_fiber(&parked->fiber);
    stacks_free(&parked->stacks);
    free(parked);
}

/* The table does not keep a greenlet alive. One that is dropped is first switched to, to end it. */
static Parked *parked_of(const Thread *thread, PyObject *key) {
    PyObject *capsule = PyDict_GetItem(thread->greenlets, key);
    if (capsule)
        return PyCapsule_GetPointer(capsule, capsule_name);
    Parked *parked = calloc(1, sizeof *parked);
    capsule = parked ? PyCapsule_New(parked, capsule_name, free_parked) : NULL;
    if (!capsule) {
        free(parked);
        return NULL;
    }
    bool is_owned = PyDict_SetItem(thread->greenlets, key, capsule) == 0;
    Py_DECREF(capsule);
    return is_owned ? parked : NULL;
}

/* Calls that were parked while Calls went off are ended now. */
static void switch_stacks(Thread *thread, Parked *from, Parked *to) {
    Binding *binding = thread->binding;
    timeline_switch_fiber(&from->fiber, &to->fiber, TIMELINE_SWITCH_TRANSFER);
    pthread_mutex_lock(&binding->threads_lock); /* against threads_end_calls */
    Stacks unused = from->stacks;
    from->stacks = thread->stacks;
    if (!binding_traces_calls(binding))
        call_stack_switch_off(&from->stacks.calls);
    from->calls_period = PEEK(binding->calls_period);
    thread->stacks = to->stacks;
    to->stacks = unused;
    if (to->calls_period != PEEK(binding->calls_period))
        call_stack_switch_off(&thread->stacks.calls);
    pthread_mutex_unlock(&binding->threads_lock);
}

/* A greenlet is true while it has a stack. A subclass may differ, so the base class is asked. */
static bool has_ended(PyObject *greenlet) {
    const PyTypeObject *type = Py_TYPE(greenlet);
    while (type->tp_base && type->tp_base != &PyBaseObject_Type)
        type = type->tp_base;
    const PyNumberMethods *number = type->tp_as_number;
    return number && number->nb_bool && number->nb_bool(greenlet) == 0;
}

static void follow_switch(Thread *thread, PyObject *origin, PyObject *target) {
    PyObject *origin_key = PyLong_FromVoidPtr(origin), *target_key = PyLong_FromVoidPtr(target);
    Parked *from = origin_key ? parked_of(thread, origin_key) : NULL;
    Parked *to = from && target_key ? parked_of(thread, target_key) : NULL;
    if (to) {
        switch_stacks(thread, from, to);
        PyDict_DelItem(thread->greenlets, target_key);
        if (has_ended(origin))
            PyDict_DelItem(thread->greenlets, origin_key);
    }
    Py_XDECREF(target_key);
    Py_XDECREF(origin_key);
    PyErr_Clear();
}

/* It runs in the target, just after the switch. `self` is a list of the binding and the hook that
 * was set before. */
static PyObject *on_switch(PyObject *self, PyObject *args) {
    PyObject *event, *origin, *target, *earlier = PyList_GET_ITEM(self, 1);
    if (!PyArg_ParseTuple(args, "O(OO)", &event, &origin, &target))
        return NULL;
    Thread *thread = thread_current((Binding *)PyList_GET_ITEM(self, 0));
    if (thread && thread->greenlets && origin != target)
        follow_switch(thread, origin, target);
    return earlier != Py_None ? PyObject_Call(earlier, args, NULL) : Py_NewRef(Py_None);
}

void greenlets_set_hook(Thread *thread) {
    static PyMethodDef definition = {"timeline_at_switch", on_switch, METH_VARARGS, NULL};
    /* The spans that are open by now may be of any greenlet, so they stay open around them all. */
    timeline_switch_fiber(&(TimelineFiber){0}, &(TimelineFiber){0}, TIMELINE_SWITCH_ENTER);
    thread->greenlets = PyDict_New();
    PyObject *self = thread->greenlets ? Py_BuildValue("[OO]", thread->binding, Py_None) : NULL;
    PyObject *hook = self ? PyCFunction_New(&definition, self) : NULL;
    /* Pairs with greenlets_note_import. */
    PyObject *settrace = __atomic_load_n(&thread->binding->greenlet_settrace, __ATOMIC_ACQUIRE);
    PyObject *earlier = hook ? PyObject_CallOneArg(settrace, hook) : NULL;
    if (earlier)
        PyList_SetItem(self, 1, earlier);
    Py_XDECREF(hook);
    Py_XDECREF(self);
    PyErr_Clear();
}

void greenlets_note_import(Binding *binding, PyObject *module) {
    PyObject *settrace = PyObject_GetAttrString(module, "settrace"), *none = NULL;
    /* The exchange pairs with greenlets_set_hook. */
    if (!settrace || !PyCFunction_Check(settrace) ||
        !__atomic_compare_exchange_n(&binding->greenlet_settrace, &none, settrace, false,
                                     __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        Py_XDECREF(settrace);
    PyErr_Clear();
}
