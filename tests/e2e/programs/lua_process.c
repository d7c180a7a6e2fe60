/* A Lua module with what a server needs: it forks, sleeps, and runs functions and coroutines. */
#include <lauxlib.h>
#include <sys/wait.h>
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

static int fork_process(lua_State *L) {
    lua_pushinteger(L, fork());
    return 1;
}

static int wait_for_children(lua_State *L) {
    for (int status; wait(&status) > 0;) {
        if (status != 0)
            return luaL_error(L, "a child failed");
    }
    return 0;
}

int luaopen_process(lua_State *L);

int luaopen_process(lua_State *L) {
    static const luaL_Reg functions[] = {{"call", call},
                                         {"resume", resume},
                                         {"sleep", sleep_milliseconds},
                                         {"fork", fork_process},
                                         {"wait", wait_for_children}};
    lua_newtable(L);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        lua_pushcfunction(L, functions[i].func);
        lua_setfield(L, -2, functions[i].name);
    }
    return 1;
}
