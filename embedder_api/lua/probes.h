/* Lua's collector, its compiler and lua_close, seen through the linker's --wrap. */
#ifndef TIMELINE_LUA_PROBES_H
#define TIMELINE_LUA_PROBES_H

#include "versions/versions.h"

#include <stdbool.h>

/* The module is built without probes.c, so these are weak. */
__attribute__((weak, visibility("default"))) void __real_luaC_step(lua_State *L);

/* Whether the collector is generational. It changes nothing, provided that they are linked. */
__attribute__((weak, visibility("hidden"))) bool probes_find_generational(lua_State *L);

/* False in the module, and in a host that links Lua as a shared library. */
static inline bool probes_are_linked(void) {
    return probes_find_generational && __real_luaC_step;
}

#endif
