/* Replacements for the few library functions that the binding must see. Each does its original's
 * work in the same Lua frame, so results, messages and tracebacks stay as they were. */
#ifndef TIMELINE_LUA_STAND_INS_H
#define TIMELINE_LUA_STAND_INS_H

#include "binding.h"

/* May raise a memory error. */
void stand_ins_install(Binding *binding, lua_State *L);

#endif
