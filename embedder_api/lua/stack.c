#include "stack.h"

#include "binding.h"
#include "hooks.h"

enum {
    FRAME_ROOM = TIMELINE_MAX_FRAMES + 1 /* one more shows that the stack was cut */
};

bool stack_ask(Binding *binding) {
    ScriptStack *stack = &binding->stack;
    if (__atomic_load_n(&stack->hook_is_changing, __ATOMIC_RELAXED) ||
        !hooks_interrupt(__atomic_load_n(&binding->fibers.running, __ATOMIC_RELAXED)))
        return false;
    __atomic_store_n(&stack->is_wanted, true, __ATOMIC_RELAXED);
    return true;
}

static size_t add_frames(Binding *binding, lua_State *L, int level, TimelineScriptFrame *frames,
                         size_t count) {
    for (lua_Debug call; count < FRAME_ROOM && lua_getstack(L, level, &call); level++) {
        TimelineLabel label = names_label_of_call(&binding->names, L, &call);
        lua_getinfo(L, "l", &call);
        frames[count++] =
            (TimelineScriptFrame){label, call.currentline > 0 ? (uint32_t)call.currentline : 0};
    }
    return count;
}

/* A coroutine that called into C and back is listed again, and its frames are there already. */
static bool is_listed_later(const ScriptStack *stack, size_t index, size_t end) {
    for (size_t later = index + 1; later < end; later++)
        if (stack->resumers[later] == stack->resumers[index])
            return true;
    return false;
}

void stack_give(Binding *binding, lua_State *L, int skipped) {
    ScriptStack *stack = &binding->stack;
    TimelineScriptFrame frames[FRAME_ROOM];
    __atomic_store_n(&stack->is_wanted, false, __ATOMIC_RELAXED);
    size_t count = add_frames(binding, L, skipped, frames, 0);
    size_t listed = stack->depth < MAX_RESUMERS ? stack->depth : MAX_RESUMERS;
    for (size_t i = listed; i-- > 0;)
        if (stack->resumers[i] != L && !is_listed_later(stack, i, listed))
            count = add_frames(binding, stack->resumers[i], 0, frames, count);
    timeline_give_stack(frames, count);
}

/* A function that is only being called has not run yet, and one that is returning has. */
void stack_give_in_hook(lua_State *L, const lua_Debug *ar) {
    Binding *binding = binding_of(L);
    if (binding && stack_is_wanted(&binding->stack) && L != binding->fibers.keeper) {
        stack_give(binding, L, ar->event == LUA_HOOKCALL);
        timeline_safe_point();
    }
}

static bool ask_for_stack(void *binding) {
    return stack_ask(binding);
}

void stack_enter_thread(Binding *binding) {
    binding->stack.outer =
        timeline_set_running((TimelineRunning){binding->isolate, ask_for_stack, binding});
}

void stack_leave_thread(Binding *binding) {
    timeline_set_running(binding->stack.outer);
}

void stack_stay_on_thread(Binding *binding) {
    if (binding->probed || binding->stack.stays_on_thread)
        return;
    binding->stack.stays_on_thread = true;
    stack_enter_thread(binding);
    binding->stack.outer = (TimelineRunning){0}; /* that may be closed first */
}

void stack_stop(Binding *binding) {
    TimelineRunning running = timeline_set_running((TimelineRunning){0});
    timeline_set_running(running.context == binding ? binding->stack.outer : running);
}
