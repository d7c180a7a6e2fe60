/* Samples. Hooks do not run in compiled code, so only LuaJIT's profiler can say where that is. Its
 * own timer counts the CPU time of every thread, and stops at a fork. So that is left off, and each
 * of the library's samples calls the profiler's signal handler instead. */
#include "state.h"

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

typedef void (*SignalHandler)(int signal);
typedef void (*ProfileCallback)(void *context, lua_State *L, int samples, int activity);

/* These are new in LuaJIT 2.1. */
void profile_start(lua_State *L, const char *mode, ProfileCallback callback, void *context)
    WEAK_IMPORT("luaJIT_profile_start");
void profile_stop(lua_State *L) WEAK_IMPORT("luaJIT_profile_stop");

/* Among the hooks' flags. In either case the profiler ignores its signal, and cannot be started. */
enum {
    IN_VM_EVENT = 0x20,
    IN_FINALIZER = 0x40
};

enum {
    STACK_IS_WANTED = 0x80,       /* among those flags too */
    DISPATCHES_TO_PROFILER = 0x40 /* in the byte after them, which is the mode of dispatch */
};

/* LuaJIT has one profiler for the process. These change under the lock of the bindings. Relaxed:
 * they pair with the loads of a handler, which goes on only on the thread that stored them. */
static Binding *profiled;
static pthread_t profiled_thread;
static SignalHandler profiler_handler;

/* With the timer on, the profiler is working for a script, as it does for jit.p. */
static bool signal_is_idle_with(SignalHandler handler) {
    struct sigaction action;
    struct itimerval timer;
    return sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == handler &&
           getitimer(ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_value);
}

/* Whether profiler_follow_switches has anything to do. */
static bool is_behind(const Jit *jit) {
    bool is_wanted = is_on(jit->samples) || is_on(jit->binding->streams.heap_samples);
    if (__atomic_load_n(&jit->is_profiled, __ATOMIC_RELAXED))
        return !is_wanted || __atomic_load_n(&jit->lost_signal, __ATOMIC_RELAXED);
    return is_wanted && !(__atomic_load_n(&jit->is_waiting, __ATOMIC_RELAXED) &&
                          __atomic_load_n(&profiled, __ATOMIC_RELAXED));
}

/* ---- Giving the stack ---- */

static void give_stack(Binding *binding, lua_State *L, int activity) {
    ScriptStack *stack = &binding->stack;
    if (!stack_is_wanted(stack))
        return;
    /* Outside the calls that the probes see, this may be the host's own time, from before it
     * called the function that is on the stack now. */
    if (activity == 'C' && stack->depth == 0 && !binding->is_interpreter) {
        ScriptFrames none;
        request_answer(&stack->request, &none);
        timeline_give_stack(NULL, 0);
        return;
    }
    if (activity == 'G' || activity == 'J')
        stack->activity =
            timeline_label(activity == 'G' ? "(garbage collector)" : "(JIT compiler)");
    stack_give(binding, L, 0);
    stack->activity = 0;
    timeline_safe_point();
}

static void on_profile(void *binding, lua_State *L, int samples, int activity) {
    (void)samples;
    give_stack(binding, L, activity);
}

static void on_next_instruction(lua_State *L, lua_Debug *ar) {
    (void)ar;
    lua_sethook(L, NULL, 0, 0);
    Binding *binding = binding_of(L);
    if (binding) {
        give_stack(binding, L, 'G'); /* only a sample of a finalizer asks in this way */
        profiler_follow_switches(binding, L);
    }
}

/* It leaves a hook of the script's alone. All coroutines share one. */
static bool interrupt(const Binding *binding) {
    lua_Hook hook = lua_gethook(binding->main);
    if (!hook)
        lua_sethook(binding->main, on_next_instruction, LUA_MASKCOUNT, 1);
    return !hook || hook == on_next_instruction;
}

/* LuaJIT's handler raises a flag that makes compiled code leave its trace, and fills the table of
 * dispatch with a hook that lowers it. If it has interrupted another change of that table, the hook
 * is overwritten, and a trace can then be left and entered again for ever. So each sample first
 * takes back what is left of the last request, and the handler does all its work again. */
static void ask_profiler(const Jit *jit) {
    /* In this order, since a sample may interrupt an allocator that is here. */
    jit->hook_flags[1] &= (uint8_t)~DISPATCHES_TO_PROFILER;
    jit->hook_flags[0] &= (uint8_t)~STACK_IS_WANTED;
    profiler_handler(SIGPROF);
}

/* When another thread switches Samples off, there is no next sample. */
static void lower_flag_if_off(TimelineObserver *observer, TimelineChange change,
                              TimelineIsolate *isolate) {
    const Jit *jit = (const Jit *)((const char *)observer - offsetof(Jit, observer));
    bool is_ours = isolate == jit->binding->isolate || isolate == TIMELINE_ALL_ISOLATES;
    if (change != TIMELINE_ISOLATE_STARTED && is_ours && !is_on(jit->samples))
        /* Relaxed: it pairs with the tests in compiled code, and orders nothing. */
        __atomic_fetch_and(jit->hook_flags, (uint8_t)~STACK_IS_WANTED, __ATOMIC_RELAXED);
}

