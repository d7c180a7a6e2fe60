#include "call_in_span.h"

#include "embedder_api/lua/calls.h"
#include "embedder_api/lua/script.h"
#include "embedder_api/lua/search.h"

static void check_function(lua_State *L) {
    luaL_checkany(L, 2);
    /* A function in Lua cannot tell a missing argument from nil. */
    luaL_argcheck(L, HAS_CLOSING_VARIABLES || !lua_isnil(L, 2), 2, "value expected");
}

static void check_name_and_function(lua_State *L) {
    script_check_name(L, 1);
    check_function(L);
}

/* The stack starts with a name, a span or nil. Pushes the span to close, if any, and says so. */
static bool push_span_of_call(lua_State *L, int own_levels) {
    bool is_name = lua_isstring(L, 1), is_span = !is_name && script_check_span(L);
    check_function(L);
    if (is_span || (is_name && is_on(script_binding(L)->streams.script)))
        calls_step_aside_levels(script_binding(L), L, own_levels);
    if (is_span)
        lua_pushvalue(L, 1);
    return is_name ? script_begin_call(L) : is_span;
}

static void push_with_upvalues(lua_State *L, int module, lua_CFunction function) {
    lua_pushvalue(L, module + 1);
    lua_pushvalue(L, module + 2);
    lua_pushcclosure(L, function, 2);
}

#if LUA_VERSION_NUM >= 504
/* The span is a variable that is to be closed, so an error passes by untouched. */

/* `first` is where the results start. */
static int return_results(lua_State *L, int status, lua_KContext first) {
    (void)status;
    if (first > 1)
        script_end_call(L, 0);
    return lua_gettop(L) - (int)first + 1;
}

static int call(lua_State *L) {
    int first = 1 + push_span_of_call(L, 1);
    if (first > 1) {
        lua_replace(L, 1);
        lua_toclose(L, 1);
    } else {
        lua_remove(L, 1);
    }
    lua_callk(L, lua_gettop(L) - first, LUA_MULTRET, first, return_results);
    return return_results(L, LUA_OK, first);
}

static int call_wrapped(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(3));
    lua_pushvalue(L, lua_upvalueindex(4));
    lua_rotate(L, 1, 2);
    return call(L);
}

static int wrap(lua_State *L) {
    check_name_and_function(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, call_wrapped, 4);
    return 1;
}

void call_in_span_add_functions(lua_State *L) {
    int module = lua_gettop(L) - 2;
    push_with_upvalues(L, module, call);
    lua_setfield(L, module, "call");
    push_with_upvalues(L, module, wrap);
    lua_setfield(L, module, "wrap");
}

#else
/* An error must be caught, and raised again. This part is in Lua, since no coroutine of 5.1 or
 * LuaJIT can yield across a C function. The locals are named for the messages of bad arguments. */
static const char source[] =
    "local call, wrap, finish, pcall = ...\n"
    "local function call_in_span(name, " NAMELESS ", ...)\n"
    "  local span, must_catch = call(name, " NAMELESS ")\n"
    "  if not span then return " NAMELESS "(...) end\n"
    "  if must_catch then return finish(span, pcall(" NAMELESS ", ...)) end\n"
    "  return finish(span, true, " NAMELESS "(...))\n"
    "end\n"
    "return call_in_span, function(name, " NAMELESS ")\n"
    "  wrap(name, " NAMELESS ")\n"
    "  return function(...) return call_in_span(name, " NAMELESS ", ...) end\n"
    "end";

/* Where no pcall is used, an error ends the coroutine, and with it the span. */
static int begin(lua_State *L) {
    if (!push_span_of_call(L, 2))
        return 0;
    lua_pushboolean(L, !pcall_would_bar_yields(L));
    return 2;
}

static int check(lua_State *L) {
    check_name_and_function(L);
    return 0;
}

/* Takes the span, and what pcall returned. */
static int finish(lua_State *L) {
    bool failed = !lua_toboolean(L, 2);
    script_end_call(L, failed ? 3 : 0);
    return failed ? lua_error(L) : lua_gettop(L) - 2;
}

void call_in_span_add_functions(lua_State *L) {
    int module = lua_gettop(L) - 2;
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) != LUA_TTABLE ||
        lua_getfield(L, -1, LUA_GNAME) != LUA_TTABLE ||
        lua_getfield(L, -1, "pcall") != LUA_TFUNCTION)
        luaL_error(L, "timeline: before Lua 5.4, the module needs the global pcall");
    if (luaL_loadbuffer(L, source, sizeof source - 1, "=timeline") != LUA_OK)
        lua_error(L);
    push_with_upvalues(L, module, begin);
    lua_pushcfunction(L, check);
    push_with_upvalues(L, module, finish);
    lua_pushvalue(L, -5);
    lua_call(L, 4, 2);
    lua_setfield(L, module, "wrap");
    lua_setfield(L, module, "call");
    lua_settop(L, module + 2);
}
#endif
