/* A generator's call and the script's spans inside it are set aside apart, because the spans may
 * stay awake: those of a contextlib.contextmanager go on around the body of the `with`.
 *
 * A generator is known by the address of its exception state. The thread points to that while the
 * generator runs, so no frame object need be made to tell which one an event is about. */
#include "generators.h"

#include "decorator.h"
#include "monitoring.h"

/* A generator that has yielded with a span open. It is in Binding.sleepers until it ends. The
 * thread that switches Calls off ends its call, so any other that may do so takes its critical
 * section. */
typedef struct Sleeper {
    PyObject ob_base;
    PyObject *table, *key;
    const PyCodeObject *code; /* only compared, since it may have died */
    PyObject *death_watch;    /* a weak reference, which calls this object; may be NULL */
    TimelineSuspension call, spans;
    TimelineEvent call_event, decorator_event;
    uint32_t calls_period;
} Sleeper;

/* One run of a generator, up to its next yield or its end. */
typedef struct Turn {
    const _PyErr_StackItem *generator;
    Sleeper *sleeper; /* NULL before the first yield that needs one */
    TimelineMark call_mark, spans_mark;
    bool has_call, has_spans; /* which of those are set */
    bool has_awaiters;        /* the turns below it are theirs, and end with it */

    /* A finalizer throws into its generator, and a weak reference made then is never cleared. */
    bool may_watch_death;

    PyCodeObject *awaiter; /* its code, if it only awaits one that runs: see wake_awaiters */
} Turn;

static bool holds_spans(TimelineSuspension suspension) {
    return suspension.outermost_ != NULL;
}

/* ---- Sleepers ---- */

static void forget_sleeper(Sleeper *sleeper) {
    timeline_abandon(sleeper->spans);
    Py_BEGIN_CRITICAL_SECTION(sleeper);
    timeline_abandon(sleeper->call);
    Py_END_CRITICAL_SECTION();
    Py_CLEAR(sleeper->death_watch);
    if (PyDict_DelItem(sleeper->table, sleeper->key) != 0)
        PyErr_Clear();
}

static PyObject *on_death(PyObject *sleeper, PyObject *args, PyObject *keywords) {
    (void)args, (void)keywords;
    forget_sleeper((Sleeper *)sleeper);
    Py_RETURN_NONE;
}

static void free_sleeper(PyObject *object) {
    Sleeper *sleeper = (Sleeper *)object;
    Py_XDECREF(sleeper->key);
    Py_XDECREF(sleeper->table);
    object_free(object);
}

/* Only the generator's own events and its death take it from the table, so no other thread can. */
static Sleeper *find_sleeper(const Binding *binding, const _PyErr_StackItem *generator) {
    PyObject *key =
        PyDict_GET_SIZE(binding->sleepers) ? PyLong_FromVoidPtr((void *)generator) : NULL;
    PyObject *sleeper = key ? Py_XNewRef(PyDict_GetItem(binding->sleepers, key)) : NULL;
    Py_XDECREF(key);
    if (!key)
        PyErr_Clear();
    return (Sleeper *)sleeper;
}

static Sleeper *add_sleeper(const Binding *binding, const Turn *turn, const PyCodeObject *code) {
    Sleeper *sleeper = (Sleeper *)PyType_GenericAlloc(binding->sleeper_type, 0);
    if (sleeper) {
        sleeper->table = Py_NewRef(binding->sleepers);
        sleeper->key = PyLong_FromVoidPtr((void *)turn->generator);
        sleeper->code = code;
    }
    if (sleeper && sleeper->key &&
        PyDict_SetItem(binding->sleepers, sleeper->key, (PyObject *)sleeper) == 0)
        return sleeper;
    Py_XDECREF(sleeper);
    PyErr_Clear();
    return NULL;
}

/* Python frees a generator with no event unless it sleeps inside a `try` or a `with`. */
static void watch_death(Sleeper *sleeper) {
    PyFrameObject *frame = PyEval_GetFrame();
    PyObject *generator = frame ? PyFrame_GetGenerator(frame) : NULL;
    sleeper->death_watch = generator ? PyWeakref_NewRef(generator, (PyObject *)sleeper) : NULL;
    Py_XDECREF(generator);
    if (!sleeper->death_watch)
        PyErr_Clear();
}

