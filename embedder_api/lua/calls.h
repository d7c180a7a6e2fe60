/* The Calls stream: a span for each call, from Lua's hook. */
#ifndef TIMELINE_LUA_CALLS_H
#define TIMELINE_LUA_CALLS_H

#include "binding.h"

/* For call, tail call and return events. It removes itself when it finds the stream off, and may
 * leave a value on the stack. */
void calls_hook(lua_State *L, lua_Debug *ar);

/* Ends the span of the running C function now, so that it can begin or end one of its caller's. */
void calls_step_aside(Fiber *fiber);

/* The same for the innermost `levels` calls, which must all be the module's own. */
void calls_step_aside_levels(Binding *binding, lua_State *L, int levels);

/* After the host has caught an error, for which no return event comes. */
void calls_unwind_dead(Fibers *fibers, lua_State *L);

/* Removes the hook. No return will then be seen, so the open calls end. `binding` may be NULL. */
void calls_switch_off(Binding *binding, lua_State *L);

#endif
