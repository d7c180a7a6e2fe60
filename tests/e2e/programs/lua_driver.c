/* A Lua module that runs functions and coroutines from C, as an event loop does. */
#include <lauxlib.h>
#include <unistd.h>

static int call(lua_State *L) {
    lua_pushboolean(L, lua_pcall(L, 0, 0, 0) == 0);
    return 1;
}

static int resume(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, 1);
#if LUA_VERSION_NUM >= 504
    int results;
    lua_pushinteger(L, lua_resume(coroutine, L, 0, &results));
#elif LUA_VERSION_NUM >= 502
    lua_pushinteger(L, lua_resume(coroutine, L, 0));
#else
    lua_pushinteger(L, lua_resume(coroutine, 0));
#endif
    return 1;
}

static int sleep_milliseconds(lua_State *L) {
    usleep((useconds_t)luaL_checkinteger(L, 1) * 1000);
    return 0;
}

int luaopen_driver(lua_State *L);

int luaopen_driver(lua_State *L) {
    lua_newtable(L);
    lua_pushcfunction(L, call);
    lua_setfield(L, -2, "call");
    lua_pushcfunction(L, resume);
    lua_setfield(L, -2, "resume");
    lua_pushcfunction(L, sleep_milliseconds);
    lua_setfield(L, -2, "sleep");
    return 1;
}
