/* A coroutine has one hook. The binding shares it with whatever hook the script or host has set.
 * These calls are safe in a signal handler on the state's thread. */
#ifndef TIMELINE_LUA_HOOKS_H
#define TIMELINE_LUA_HOOKS_H

#include "versions/versions.h"

#include <stdbool.h>

/* Has calls_hook see the coroutine's calls and returns, if it does not already. */
void hooks_install(lua_State *L);

/* Has the coroutine give its stack at its next event. False if it cannot be hooked now. */
bool hooks_interrupt(lua_State *L);

/* Leaves the coroutine with the hook that it had. Returns whether ours was there. */
bool hooks_remove(lua_State *L);

#endif
