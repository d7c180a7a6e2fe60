/* The module's functions that record on the Script stream. */
#ifndef TIMELINE_LUA_SCRIPT_H
#define TIMELINE_LUA_SCRIPT_H

#include "binding.h"

/* Every function of the module has the binding as its first upvalue. */
static inline Binding *script_binding(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* Adds them to the table on top of the stack. */
void script_add_functions(Binding *binding, lua_State *L);

/* A span's __close. */
int script_close_span(lua_State *L);

#endif
