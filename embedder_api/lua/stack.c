#include "stack.h"

#include "binding.h"
#include "hooks.h"

bool stack_ask(Binding *binding) {
    ScriptStack *stack = &binding->stack;
    if (binding->jit)
        return profiler_ask(binding);
    if (__atomic_load_n(&stack->hook_is_changing, __ATOMIC_RELAXED) ||
        !hooks_interrupt(__atomic_load_n(&binding->fibers.running, __ATOMIC_RELAXED)))
        return false;
    request_note(&stack->request);
    return true;
}

static void add_frames(Binding *binding, lua_State *L, int level, ScriptFrames *frames) {
    for (lua_Debug call; frames_have_room(frames) && find_call(L, level, &call); level++) {
        TimelineLabel label = names_label_of_call(&binding->names, L, &call);
        lua_getinfo(L, "l", &call);
        frames_add(frames, label, call.currentline);
    }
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
    ScriptFrames frames;
    request_answer(&stack->request, &frames);
    if (stack->activity)
        frames_add(&frames, stack->activity, 0);
    add_frames(binding, L, skipped, &frames);
    size_t listed = stack->depth < MAX_RESUMERS ? stack->depth : MAX_RESUMERS;
    for (size_t i = listed; i-- > 0;)
        if (stack->resumers[i] != L && !is_listed_later(stack, i, listed))
            add_frames(binding, stack->resumers[i], 0, &frames);
    timeline_give_stack(frames.frames, frames.count);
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
    request_enter_thread(&binding->stack.request,
                         (TimelineRunning){binding->isolate, ask_for_stack, binding});
}

void stack_stay_on_thread(Binding *binding) {
    if (binding->probed || binding->stack.stays_on_thread)
        return;
    binding->stack.stays_on_thread = true;
    stack_enter_thread(binding);
    binding->stack.request.outer = (TimelineRunning){0}; /* that may be closed first */
}
