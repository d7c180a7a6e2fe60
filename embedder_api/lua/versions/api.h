/* The binding is written against the API of Lua 5.4. This gives the same names to the other
 * versions, from functions that every release of theirs has. LuaJIT's headers declare some of these
 * names, but the file that is built from them must also load in Lua 5.1. */
#ifndef TIMELINE_LUA_VERSIONS_API_H
#define TIMELINE_LUA_VERSIONS_API_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

_Static_assert(LUA_VERSION_NUM >= 501 && LUA_VERSION_NUM <= 505, "this is for Lua 5.1 to 5.5");

#ifndef LUA_LOADED_TABLE
#define LUA_LOADED_TABLE "_LOADED"
#endif

#if LUA_VERSION_NUM < 504
#define LUA_GNAME "_G"
#define luaL_pushfail lua_pushnil
#define lua_newuserdatauv(L, size, values) lua_newuserdata(L, size)

#define luaL_typeerror raise_type_error
static inline int raise_type_error(lua_State *L, int argument, const char *expected) {
    return luaL_argerror(
        L, argument,
        lua_pushfstring(L, "%s expected, got %s", expected, luaL_typename(L, argument)));
}

#define luaL_argexpected(L, holds, argument, expected)                                             \
    ((void)((holds) || luaL_typeerror(L, argument, expected)))
#endif

#if LUA_VERSION_NUM < 503
static inline int type_on_top(lua_State *L) {
    return lua_type(L, -1);
}

#define lua_getfield(L, table, key) (lua_getfield(L, table, key), type_on_top(L))
#define lua_rawget(L, table) (lua_rawget(L, table), type_on_top(L))
#define lua_rawgeti(L, table, key) (lua_rawgeti(L, table, key), type_on_top(L))
#define lua_getextraspace(L) ((void *)(L))
#define LUA_EXTRASPACE 0

/* Every number is a float here, and lua_Integer may be too narrow for a time or an id. */
#define lua_Integer long long
#define LUA_INTEGER_FMT "%lld"
#define lua_pushinteger(L, integer) lua_pushnumber(L, (lua_Number)(integer))

#define lua_isinteger is_whole_number
static inline bool is_whole(lua_Number number) {
    return number >= -0x1p53 && number <= 0x1p53 && (lua_Number)(lua_Integer)number == number;
}

static inline bool is_whole_number(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TNUMBER && is_whole(lua_tonumber(L, index));
}

#undef lua_tointeger
#define lua_tointeger(L, index) ((lua_Integer)lua_tonumber(L, index))

#define luaL_optinteger(L, argument, absent) optional_whole_number(L, argument, absent)
static inline lua_Integer optional_whole_number(lua_State *L, int argument, lua_Integer absent) {
    if (lua_isnoneornil(L, argument))
        return absent;
    lua_pushnumber(L, luaL_checknumber(L, argument));
    luaL_argcheck(L, is_whole_number(L, -1), argument, "number has no integer representation");
    lua_pop(L, 1);
    return lua_tointeger(L, argument);
}
#endif

#if LUA_VERSION_NUM < 502
#undef LUA_OK
#define LUA_OK 0
#define luaL_checkversion(L) ((void)(L))
#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)

/* `table` must not be counted from the top. */
#define luaL_getsubtable push_subtable
static inline void push_subtable(lua_State *L, int table, const char *key) {
    if (lua_getfield(L, table, key) == LUA_TTABLE)
        return;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setfield(L, table, key);
}

#define luaL_setfuncs set_functions
static inline void set_functions(lua_State *L, const luaL_Reg *functions, int upvalues) {
    for (; functions->name; functions++) {
        for (int i = 0; i < upvalues; i++)
            lua_pushvalue(L, -upvalues);
        lua_pushcclosure(L, functions->func, upvalues);
        lua_setfield(L, -upvalues - 2, functions->name);
    }
    lua_pop(L, upvalues);
}
#endif

/* ---- The functions that get probes, whose parameters differ ---- */

#if LUA_VERSION_NUM < 502
#define PCALL lua_pcall
#define PCALL_PARAMETERS lua_State *L, int arguments, int results, int handler
#define PCALL_ARGUMENTS L, arguments, results, handler
#define PCALL_MAY_YIELD false
#else
#if LUA_VERSION_NUM < 503
typedef int lua_KContext;
typedef lua_CFunction lua_KFunction;
#endif
#define PCALL lua_pcallk
#define PCALL_PARAMETERS                                                                           \
    lua_State *L, int arguments, int results, int handler, lua_KContext context,                   \
        lua_KFunction continuation
#define PCALL_ARGUMENTS L, arguments, results, handler, context, continuation
#define PCALL_MAY_YIELD (continuation != NULL)
#endif

#if LUA_VERSION_NUM < 502
#define RESUME_PARAMETERS lua_State *L, int arguments
#define RESUME_ARGUMENTS L, arguments
#define RESUMER_OR_RESUMED L
#elif LUA_VERSION_NUM < 504
#define RESUME_PARAMETERS lua_State *L, lua_State *from, int arguments
#define RESUME_ARGUMENTS L, from, arguments
#define RESUMER_OR_RESUMED (from ? from : L)
#else
#define RESUME_PARAMETERS lua_State *L, lua_State *from, int arguments, int *results
#define RESUME_ARGUMENTS L, from, arguments, results
#define RESUMER_OR_RESUMED (from ? from : L)
#endif

#endif
