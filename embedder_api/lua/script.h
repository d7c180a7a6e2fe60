/* The module's functions that record on the Script stream. */
#ifndef TIMELINE_LUA_SCRIPT_H
#define TIMELINE_LUA_SCRIPT_H

#include "binding.h"

typedef struct Span Span;

/* Every function of the module has the binding as its first upvalue. */
static inline Binding *script_binding(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

static inline void script_check_name(lua_State *L, int index) {
    if (!lua_isstring(L, index))
        luaL_typeerror(L, index, "string");
}

/* Adds them to the table on top of the stack. */
void script_add_functions(Binding *binding, lua_State *L);

/* These two are for a function that has the module's two upvalues. If Script is on, this begins a
 * span whose name is first on the stack, and pushes it. Returns how many values it pushed. */
int script_begin_call(lua_State *L);

/* Ends the span, or nil, that is first on the stack. `error` is a place on the stack, or 0. */
void script_end_call(lua_State *L, int error);

/* The first argument, which must be a span or nil, in such a function. NULL for nil. */
Span *script_check_span(lua_State *L);

/* Pushes a span that has begun, in a function that has those upvalues. */
void script_push_span(lua_State *L, TimelineEvent event, const lua_State *coroutine);

/* A span's __close. */
int script_close_span(lua_State *L);

#endif
