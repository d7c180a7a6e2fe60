#include "calls.h"

#include "binding.h"
#include "hooks.h"
#include "script.h"

/* Makes the innermost call the caller's, and room for one more. The function is on the stack. */
static OUT_OF_LINE bool find_caller(Fiber *fiber, const lua_Debug *ar) {
    lua_Debug caller;
    if (!lua_getstack(fiber->state, 1, &caller))
        caller.i_ci = NULL;
    /* A span that is closed after an error unwinds the calls inside it, and no others. */
    bool in_place = call_stack_is_innermost(&fiber->calls, caller.i_ci) ||
                    (lua_tocfunction(fiber->state, -1) != script_close_span &&
                     call_stack_unwind_to(&fiber->calls, caller.i_ci));
    if (in_place)
        call_stack_top(&fiber->calls)->callee = ar->i_ci;
    return call_stack_reserve(&fiber->calls);
}

/* It leaves the function on the stack, which Lua restores after a hook. */
static OUT_OF_LINE void on_call(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    if (wake_take(&binding->wake))
        heap_follow_switches(binding, L);
    lua_getinfo(L, "f", ar);
    if (ar->event == LUA_HOOKTAILCALL)
        call_stack_return(&fiber->calls, ar->i_ci);
    /* Lua reuses a call's record for each of the calls that it makes. */
    bool as_before = fiber->calls.depth > 0 && fiber->calls.depth < fiber->calls.room &&
                     call_stack_top(&fiber->calls)->callee == ar->i_ci;
    if (!as_before && !find_caller(fiber, ar))
        return;
    OpenCall *call = call_stack_push(&fiber->calls, ar->i_ci);
    TimelineLabel label = labels_at_address(&binding->names.labels, lua_topointer(L, -1));
    call->event = label ? timeline_begin(binding->calls, label)
                        : names_begin_call(&binding->names, binding->calls, fiber, ar);
}

void calls_switch_off(Binding *binding, lua_State *L) {
    hooks_remove(L);
    if (!binding)
        return;
    Fiber *fiber = fibers_current(&binding->fibers, binding->isolate, L);
    if (fiber)
        call_stack_switch_off(&fiber->calls);
    binding_poll(binding, L);
}

static inline void on_event(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    if (ar->event == LUA_HOOKRET)
        call_stack_return(&fiber->calls, ar->i_ci);
    else
        on_call(L, ar, binding, fiber);
}

static OUT_OF_LINE void on_any_event(lua_State *L, lua_Debug *ar) {
    Binding *binding = binding_of(L);
    if (!binding || !is_on(binding->calls)) {
        calls_switch_off(binding, L);
        return;
    }
    Fiber *fiber = fibers_current(&binding->fibers, binding->isolate, L);
    if (fiber)
        on_event(L, ar, binding, fiber);
}

/* The common case saves no registers, and leaves by a tail call. */
void calls_hook(lua_State *L, lua_Debug *ar) {
    Binding *binding = binding_cache.binding;
    if (binding_is_cached(L) && binding->fibers.top == &binding->fibers.main &&
        is_on(binding->calls))
        on_event(L, ar, binding, &binding->fibers.main);
    else
        on_any_event(L, ar);
}

void calls_step_aside(Fiber *fiber) {
    lua_Debug running;
    if (lua_getstack(fiber->state, 0, &running) &&
        call_stack_is_innermost(&fiber->calls, running.i_ci))
        timeline_end(call_stack_top(&fiber->calls)->event);
}

void calls_unwind_dead(Fibers *fibers, lua_State *L) {
    lua_Debug catcher;
    if (fibers->top->state == L)
        call_stack_unwind_to(&fibers->top->calls,
                             lua_getstack(L, 0, &catcher) ? catcher.i_ci : NULL);
}
