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
    static const luaL_Reg functions[] = {{"fork", fork_process}, {"wait", wait_for_children}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
