/* Running chunks as lua5.4 does: with a traceback on error, and Ctrl-C as an error. */
#ifndef TIMELINE_LUA_CHUNKS_H
#define TIMELINE_LUA_CHUNKS_H

#include <lua.h>
#include <stdbool.h>

/* lua_pcall, returning its status. */
int chunks_call(lua_State *L, int arguments, int results);

/* After a failure, pops the error and prints it; `program` may be NULL. Returns whether all was
 * well. */
bool chunks_report(lua_State *L, const char *program, int status);

#endif
