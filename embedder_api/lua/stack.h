/* The script's stack, for samples. Lua's cannot be read in a signal handler or an allocator, so
 * asking sets a hook, which gives the stack at the next instruction, call or return and then goes.
 */
#ifndef TIMELINE_LUA_STACK_H
#define TIMELINE_LUA_STACK_H

#include "embedder_api/vm/stack_request.h"

#include "versions/versions.h"

#include <timeline.h>

typedef struct Binding Binding;

enum {
    MAX_RESUMERS = 32
};

typedef struct ScriptStack {
    StackRequest request;
    /* A script is setting or getting its own hook. Relaxed: pairs with the load in stack_ask. */
    bool hook_is_changing;
    TimelineLabel activity; /* an innermost frame for what Lua itself is doing, or 0 */

    size_t depth; /* of resumes and protected calls from C; the outermost are listed */
    lua_State *resumers[MAX_RESUMERS];
    bool stays_on_thread; /* so the thread runs it even outside those */
} ScriptStack;

/* Safe in a signal handler and in the allocator. False if no stack will be given. */
bool stack_ask(Binding *binding);

static inline bool stack_is_wanted(const ScriptStack *stack) {
    return request_is_pending(&stack->request);
}

/* Gives the stack of `L` and of what resumed it, less its innermost `skipped` calls. */
void stack_give(Binding *binding, lua_State *L, int skipped);

/* The same in any hook, if it is wanted. */
void stack_give_in_hook(lua_State *L, const lua_Debug *ar);

/* This thread runs the state, until request_leave_thread. */
void stack_enter_thread(Binding *binding);

/* For a state that never moves to another thread. Only then can one without probes be asked. */
void stack_stay_on_thread(Binding *binding);

#endif
