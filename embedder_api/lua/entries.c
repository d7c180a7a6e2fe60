#include "entries.h"

#include "calls.h"
#include "rebind.h"
#include "resume.h"
#include "values.h"

#include <dlfcn.h>

PROBE(int, PCALL, (PCALL_PARAMETERS));
PROBE(int, lua_resume, (RESUME_PARAMETERS));
PROBE(int, lua_resetthread, (lua_State * L, lua_State *from));
PROBE(int, lua_closethread, (lua_State * L, lua_State *from));

/* Where the linker has not wrapped a function, its own name leads to it. */
#define ORIGINAL(name, unwrapped) (REAL(name) ? REAL(name) : (unwrapped))

void entries_end_with_status(TimelineEvent event, lua_State *L, int status) {
    if (status == LUA_OK) {
        timeline_end_alone(event);
    } else {
        TIMELINE_ARG(event, "error", values_at(L, -1));
        timeline_end(event);
    }
}

/* No event tells of the requires and calls that a caught error has ended. */
static OUT_OF_LINE void after_error(lua_State *L) {
    Binding *binding = binding_of(L);
    if (!binding || L == binding->fibers.keeper)
        return;
    /* This frame is where the protected call's was, so whatever was deeper is gone. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    while (binding->require_depth > 0 &&
           binding->open_requires[binding->require_depth - 1].c_frame < here)
        timeline_end_unwound(binding->open_requires[--binding->require_depth].event);
    calls_unwind_dead(&binding->fibers, L);
    binding_poll(binding, L); /* the error may have come from a hook that replaced ours */
}

static int protected_call(PCALL_PARAMETERS) {
    int status = ORIGINAL(PCALL, PCALL)(PCALL_ARGUMENTS);
    if (status != LUA_OK)
        after_error(L);
    return status;
}

static OUT_OF_LINE int call_from_c(PCALL_PARAMETERS) {
    Binding *binding = binding_of(L);
    if (!binding || L == binding->fibers.keeper)
        return ORIGINAL(PCALL, PCALL)(PCALL_ARGUMENTS);
    binding_poll(binding, L);
    bool is_outermost = binding->jit && requests_begin_turn(binding, L);
    lua_State *caller = resume_begin(binding, L);
    TimelineEvent event = TIMELINE_BEGIN(binding->streams.api, "lua_pcall");
    int status = protected_call(PCALL_ARGUMENTS);
    resume_end(binding, caller);
    entries_end_with_status(event, L, status);
    if (is_outermost)
        requests_end_turn(binding, L);
    return status;
}

/* A call with a continuation, such as Lua's pcall, gets no span: it may never come back here. */
int WRAP(PCALL)(PCALL_PARAMETERS) {
    return PCALL_MAY_YIELD ? protected_call(PCALL_ARGUMENTS) : call_from_c(PCALL_ARGUMENTS);
}

int __wrap_lua_resume(RESUME_PARAMETERS) {
    Binding *binding = binding_of(RESUMER_OR_RESUMED);
    if (!binding)
        return ORIGINAL(lua_resume, lua_resume)(RESUME_ARGUMENTS);
    bool is_outermost = binding->jit && requests_begin_turn(binding, L);
    lua_State *resumer = resume_begin(binding, L);
    int status = ORIGINAL(lua_resume, lua_resume)(RESUME_ARGUMENTS);
    if (is_outermost)
        requests_end_turn(binding, L);
    resume_end(binding, resumer);
    return status;
}

int entries_resume(Binding *binding, lua_State *L, lua_State *from, int arguments, int *results) {
    lua_State *resumer = resume_begin(binding, L);
    int status = resume_through(ORIGINAL(lua_resume, lua_resume), L, from, arguments, results);
    resume_end(binding, resumer);
    return status;
}

/* Closing a coroutine runs its __close handlers, so it is one last resume. One that closes itself
 * does not come back. */
static int close_coroutine(lua_State *L, lua_State *from,
                           int (*close)(lua_State *L, lua_State *from)) {
    Binding *binding = binding_of(L);
    if (!binding || L == binding->fibers.running)
        return close(L, from);
    lua_State *closer = resume_begin(binding, L);
    int status = close(L, from);
    fibers_unwind_closed(&binding->fibers, L);
    resume_end(binding, closer);
    return status;
}

int __wrap_lua_resetthread(lua_State *L, lua_State *from) {
    return close_coroutine(L, from, ORIGINAL(lua_resetthread, reset_thread));
}

/* The stand-in for coroutine.wrap comes here even if Lua has no such function. */
int __wrap_lua_closethread(lua_State *L, lua_State *from) {
    bool is_missing = REAL(lua_resetthread) && !REAL(lua_closethread);
    return is_missing ? __wrap_lua_resetthread(L, from)
                      : close_coroutine(L, from, ORIGINAL(lua_closethread, close_thread));
}

#define QUOTED(name) #name
#define REDIRECT(name, unwrapped)                                                                  \
    rebind(QUOTED(name), (AnyFunction)ORIGINAL(name, unwrapped), (AnyFunction)WRAP(name))

static bool redirect_all(void) {
    bool found = REDIRECT(PCALL, PCALL);
    found |= REDIRECT(lua_resume, lua_resume);
    if (HAS_CLOSING_VARIABLES && ORIGINAL(lua_resetthread, reset_thread))
        found |= REDIRECT(lua_resetthread, reset_thread);
    if (HAS_CLOSING_VARIABLES && ORIGINAL(lua_closethread, close_thread))
        found |= REDIRECT(lua_closethread, close_thread);
    return found;
}

void entries_redirect(void) {
    /* Relaxed: it pairs with itself, and an old value only has the work done again. */
    static unsigned long long loads_seen;
    unsigned long long loads = rebind_count_loads();
    if (loads == __atomic_load_n(&loads_seen, __ATOMIC_RELAXED))
        return;
    bool found = redirect_all();
    __atomic_store_n(&loads_seen, loads, __ATOMIC_RELAXED);
    Dl_info own;
    /* Others now call the probes, so a plugin that holds them must stay loaded. */
    if (found && dladdr(&loads_seen, &own))
        (void)dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
