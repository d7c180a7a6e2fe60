#include "threads.h"

#include "generators.h"
#include "values.h"

static const char capsule_name[] = "timeline.thread";

FAST_THREAD_LOCAL ThreadCache thread_cache;
uint64_t threads_ended;

void stacks_free(Stacks *stacks) {
    generators_free_turns(stacks);
    call_stack_free(&stacks->calls);
    call_stack_free(&stacks->decorated);
}

static void free_thread(PyObject *capsule) {
    Thread *thread = PyCapsule_GetPointer(capsule, capsule_name);
    Binding *binding = thread->binding;
    __atomic_fetch_add(&threads_ended, 1, __ATOMIC_RELAXED); /* pairs with thread_is_cached */
    pthread_mutex_lock(&binding->threads_lock);
    *thread->link = thread->next;
    if (thread->next)
        thread->next->link = thread->link;
    pthread_mutex_unlock(&binding->threads_lock);
    Py_XDECREF(thread->greenlets);
    stacks_free(&thread->stacks);
    labels_free(&thread->labels);
    free(thread);
    Py_DECREF(binding);
}

/* The thread state's dictionary owns the result. */
static Thread *add_thread(Binding *binding, PyObject *dictionary) {
    Thread *thread = calloc(1, sizeof *thread);
    PyObject *capsule = thread ? PyCapsule_New(thread, capsule_name, free_thread) : NULL;
    if (!capsule) {
        free(thread);
        return NULL;
    }
    thread->binding = (Binding *)Py_NewRef(binding);
    labels_set_addresses_watched(&thread->labels, true); /* see code_identity */
    pthread_mutex_lock(&binding->threads_lock);
    thread->link = &binding->threads;
    thread->next = binding->threads;
    if (thread->next)
        thread->next->link = &thread->next;
    binding->threads = thread;
    pthread_mutex_unlock(&binding->threads_lock);
    bool is_owned = PyDict_SetItemString(dictionary, capsule_name, capsule) == 0;
    Py_DECREF(capsule);
    return is_owned ? thread : NULL;
}

Thread *thread_find(Binding *binding) {
    uint64_t ended = PEEK(threads_ended);
    PyObject *dictionary = binding->isolate ? PyThreadState_GetDict() : NULL;
    if (!dictionary)
        return NULL;
    PyObject *capsule = PyDict_GetItemString(dictionary, capsule_name);
    Thread *thread =
        capsule ? PyCapsule_GetPointer(capsule, capsule_name) : add_thread(binding, dictionary);
    if (thread)
        thread_cache = (ThreadCache){binding, thread, ended};
    else
        PyErr_Clear();
    return thread;
}

void threads_end_calls(Binding *binding) {
    pthread_mutex_lock(&binding->threads_lock);
    for (Thread *thread = binding->threads; thread; thread = thread->next)
        call_stack_switch_off(&thread->stacks.calls);
    pthread_mutex_unlock(&binding->threads_lock);
}

TimelineLabel thread_label(Thread *thread, PyCodeObject *code) {
    const void *identity = code_identity(code);
    TimelineLabel label = labels_at_address(&thread->labels, identity);
    if (label)
        return label;
    uint64_t key = labels_mix(0, (uintptr_t)identity);
    label = labels_look_up(&thread->labels, key);
    if (!label) {
        label = code_label(thread->binding, code);
        labels_remember(&thread->labels, key, label);
    }
    labels_cache(&thread->labels, identity, label);
    return label;
}

/* Finding the name may wait for a lock of Python's, so the stack is touched only afterwards. */
void thread_begin_call(Thread *thread, PyCodeObject *code, uint32_t period) {
    const Binding *binding = thread->binding;
    TimelineLabel label = thread_label(thread, code);
    PyObject *name = label ? NULL : code_attribute(code, binding->code_attributes.qualified_name);
    PyObject *kept = NULL;
    const char *text = name ? values_text(name, &kept) : "";
    if (binding_still_traces_calls(binding, period) && call_stack_reserve(&thread->stacks.calls))
        call_stack_push(&thread->stacks.calls, code)->event =
            label ? timeline_begin(binding->streams.calls, label)
                  : timeline_begin_named(binding->streams.calls, text);
    Py_XDECREF(kept);
    Py_XDECREF(name);
}

void thread_end_call(Thread *thread, const PyCodeObject *code, bool unwound) {
    CallStack *calls = &thread->stacks.calls;
    if (!binding_traces_calls(thread->binding))
        return;
    if (!unwound)
        call_stack_return(calls, code);
    else if (call_stack_is_innermost(calls, code)) /* a debugger may have raised before its start */
        timeline_end_unwound(calls->open[--calls->depth].event);
}
