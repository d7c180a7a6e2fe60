/* A host that makes states with the allocator of an attached one, and uses them on other threads
 * and after that one is closed. The argument is the list of streams. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <timeline_lua.h>

#if LUA_VERSION_NUM >= 505
#define lua_newstate(allocate, user_data) lua_newstate(allocate, user_data, 0)
#endif

static const char garbage[] = "local t = {} for i = 1, 2e4 do t[i] = function() return i end end";

static void *run(void *state) {
    return luaL_dostring(state, garbage) == 0 ? NULL : state;
}

int main(int argc, char **argv) {
    lua_State *first = luaL_newstate();
    if (!timeline_lua_attach(first, "first",
                             &(TimelineLuaOptions){.isolate = {.streams = argv[argc - 1]}}))
        return 2;
    void *user_data, *failed;
    lua_Alloc allocate = lua_getallocf(first, &user_data);
    lua_State *second = lua_newstate(allocate, user_data);
    pthread_t thread;
    if (!user_data || pthread_create(&thread, NULL, run, second) != 0 || run(first))
        return 3;
    void *user_data_now;
    lua_getallocf(first, &user_data_now);
    if (user_data_now == user_data)
        return 5; /* the second state's blocks would count as the first's */
    lua_close(first);
    if (pthread_join(thread, &failed) != 0 || failed || run(second))
        return 4;
    lua_State *third = lua_newstate(allocate, user_data);
    lua_close(second);
    failed = run(third);
    lua_close(third);
    return failed != NULL;
}