static void for_each_sleeper(const Binding *binding, void (*visit)(Sleeper *sleeper)) {
    PyObject *sleepers = binding->sleepers ? PyDict_Values(binding->sleepers) : NULL;
    for (Py_ssize_t i = 0; sleepers && i < PyList_GET_SIZE(sleepers); i++)
        visit((Sleeper *)PyList_GET_ITEM(sleepers, i));
    if (!succeeded(sleepers))
        PyErr_Clear();
}

static void end_sleeping_call(Sleeper *sleeper) {
    Py_BEGIN_CRITICAL_SECTION(sleeper);
    call_end_switched_off(sleeper->call_event);
    Py_END_CRITICAL_SECTION();
}

void generators_end_sleeping_calls(Binding *binding) {
    for_each_sleeper(binding, end_sleeping_call);
}

bool generators_start(Binding *binding) {
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, AS_SLOT(free_sleeper)}, {Py_tp_call, AS_SLOT(on_death)}, {0, NULL}};
    static PyType_Spec spec = {"timeline.Sleeper", sizeof(Sleeper), 0, FINAL_TYPE, slots};
    binding->sleeper_type = (PyTypeObject *)PyType_FromSpec(&spec);
    binding->sleepers = binding->sleeper_type ? PyDict_New() : NULL;
    return binding->sleepers != NULL;
}

void generators_stop(Binding *binding) {
    for_each_sleeper(binding, forget_sleeper);
}

/* ---- Turns ---- */

static void drop_turns_from(Stacks *stacks, size_t index) {
    while (stacks->turn_count > index)
        Py_XDECREF(stacks->turns[--stacks->turn_count].sleeper);
}

void generators_free_turns(Stacks *stacks) {
    drop_turns_from(stacks, 0);
    free(stacks->turns);
}

/* Once Calls has gone off, no event ends the turns that were kept only for it. */
static void drop_turns_of_old_calls(Thread *thread) {
    uint32_t period = PEEK(thread->binding->calls_period);
    if (thread->stacks.calls_period == period)
        return;
    thread->stacks.calls_period = period;
    size_t kept = 0;
    for (size_t i = 0; i < thread->stacks.turn_count; i++) {
        thread->stacks.turns[i].has_call = false;
        if (thread->stacks.turns[i].has_spans || thread->stacks.turns[i].awaiter)
            thread->stacks.turns[kept++] = thread->stacks.turns[i];
        else
            Py_XDECREF(thread->stacks.turns[i].sleeper);
    }
    thread->stacks.turn_count = kept;
}

static Turn *push_turn(Thread *thread, const _PyErr_StackItem *generator) {
    if (thread->stacks.turn_count == thread->stacks.turn_room) {
        size_t room = 2 * thread->stacks.turn_room + 4;
        Turn *turns = realloc(thread->stacks.turns, room * sizeof *turns);
        if (!turns)
            return NULL;
        thread->stacks.turns = turns;
        thread->stacks.turn_room = room;
    }
    Turn *turn = &thread->stacks.turns[thread->stacks.turn_count++];
    *turn = (Turn){.generator = generator};
    return turn;
}

/* The generator's turn, if it is the innermost. */
static Turn *innermost_turn(Thread *thread, const _PyErr_StackItem *generator) {
    drop_turns_of_old_calls(thread);
    Turn *turn =
        thread->stacks.turn_count ? &thread->stacks.turns[thread->stacks.turn_count - 1] : NULL;
    return turn && turn->generator == generator ? turn : NULL;
}

/* Takes out the turn of the generator that is running, if it has one. Any inside it have ended
 * unseen. */
static bool pop_turn(Thread *thread, Turn *turn) {
    drop_turns_of_old_calls(thread);
    const _PyErr_StackItem *generator = PyThreadState_Get()->exc_info;
    size_t count = thread->stacks.turn_count;
    while (count > 0 && thread->stacks.turns[count - 1].generator != generator)
        count--;
    if (count == 0)
        return false;
    drop_turns_from(&thread->stacks, count);
    *turn = thread->stacks.turns[--thread->stacks.turn_count];
    return true;
}

