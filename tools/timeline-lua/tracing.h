/* The process's timeline: set up from the options, and finished however the script leaves. */
#ifndef TIMELINE_LUA_TRACING_H
#define TIMELINE_LUA_TRACING_H

#include "options.h"

/* Returns false, having said why, if a setting is bad. */
bool tracing_start(struct lua_State *L, const Options *options);

#endif
