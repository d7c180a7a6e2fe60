/* Lua's collector, compiler and API, seen through the linker's --wrap. */
#ifndef TIMELINE_LUA_PROBES_H
#define TIMELINE_LUA_PROBES_H

#include <lua.h>
#include <stdbool.h>

/* False in the module, and in a host that links Lua as a shared library. */
bool probes_are_linked(void);

/* Whether the collector is generational. It changes nothing, provided that they are linked. */
bool probes_find_generational(lua_State *L);

#endif
