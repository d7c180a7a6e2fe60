/* A host whose Lua seems to have been changed: its private fields are not where the binding expects
 * them. It runs its argument. */
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

#if LUA_VERSION_NUM < 502
/* LuaJIT's flags then never show a hook. */
int lua_sethook(lua_State *L, lua_Hook hook, int mask, int count) {
    (void)L, (void)hook, (void)mask, (void)count;
    return 1;
}
#else
static lua_Hook hidden;

/* A call's record then starts with a small number. */
static void disguise(lua_State *L, lua_Debug *ar) {
    static size_t record[16] = {8};
    lua_Debug changed = *ar;
    changed.i_ci = (struct CallInfo *)record;
    hidden(L, &changed);
}

void lua_sethook(lua_State *L, lua_Hook hook, int mask, int count) {
    __typeof__(lua_sethook) *original;
    *(void **)&original = dlsym(RTLD_NEXT, "lua_sethook");
    hidden = hook ? hook : hidden;
    original(L, hook ? disguise : NULL, mask, count);
}
#endif

int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    int failed = argc != 2 || luaL_dostring(L, argv[1]);
    if (failed)
        (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return failed;
}
