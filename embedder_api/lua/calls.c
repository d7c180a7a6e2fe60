/* Lua reports no return for the calls that an error unwinds, and reports returns of calls that
 * began before the hook was set. So each event is matched against the fiber's frames by Lua's own
 * record of the call, and the frames that it proves dead are closed as unwound. */
#include "calls.h"

#include "binding.h"
#include "hooks.h"
#include "script.h"

#include <stdlib.h>

enum {
    FIRST_FRAMES = 16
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
    fiber->frames = frames;
    fiber->room = room;
    return true;
}

static void on_return(Fiber *fiber, const lua_Debug *ar) {
    if (is_innermost(fiber, ar->i_ci) || unwind_to(fiber, ar->i_ci))
        timeline_end_alone(fiber->frames[--fiber->depth].event);
}

static void on_call(Binding *binding, Fiber *fiber, lua_State *L, lua_Debug *ar) {
    /* Lua restores the stack after a hook, but a guest hook runs before that. */
    lua_getinfo(L, "f", ar);
    if (ar->event == LUA_HOOKTAILCALL) {
        on_return(fiber, ar);
    } else {
        lua_Debug caller;
        if (!lua_getstack(L, 1, &caller))
            caller.i_ci = NULL;
        /* A span that is closed after an error unwinds the calls inside it, and no others. */
        if (!is_innermost(fiber, caller.i_ci) && lua_tocfunction(L, -1) != script_close_span)
            unwind_to(fiber, caller.i_ci);
    }
    if (fiber->depth < fiber->room || grow(fiber)) {
        TimelineLabel label = names_recall(&binding->names, lua_topointer(L, -1));
        Frame *frame = &fiber->frames[fiber->depth++];
        frame->call = ar->i_ci;
        frame->event = label ? timeline_begin(binding->calls, label)
                             : names_begin_call(&binding->names, binding->calls, fiber, ar);
    }
    lua_pop(L, 1);
}

/* With the hook gone no return will be seen, so the open calls end here. */
static void switch_off(Binding *binding, lua_State *L) {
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

void calls_hook(lua_State *L, lua_Debug *ar) {
    Binding *binding = binding_of(L);
    if (!binding || !is_on(binding->calls)) {
        switch_off(binding, L);
        return;
    }
    Fiber *fiber = fibers_current(&binding->fibers, binding->isolate, L);
    if (!fiber)
        return;
    if (ar->event == LUA_HOOKRET) {
        on_return(fiber, ar);
        return;
    }
    if (wake_take(&binding->wake))
        heap_follow_switches(binding, L);
    on_call(binding, fiber, L, ar);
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
