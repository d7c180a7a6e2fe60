#ifndef TIMELINE_LUA_PROMPT_H
#define TIMELINE_LUA_PROMPT_H

#include <lua.h>

/* Reads, runs and prints until the input ends. It empties the stack. */
void prompt_run(lua_State *L);

#endif