/* ---- Which generator owns a span ---- */

/* The innermost generator's frame from `frame` outwards, or NULL. It takes the reference. */
static PyFrameObject *generator_frame_from(PyFrameObject *frame) {
    while (frame) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        bool found = code_is_generator(code);
        Py_DECREF(code);
        if (found)
            break;
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    return frame;
}

/* The exception state of a frame's generator, or NULL. Its place in the object is not public, and
 * is learnt from one that runs. That need not be the innermost, since Cython's have no frames. */
static const _PyErr_StackItem *state_of_generator(PyFrameObject *frame) {
    static size_t offset;
    PyObject *generator = PyFrame_GetGenerator(frame);
    if (!generator)
        return NULL;
    for (const _PyErr_StackItem *state = PyThreadState_Get()->exc_info; state && !PEEK(offset);
         state = state->previous_item) {
        size_t distance = (uintptr_t)state - (uintptr_t)generator;
        if (distance < (size_t)Py_TYPE(generator)->tp_basicsize)
            POKE(offset, distance);
    }
    const void *state = PEEK(offset) ? (char *)generator + PEEK(offset) : NULL;
    Py_DECREF(generator);
    return state;
}

/* Gives the spans that open from now on to the generator that runs `frame`, whose reference it
 * takes. That generator's yields are reported from now on. */
static void own_spans(Thread *thread, PyFrameObject *frame) {
    frame = generator_frame_from(frame);
    const _PyErr_StackItem *generator = frame ? state_of_generator(frame) : NULL;
    Turn *turn = generator ? innermost_turn(thread, generator) : NULL;
    if (generator && !(turn && turn->has_spans)) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        bool is_watched = monitoring_watch_code(thread->binding, code);
        Py_DECREF(code);
        turn = innermost_turn(thread, generator); /* a finalizer may have run meanwhile */
        if (is_watched && (turn || (turn = push_turn(thread, generator)))) {
            turn->has_spans = true;
            turn->spans_mark = timeline_mark(thread->binding->isolate);
        }
    }
    Py_XDECREF(frame);
    PyErr_Clear();
}

void generators_own_next_span(Binding *binding) {
    PyThreadState *state = PyThreadState_Get();
    Thread *thread = state->exc_info->previous_item ? thread_current(binding) : NULL;
    const Turn *turn = thread ? innermost_turn(thread, state->exc_info) : NULL;
    if (thread && !(turn && turn->has_spans))
        own_spans(thread, PyThreadState_GetFrame(state));
}

static PyFrameObject *resumer_frame(void) {
    PyFrameObject *frame = PyEval_GetFrame();
    return frame ? PyFrame_GetBack(frame) : NULL;
}

/* The spans go on in whatever has resumed the generator that is running. */
static void hand_over(Thread *thread, TimelineSuspension spans) {
    own_spans(thread, resumer_frame());
    timeline_resume(spans);
}

/* Whether a yield is that of a context manager, to the body of its `with`. */
static bool yields_to_body(const Binding *binding, const PyCodeObject *code, PyObject *value) {
    bool is_await = !(code->co_flags & CO_GENERATOR) &&
                    !((code->co_flags & CO_ASYNC_GENERATOR) &&
                      strcmp(Py_TYPE(value)->tp_name, "async_generator_wrapped_value") == 0);
    PyFrameObject *frame = is_await ? NULL : resumer_frame();
    if (!frame) {
        PyErr_Clear();
        return false;
    }
    PyCodeObject *resumer = PyFrame_GetCode(frame);
    const char *entering = code->co_flags & CO_GENERATOR ? "__enter__" : "__aenter__";
    bool enters = code_is_named(binding, resumer, entering);
    Py_DECREF(resumer);
    Py_DECREF(frame);
    return enters;
}

/* ---- Events ---- */

