/* What must happen around each lua_resume. */
#ifndef TIMELINE_LUA_RESUME_H
#define TIMELINE_LUA_RESUME_H

#include "binding.h"

/* Each coroutine needs its own hook. The allocator is shared, and can wait for a rarer moment. */
static inline void follow_calls(Binding *binding, lua_State *L) {
    if (is_on(binding->streams.calls))
        binding_follow_switches(binding, L);
}

/* Returns the value for resume_end. */
static inline lua_State *resume_begin(Binding *binding, lua_State *coroutine) {
    Fibers *fibers = &binding->fibers;
    lua_State *resumer = fibers->running;
    ScriptStack *stack = &binding->stack;
    if (stack_is_wanted(stack) && !binding->closed)
        stack_give(binding, resumer, 0);
    if (stack->depth < MAX_RESUMERS)
        stack->resumers[stack->depth] = resumer;
    /* Relaxed, here and below: pairs with the load in a signal handler on this thread. */
    __atomic_store_n(&fibers->running, coroutine, __ATOMIC_RELAXED);
    if (stack->depth++ == 0 && !stack->stays_on_thread)
        stack_enter_thread(binding);
    if (fibers->sleepers > 0)
        fibers_wake_sleeper(fibers, binding->isolate, coroutine);
    follow_calls(binding, coroutine);
    return resumer;
}

static inline void resume_end(Binding *binding, lua_State *resumer) {
    Fibers *fibers = &binding->fibers;
    lua_State *coroutine = fibers->running;
    __atomic_store_n(&fibers->running, resumer, __ATOMIC_RELAXED);
    /* A coroutine that has yielded or failed still has the stack that it was asked for. */
    if (stack_is_wanted(&binding->stack) && !binding->closed)
        stack_give(binding, coroutine, 0);
    if (--binding->stack.depth == 0 && !binding->stack.stays_on_thread)
        request_leave_thread(&binding->stack.request);
    if (fibers->top != &fibers->main)
        fibers_settle(fibers);
    follow_calls(binding, resumer);
}

#endif
