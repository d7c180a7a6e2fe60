/* The Calls stream: a span for each call, from Lua's hook. */
#ifndef TIMELINE_LUA_CALLS_H
#define TIMELINE_LUA_CALLS_H

#include "fibers.h"

/* For call, tail call and return events. It removes itself when it finds the stream off, and may
 * leave a value on the stack. */
void calls_hook(lua_State *L, lua_Debug *ar);

/* Ends the span of the running C function now, so that it can begin or end one of its caller's. */
void calls_step_aside(Fiber *fiber);

/* After the host has caught an error, for which no return event comes. */
void calls_unwind_dead(Fibers *fibers, lua_State *L);

#endif
