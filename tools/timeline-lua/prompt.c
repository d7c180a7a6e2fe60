#include "prompt.h"

#include "chunks.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void show_prompt(lua_State *L, const char *variable, const char *fallback) {
    int top = lua_gettop(L);
    bool chosen = lua_getglobal(L, variable) != LUA_TNIL;
    (void)fputs(chosen ? luaL_tolstring(L, -1, NULL) : fallback, stdout);
    (void)fflush(stdout);
    lua_settop(L, top);
}

/* Pushes a line without its end. At the end of the input, pushes nothing and returns false. */
static bool push_line(lua_State *L) {
    int next = getchar();
    if (next == EOF)
        return false;
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (; next != EOF && next != '\n'; next = getchar())
        luaL_addchar(&line, (char)next);
    luaL_pushresult(&line);
    /* Lua reads with readline, which shows a line even if no terminal has. */
    if (!isatty(STDIN_FILENO)) {
        (void)puts(lua_tostring(L, -1));
        (void)fflush(stdout);
    }
    return true;
}

static int compile(lua_State *L, int index) {
    size_t length;
    const char *text = lua_tolstring(L, index, &length);
    return luaL_loadbuffer(L, text, length, "=stdin");
}

static bool wants_more(lua_State *L, int status) {
    static const char ending[] = "<eof>";
    size_t length = 0;
    const char *message = status == LUA_ERRSYNTAX ? lua_tolstring(L, -1, &length) : NULL;
    return length >= strlen(ending) && strcmp(message + length - strlen(ending), ending) == 0;
}

/* The stack holds a line. Pushes its function, or an error: an expression is tried first, and then
 * a statement, with as many more lines as that takes. */
static int compile_entry(lua_State *L) {
    const char *line = lua_tostring(L, 1);
    if (*line == '=') {
        line = lua_pushfstring(L, "return %s", line + 1);
        lua_replace(L, 1);
    }
    lua_pushfstring(L, "return %s;", line);
    int status = compile(L, 2);
    if (status == LUA_OK)
        return status;
    for (;;) {
        lua_settop(L, 1);
        status = compile(L, 1);
        if (!wants_more(L, status))
            return status;
        show_prompt(L, "_PROMPT2", ">> ");
        if (!push_line(L))
            return status;
        lua_pushliteral(L, "\n");
        lua_replace(L, 2);
        lua_concat(L, 3);
    }
}

static void print_results(lua_State *L) {
    int count = lua_gettop(L);
    if (count == 0)
        return;
    luaL_checkstack(L, LUA_MINSTACK, "too many results to print");
    lua_getglobal(L, "print");
    lua_insert(L, 1);
    if (lua_pcall(L, count, 0, 0) != LUA_OK) {
        lua_pushfstring(L, "error calling 'print' (%s)", lua_tostring(L, -1));
        chunks_report(L, NULL, LUA_ERRRUN);
    }
}

void prompt_run(lua_State *L) {
    for (;;) {
        lua_settop(L, 0);
        show_prompt(L, "_PROMPT", "> ");
        if (!push_line(L))
            break;
        int status = compile_entry(L);
        lua_insert(L, 1);
        lua_settop(L, 1);
        if (status == LUA_OK)
            status = chunks_call(L, 0, LUA_MULTRET);
        if (chunks_report(L, NULL, status))
            print_results(L);
    }
    lua_writeline();
}
