#include "samples.h"

#include "messenger.h"
#include "threads.h"

#include "embedder_api/vm/stack_request.h"

static struct {
    /* Guards `binding`. It is also held to add a pending call, so that neither a fork nor an
     * allocator finds Python's own lock taken by the messenger. */
    pthread_mutex_t lock;
    Binding *binding;
    PyThreadState *state;
    StackRequest request;
} main_thread = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Relaxed: both pair with a signal handler on the same thread. */
static FAST_THREAD_LOCAL struct { bool is_inside, has_asked; } allocator;

static void lock(void) {
    pthread_mutex_lock(&main_thread.lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&main_thread.lock);
}

__attribute__((constructor)) static void keep_lock_across_forks(void) {
    pthread_atfork(lock, unlock, unlock);
}

static int give_stack(void *unused) {
    (void)unused;
    Thread *thread = main_thread.binding ? thread_current(main_thread.binding) : NULL;
    ScriptFrames stack = {0};
    PyFrameObject *frame = thread ? PyThreadState_GetFrame(PyThreadState_Get()) : NULL;
    while (frame && frames_have_room(&stack)) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        frames_add(&stack, thread_label(thread, code), PyFrame_GetLineNumber(frame));
        Py_DECREF(code);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    PyErr_Clear();
    /* Only now, since the frame objects that were made above may have been sampled too. */
    POKE(main_thread.request.is_pending, false);
    timeline_give_stack(stack.frames, stack.count);
    return 0;
}

#if PY_VERSION_HEX < 0x030d0000
/* In 3.12 the main thread overlooks a call that another thread has added, until it next takes the
 * GIL. A call that any thread may run makes it look. Python exports this, but keeps it private. */
__attribute__((weak)) PyAPI_FUNC(int)
    _PyEval_AddPendingCall(PyInterpreterState *, int (*)(void *), void *, int); /* NOLINT */

static bool can_interrupt_main_thread(void) {
    return _PyEval_AddPendingCall != NULL;
}

static int do_nothing(void *unused) {
    (void)unused;
    return 0;
}

static void interrupt_main_thread(void) {
    if (can_interrupt_main_thread())
        _PyEval_AddPendingCall(PyInterpreterState_Main(), do_nothing, NULL, 0);
}
#else
static bool can_interrupt_main_thread(void) {
    return true;
}

static void interrupt_main_thread(void) {}
#endif

void samples_ask_main_thread(void) {
    lock();
    if (main_thread.binding && Py_AddPendingCall(give_stack, NULL) == 0)
        interrupt_main_thread();
    else
        POKE(main_thread.request.is_pending, false);
    unlock();
}

/* A host's own code, between its calls of Python, has no script stack. */
static bool runs_python(const PyThreadState *state) {
#if PY_VERSION_HEX < 0x030d0000
    return state->cframe->current_frame != NULL;
#elif PY_VERSION_HEX < 0x030f0000
    return state->current_frame != NULL;
#else
    return state->current_frame != state->base_frame;
#endif
}

static bool ask_for_stack(void *unused) {
    (void)unused;
    if (!PEEK(main_thread.binding) || !runs_python(main_thread.state))
        return false;
    if (request_is_pending(&main_thread.request))
        return true;
    if (PEEK(allocator.is_inside))
        POKE(allocator.has_asked, true);
    else if (!can_interrupt_main_thread() || !messenger_ask_for_stack())
        return false; /* a stack that came late would be a wrong one */
    request_note(&main_thread.request);
    return true;
}

bool samples_ask_if_main_thread(void) {
    return PyThreadState_GetUnchecked() == main_thread.state && ask_for_stack(NULL);
}

void samples_enter_allocator(void) {
    POKE(allocator.is_inside, true);
}

void samples_leave_allocator(void) {
    POKE(allocator.is_inside, false);
    if (PEEK(allocator.has_asked)) {
        POKE(allocator.has_asked, false);
        samples_ask_main_thread();
    }
}

static int enter_main_thread(void *unused) {
    (void)unused;
    if (!main_thread.binding)
        return 0;
    request_stop(&main_thread.request, &main_thread); /* a forked child has entered already */
    main_thread.state = PyThreadState_Get();
    main_thread.request.is_pending = false;
    request_enter_thread(&main_thread.request, (TimelineRunning){main_thread.binding->isolate,
                                                                 ask_for_stack, &main_thread});
    return 0;
}

void samples_start(Binding *binding) {
    if (binding->interpreter != PyInterpreterState_Main())
        return;
    if (!can_interrupt_main_thread())
        binding_note_missing(binding, "_PyEval_AddPendingCall");
    lock();
    POKE(main_thread.binding, binding);
    Py_AddPendingCall(enter_main_thread, NULL);
    unlock();
}

void samples_stop(const Binding *binding) {
    if (binding != PEEK(main_thread.binding))
        return;
    request_stop(&main_thread.request, &main_thread);
    lock();
    POKE(main_thread.binding, NULL);
    unlock();
}
