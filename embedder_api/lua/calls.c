/* Lua reports no return for the calls that an error unwinds, and reports returns of calls that
 * began before the hook was set. So each event is matched against the fiber's frames by Lua's own
 * record of the call, and the frames that it proves dead are closed as unwound. */
#include "calls.h"

#include "binding.h"
#include "hooks.h"
#include "script.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_FRAMES = 4
};

static bool is_innermost(const Fiber *fiber, const struct CallInfo *call) {
    return fiber->depth > 0 && fiber->frames[fiber->depth - 1].call == call;
}

/* Closes the frames inside `call`: all of them if it has none. Returns whether it has one. */
static bool unwind_to(Fiber *fiber, const struct CallInfo *call) {
    size_t depth = fiber->depth;
    while (depth > 0 && fiber->frames[depth - 1].call != call)
        depth--;
    for (size_t dead = depth; dead < fiber->depth; dead++)
        timeline_end_unwound(fiber->frames[dead].event);
    fiber->depth = depth;
    return depth > 0;
}

static bool grow(Fiber *fiber) {
    size_t room = fiber->room ? 2 * fiber->room : FIRST_FRAMES;
    Frame *frames = realloc(fiber->frames, room * sizeof *frames);
    if (!frames)
        return false;
    memset(frames + fiber->room, 0, (room - fiber->room) * sizeof *frames);
    fiber->frames = frames;
    fiber->room = room;
    return true;
}

static OUT_OF_LINE void return_past_dead_calls(Fiber *fiber, const lua_Debug *ar) {
    if (unwind_to(fiber, ar->i_ci))
        timeline_end_alone(fiber->frames[--fiber->depth].event);
}

static inline void on_return(Fiber *fiber, const lua_Debug *ar) {
    if (is_innermost(fiber, ar->i_ci))
        timeline_end_alone(fiber->frames[--fiber->depth].event);
    else
        return_past_dead_calls(fiber, ar);
}

/* Makes the innermost frame the caller's, and room for one more. The function is on the stack. */
static OUT_OF_LINE bool find_caller(Fiber *fiber, const lua_Debug *ar) {
    lua_Debug caller;
    if (!lua_getstack(fiber->state, 1, &caller))
        caller.i_ci = NULL;
    /* A span that is closed after an error unwinds the calls inside it, and no others. */
    bool in_place =
        is_innermost(fiber, caller.i_ci) ||
        (lua_tocfunction(fiber->state, -1) != script_close_span && unwind_to(fiber, caller.i_ci));
    if (in_place)
        fiber->frames[fiber->depth - 1].callee = ar->i_ci;
    return fiber->depth < fiber->room || grow(fiber);
}

/* It leaves the function on the stack, which Lua restores after a hook. */
static OUT_OF_LINE void on_call(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    if (wake_take(&binding->wake))
        heap_follow_switches(binding, L);
    lua_getinfo(L, "f", ar);
    if (ar->event == LUA_HOOKTAILCALL)
        on_return(fiber, ar);
    /* Lua reuses a call's record for each of the calls that it makes. */
    bool as_before = fiber->depth > 0 && fiber->depth < fiber->room &&
                     fiber->frames[fiber->depth - 1].callee == ar->i_ci;
    if (!as_before && !find_caller(fiber, ar))
        return;
    Frame *frame = &fiber->frames[fiber->depth++];
    if (frame->call != ar->i_ci)
        *frame = (Frame){.call = ar->i_ci};
    TimelineLabel label = names_recall(&binding->names, lua_topointer(L, -1));
    frame->event = label ? timeline_begin(binding->calls, label)
                         : names_begin_call(&binding->names, binding->calls, fiber, ar);
}

void calls_switch_off(Binding *binding, lua_State *L) {
    hooks_remove(L);
    if (!binding)
        return;
    Fiber *fiber = fibers_current(&binding->fibers, binding->isolate, L);
    while (fiber && fiber->depth > 0) {
        TimelineEvent event = fiber->frames[--fiber->depth].event;
        TIMELINE_ARG(event, "cut", "Calls was switched off");
        timeline_end_alone(event);
    }
    binding_poll(binding, L);
}

static inline void on_event(lua_State *L, lua_Debug *ar, Binding *binding, Fiber *fiber) {
    if (ar->event == LUA_HOOKRET)
        on_return(fiber, ar);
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
    if (fiber->depth > 0 && lua_getstack(fiber->state, 0, &running) &&
        is_innermost(fiber, running.i_ci))
        timeline_end(fiber->frames[fiber->depth - 1].event);
}

void calls_unwind_dead(Fibers *fibers, lua_State *L) {
    lua_Debug catcher;
    if (fibers->top->state == L)
        unwind_to(fibers->top, lua_getstack(L, 0, &catcher) ? catcher.i_ci : NULL);
}
