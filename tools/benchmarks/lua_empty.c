/* The Lua module "empty": the floors that a tracer for Lua stands on. */
#include <lauxlib.h>
#include <time.h>

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

static void ignore_event(lua_State *L, lua_Debug *ar) {
    (void)L;
    (void)ar;
}

static int set_hook(lua_State *L) {
    lua_sethook(L, ignore_event, LUA_MASKCALL | LUA_MASKRET, 0);
    return 0;
}

/* Lua seeds its string hashes from the time, and a program's instructions vary with the seed by
 * more than tracing adds. Preloading this file takes that away. */
time_t time(time_t *result) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    if (result)
        *result = 0;
    return 0;
}

int luaopen_empty(lua_State *L);

int luaopen_empty(lua_State *L) {
    lua_newtable(L);
    lua_pushcfunction(L, do_nothing);
    lua_setfield(L, -2, "call");
    lua_pushcfunction(L, set_hook);
    lua_setfield(L, -2, "hook");
    return 1;
}
