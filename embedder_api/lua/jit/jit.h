/* What the binding adds on LuaJIT. Only the module for 5.1 is built with this folder, so these are
 * weak. Call the first on LuaJIT, and the others for a binding that has its `jit`. */
#ifndef TIMELINE_LUA_JIT_JIT_H
#define TIMELINE_LUA_JIT_JIT_H

#include "embedder_api/lua/versions/versions.h"

#include <stdbool.h>

typedef struct Binding Binding;
typedef struct Jit Jit;

#define ONLY_FOR_LUAJIT __attribute__((weak, visibility("hidden")))

/* Completes the module on top of the stack. May raise a memory error. */
ONLY_FOR_LUAJIT void jit_open(Binding *binding, lua_State *L);
ONLY_FOR_LUAJIT void jit_close(Binding *binding);

/* These do the work of binding_poll and stack_ask. */
ONLY_FOR_LUAJIT void profiler_follow_switches(Binding *binding, lua_State *L);
ONLY_FOR_LUAJIT bool profiler_ask(Binding *binding);

/* A turn is one call by which the host runs `L`. End it only if beginning it returned true. */
ONLY_FOR_LUAJIT bool requests_begin_turn(Binding *binding, lua_State *L);
ONLY_FOR_LUAJIT void requests_end_turn(Binding *binding, lua_State *L);

#endif
