/* Looks for a name under which a function, given by lua_topointer, is held. For use in a hook: it
 * runs no metamethod, allocates nothing, and gives up after a few thousand values. */
#ifndef TIMELINE_LUA_SEARCH_H
#define TIMELINE_LUA_SEARCH_H

#include "versions/versions.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_NAME = 128
};

/* In the nearest callers' variables, and the tables that those hold. */
bool search_callers(lua_State *L, const void *function, char name[MAX_NAME]);

/* In the module that is named after `file`: "lexer.scan" for "lexer.lua" or "lexer/init.lua". */
bool search_own_module(lua_State *L, const void *function, const char *file, char name[MAX_NAME]);

/* In package.loaded, as "string.format". */
bool search_modules(lua_State *L, const void *function, char name[MAX_NAME]);

/* A variable of the module's own Lua code, after which no function is to be named. */
#define NAMELESS "timeline_callee"

/* Lua gives temporaries and stripped variables names in brackets. */
static inline bool search_is_identifier(const char *name) {
    return name[0] != '(' && name[0] != '\0' && strcmp(name, NAMELESS) != 0;
}

#endif
