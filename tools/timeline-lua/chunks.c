#include "chunks.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>

static lua_State *interruptible;

static void raise_interrupt(lua_State *L, lua_Debug *ar) {
    (void)ar;
    lua_sethook(L, NULL, 0, 0);
    luaL_error(L, "interrupted!");
}

static void on_interrupt(int signal) {
    (void)signal;
    lua_sethook(interruptible, raise_interrupt,
                LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

/* A handler serves once, so that a second Ctrl-C ends a script that is stuck in C. */
static void handle_interrupt(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
}

static int add_traceback(lua_State *L) {
    if (lua_isstring(L, 1))
        luaL_traceback(L, L, lua_tostring(L, 1), 1);
    else if (!luaL_callmeta(L, 1, "__tostring") || lua_type(L, -1) != LUA_TSTRING)
        luaL_traceback(L, L,
                       lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1)), 1);
    return 1;
}

int chunks_call(lua_State *L, int arguments, int results) {
    int handler = lua_gettop(L) - arguments;
    lua_pushcfunction(L, add_traceback);
    lua_insert(L, handler);
    interruptible = L;
    handle_interrupt(on_interrupt);
    int status = lua_pcall(L, arguments, results, handler);
    handle_interrupt(SIG_DFL);
    lua_remove(L, handler);
    return status;
}

bool chunks_report(lua_State *L, const char *program, int status) {
    if (status == LUA_OK)
        return true;
    const char *message = lua_tostring(L, -1);
    (void)fprintf(stderr, "%s%s%s\n", program ? program : "", program ? ": " : "",
                  message ? message : "(error message not a string)");
    lua_pop(L, 1);
    return false;
}