/* One that began before Calls came on appears from its next resume. */
static void enter_call(Thread *thread, Turn *turn, PyCodeObject *code, Entrance entrance) {
    const Sleeper *sleeper = turn->sleeper;
    bool goes_on = sleeper && holds_spans(sleeper->call) &&
                   sleeper->calls_period == thread->stacks.calls_period;
    if (sleeper && !goes_on)
        timeline_abandon(sleeper->call);
    turn->has_call = true;
    turn->call_mark = timeline_mark(thread->binding->isolate);
    if (goes_on) {
        timeline_resume(sleeper->call);
        call_stack_push(&thread->stacks.calls, code)->event = sleeper->call_event;
    } else if (entrance == ENTERED_BY_THROW) { /* which may be the close of one that has died */
        call_stack_push(&thread->stacks.calls, code)->event = (TimelineEvent){0};
    } else {
        thread_begin_call(thread, code, thread->stacks.calls_period);
    }
}

static void enter(Thread *thread, const _PyErr_StackItem *generator, PyCodeObject *code,
                  Entrance entrance) {
    Binding *binding = thread->binding;
    bool is_awaiter = generator != PyThreadState_Get()->exc_info;
    Sleeper *sleeper = find_sleeper(binding, generator);
    if (sleeper && (entrance == ENTERED_BY_START || sleeper->code != code)) {
        forget_sleeper(sleeper); /* its generator has died unseen, and this one has its address */
        Py_CLEAR(sleeper);
    }
    PyObject *decoration = decoration_of(binding, code);
    bool has_spans = decoration || (sleeper && holds_spans(sleeper->spans));
    bool has_call = binding_still_traces_calls(binding, thread->stacks.calls_period) &&
                    call_stack_reserve(&thread->stacks.calls);
    Turn *turn = has_spans || has_call || is_awaiter ? push_turn(thread, generator) : NULL;
    if (!turn) {
        if (sleeper)
            forget_sleeper(sleeper);
        Py_XDECREF(sleeper);
        return;
    }
    turn->sleeper = sleeper;
    turn->awaiter = is_awaiter ? code : NULL;
    turn->may_watch_death = entrance != ENTERED_BY_THROW;
    if (has_call)
        enter_call(thread, turn, code, entrance);
    if (!has_spans)
        return;
    turn->has_spans = true;
    turn->spans_mark = timeline_mark(binding->isolate);
    if (sleeper)
        timeline_resume(sleeper->spans);
    if (decoration && call_stack_reserve(&thread->stacks.decorated))
        call_stack_push(&thread->stacks.decorated, code)->event =
            entrance == ENTERED_BY_START ? decoration_begin_span(binding, decoration)
            : sleeper                    ? sleeper->decorator_event
                                         : (TimelineEvent){0};
}

static TimelineEvent pop_event(CallStack *stack, const PyCodeObject *code) {
    return call_stack_is_innermost(stack, code) ? stack->open[--stack->depth].event
                                                : (TimelineEvent){0};
}

/* `value` is what it yields; NULL for an awaiter. */
static void put_to_sleep(Thread *thread, Turn turn, PyCodeObject *code, PyObject *value) {
    Binding *binding = thread->binding;
    TimelineSuspension spans = {0}, call = {0};
    TimelineEvent call_event = {0}, decorator_event = pop_event(&thread->stacks.decorated, code);
    if (turn.has_spans)
        spans = timeline_suspend(turn.spans_mark);
    if (turn.has_call && binding_still_traces_calls(binding, thread->stacks.calls_period)) {
        call_event = pop_event(&thread->stacks.calls, code);
        call = timeline_suspend(turn.call_mark);
    }
    if (holds_spans(spans) && value && yields_to_body(binding, code, value)) {
        hand_over(thread, spans);
        spans = (TimelineSuspension){0};
    }
    /* A `with` block's span is ended by the generator's close, and these two are not. */
    bool outlives_generator = holds_spans(call) || !timeline_event_is_empty(decorator_event);
    bool is_needed = outlives_generator || holds_spans(spans);
    Sleeper *sleeper =
        turn.sleeper || !is_needed ? turn.sleeper : add_sleeper(binding, &turn, code);
    if (!sleeper) {
        timeline_abandon(spans);
        timeline_abandon(call);
        return;
    }
    Py_BEGIN_CRITICAL_SECTION(sleeper);
    timeline_abandon(sleeper->call); /* it holds a span only if Calls has gone off since */
    sleeper->call = call;
    sleeper->call_event = call_event;
    if (!binding_still_traces_calls(binding, thread->stacks.calls_period))
        call_end_switched_off(call_event); /* the switch came during a wait, and missed it */
    Py_END_CRITICAL_SECTION();
    sleeper->spans = spans;
    sleeper->decorator_event = decorator_event;
    sleeper->calls_period = thread->stacks.calls_period;
    if (!is_needed)
        forget_sleeper(sleeper);
    else if (outlives_generator && turn.may_watch_death && !sleeper->death_watch)
        watch_death(sleeper);
    Py_DECREF(sleeper);
}