/* A forked child starts with no observers. */
static void observe_again_in_child(void) {
    if (profiled)
        timeline_observer_add(&profiled->jit->observer);
}

__attribute__((constructor)) static void follow_forks(void) {
    pthread_atfork(NULL, NULL, observe_again_in_child);
}

bool profiler_ask(Binding *binding) {
    Jit *jit = binding->jit;
    bool is_profiled = __atomic_load_n(&jit->is_profiled, __ATOMIC_RELAXED);
    if (is_profiled && !signal_is_idle_with(profiler_handler))
        __atomic_store_n(&jit->lost_signal, true, __ATOMIC_RELAXED);
    if (is_behind(jit)) {
        interrupt(binding); /* another thread has switched the stream on */
        return false;
    }
    uint8_t flags = *jit->hook_flags;
    if (!is_profiled || flags & IN_VM_EVENT || (flags & IN_FINALIZER && !interrupt(binding)))
        return false;
    if (!(flags & IN_FINALIZER))
        ask_profiler(jit);
    request_note(&binding->stack.request);
    return true;
}

/* ---- Starting and stopping ---- */

/* For the call from the host in which the module was loaded, which no probe saw begin. This thread
 * goes on asking after the state has moved to another, or has been closed. */
static bool ask_profiled_state(void *unused) {
    (void)unused;
    Binding *binding = __atomic_load_n(&profiled, __ATOMIC_RELAXED);
    return binding &&
           pthread_equal(__atomic_load_n(&profiled_thread, __ATOMIC_RELAXED), pthread_self()) &&
           profiler_ask(binding);
}

/* Returns why it never can, or NULL. */
static const char *start(Binding *binding, lua_State *L) {
    if (!profile_start)
        return "this LuaJIT has no profiler";
    if (!private_fields_are_known)
        return "this LuaJIT's state differs from that of 2.1";
    if (profiled) {
        /* nginx has one state, but makes the next before it closes the last. */
        if (!binding->jit->is_waiting && !binding->jit->hosts_resume)
            (void)fprintf(stderr,
                          "timeline: samples of %s have no script stacks while LuaJIT's one "
                          "profiler serves another state\n",
                          timeline_isolate_name(binding->isolate));
        __atomic_store_n(&binding->jit->is_waiting, true, __ATOMIC_RELAXED);
        return NULL;
    }
    if (!signal_is_idle_with(SIG_DFL))
        return "LuaJIT's profiler needs SIGPROF, which jit.p or another profiler has taken";
    /* Compiled code then looks for a sample at each line. The interval is longer than any wait. */
    profile_start(L, "li100000000", on_profile, binding);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    struct sigaction action;
    sigaction(SIGPROF, NULL, &action);
    profiler_handler = action.sa_handler;
    binding->jit->observer.changed = lower_flag_if_off;
    __atomic_store_n(&profiled, binding, __ATOMIC_RELAXED);
    __atomic_store_n(&binding->jit->is_profiled, true, __ATOMIC_RELAXED);
    return NULL;
}

/* lua_close stops the profiler itself. */
void profiler_forget(Binding *binding) {
    if (binding->jit->is_profiled)
        timeline_observer_remove(&binding->jit->observer);
    __atomic_store_n(&binding->jit->is_profiled, false, __ATOMIC_RELAXED);
    __atomic_store_n(&binding->jit->lost_signal, false, __ATOMIC_RELAXED);
    bindings_lock();
    if (profiled == binding)
        __atomic_store_n(&profiled, NULL, __ATOMIC_RELAXED);
    bindings_unlock();
}

void profiler_follow_switches(Binding *binding, lua_State *L) {
    Jit *jit = binding->jit;
    if (is_behind(jit) && !(*jit->hook_flags & (IN_VM_EVENT | IN_FINALIZER))) {
        bool is_ours = jit->is_profiled && signal_is_idle_with(profiler_handler);
        profiler_forget(binding);
        if (is_ours)
            profile_stop(L);
        bindings_lock();
        const char *refusal = is_behind(jit) ? start(binding, L) : NULL;
        bindings_unlock();
        if (jit->is_profiled)
            timeline_observer_add(&jit->observer);
        if (refusal) {
            binding_refuse(jit->samples, "Samples", refusal);
            binding_refuse(binding->streams.heap_samples, "HeapSamples", refusal);
        } else if (jit->is_profiled && binding->stack.depth == 0 &&
                   !binding->stack.stays_on_thread) {
            timeline_set_running((TimelineRunning){binding->isolate, ask_profiled_state, NULL});
        }
    }
    if (jit->is_profiled)
        __atomic_store_n(&profiled_thread, pthread_self(), __ATOMIC_RELAXED);
}
