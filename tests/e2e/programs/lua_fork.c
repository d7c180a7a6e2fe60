/* A Lua module with fork and wait. */
#include <lauxlib.h>
#include <sys/wait.h>
#include <unistd.h>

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
    lua_newtable(L);
    lua_pushcfunction(L, fork_process);
    lua_setfield(L, -2, "fork");
    lua_pushcfunction(L, wait_for_children);
    lua_setfield(L, -2, "wait");
    return 1;
}