static void put_awaiters_to_sleep(Thread *thread) {
    while (thread->stacks.turn_count > 0 &&
           thread->stacks.turns[thread->stacks.turn_count - 1].awaiter) {
        Turn turn = thread->stacks.turns[--thread->stacks.turn_count];
        put_to_sleep(thread, turn, turn.awaiter, NULL);
    }
}

static bool is_running(const _PyErr_StackItem *generator) {
    const _PyErr_StackItem *state = PyThreadState_Get()->exc_info;
    while (state && state != generator)
        state = state->previous_item;
    return state != NULL;
}

/* Python throws a task's cancellation straight into its innermost coroutine. Those that await it
 * are on the stack meanwhile, but get no event, so they are woken here, outermost first. It takes
 * the reference to `frame`, and returns whether that was an awaiter's. */
static bool wake_awaiters(Thread *thread, PyFrameObject *frame) {
    const _PyErr_StackItem *generator = frame ? state_of_generator(frame) : NULL;
    bool is_awaiter = generator && !is_running(generator);
    if (is_awaiter) {
        wake_awaiters(thread, PyFrame_GetBack(frame));
        PyErr_Clear();
        PyCodeObject *code = PyFrame_GetCode(frame);
        enter(thread, generator, code, ENTERED_BY_THROW);
        Py_DECREF(code);
    }
    Py_XDECREF(frame);
    return is_awaiter;
}

void generators_enter(Thread *thread, PyCodeObject *code, Entrance entrance) {
    drop_turns_of_old_calls(thread);
    bool has_awaiters = false;
    if (entrance == ENTERED_BY_THROW && PyDict_GET_SIZE(thread->binding->sleepers) > 0) {
        PyFrameObject *frame = PyEval_GetFrame();
        has_awaiters = frame && state_of_generator(frame) && wake_awaiters(thread, resumer_frame());
        PyErr_Clear();
    }
    enter(thread, PyThreadState_Get()->exc_info, code, entrance);
    if (!has_awaiters)
        return;
    /* This gives it a turn, and has its next yield reported. */
    own_spans(thread, PyThreadState_GetFrame(PyThreadState_Get()));
    Turn *turn = innermost_turn(thread, PyThreadState_Get()->exc_info);
    if (turn)
        turn->has_awaiters = true;
    else
        put_awaiters_to_sleep(thread);
}

void generators_yield(Thread *thread, PyCodeObject *code, PyObject *value) {
    Turn turn;
    if (!pop_turn(thread, &turn))
        return;
    put_to_sleep(thread, turn, code, value);
    if (turn.has_awaiters)
        put_awaiters_to_sleep(thread);
}

void generators_end(Thread *thread, PyCodeObject *code, bool unwound) {
    Turn turn;
    if (!pop_turn(thread, &turn))
        return;
    /* An __aenter__ returns with its span open. */
    TimelineSuspension spans = {0};
    if (turn.has_spans)
        spans = timeline_suspend(turn.spans_mark);
    if (turn.has_call)
        thread_end_call(thread, code, unwound);
    if (turn.has_call && turn.sleeper)
        timeline_unwind(turn.call_mark); /* tells the core that what it resumed is over */
    if (holds_spans(spans))
        hand_over(thread, spans);
    if (turn.sleeper)
        forget_sleeper(turn.sleeper);
    Py_XDECREF(turn.sleeper);
    if (turn.has_awaiters)
        put_awaiters_to_sleep(thread);
}
