#include "stand_ins.h"

#include "entries.h"
#include "hooks.h"

#include <lualib.h>
#include <stdio.h>

/* Every stand-in has the binding as its second upvalue. The first is where an original looks. */
static Binding *own_binding(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(2));
}

static void push_stand_in(lua_State *L, lua_CFunction stand_in, Binding *binding) {
    lua_pushlightuserdata(L, binding);
    lua_pushcclosure(L, stand_in, 2);
}

/* ---- debug: the script sees only its own hook, and cannot displace ours ---- */

static lua_State *hooked_coroutine(lua_State *L) {
    return lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
}

static int call_without_our_hook(lua_State *L, lua_CFunction original) {
    lua_State *coroutine = hooked_coroutine(L);
    Binding *binding = own_binding(L);
    /* The original may run out of memory, and then stacks wait for the next call here. */
    __atomic_store_n(&binding->stack.hook_is_changing, true, __ATOMIC_RELAXED);
    if (stack_is_wanted(&binding->stack) && !binding->closed)
        stack_give(binding, L, 0);
    bool installed = hooks_remove(coroutine);
    int results = original(L);
    if (installed || is_on(binding->streams.calls))
        hooks_install(coroutine);
    __atomic_store_n(&binding->stack.hook_is_changing, false, __ATOMIC_RELAXED);
    return results;
}

static int get_hook(lua_State *L) {
    return call_without_our_hook(L, own_binding(L)->lua_gethook);
}

static int set_hook(lua_State *L) {
    /* The original would raise these with our hook removed. */
    int function = lua_isthread(L, 1) ? 2 : 1;
    if (!lua_isnoneornil(L, function)) {
        luaL_checkstring(L, function + 1);
        luaL_checktype(L, function, LUA_TFUNCTION);
        (void)(luaL_optinteger)(L, function + 2, 0);
    }
    return call_without_our_hook(L, own_binding(L)->lua_sethook);
}

/* ---- package: a span for each module that is loaded, and probes for those in C ---- */

static bool is_loaded(lua_State *L) {
    int top = lua_gettop(L);
    bool loaded = lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE;
    if (loaded) {
        lua_pushvalue(L, 1);
        (void)lua_rawget(L, -2);
        loaded = lua_toboolean(L, -1);
    }
    lua_settop(L, top);
    return loaded;
}

static int require_in_span(lua_State *L, Binding *binding) {
    size_t depth = binding->require_depth;
    /* Only on the main coroutine does every caught error come back through a probe. */
    if (!binding->probed || !is_on(binding->streams.api) || L != binding->main ||
        depth == MAX_NESTED_REQUIRES)
        return binding->lua_require(L);

    char name[128];
    (void)snprintf(name, sizeof name, "require %s", lua_tostring(L, 1));
    binding->open_requires[binding->require_depth++] = (OpenRequire){
        timeline_begin_named(binding->streams.api, name), (uintptr_t)__builtin_frame_address(0)};
    int results = binding->lua_require(L);
    timeline_end_alone(binding->open_requires[depth].event);
    binding->require_depth = depth;
    return results;
}

static int require_module(lua_State *L) {
    Binding *binding = own_binding(L);
    if (lua_type(L, 1) != LUA_TSTRING || is_loaded(L))
        return binding->lua_require(L);
    int results = require_in_span(L, binding);
    entries_redirect();
    return results;
}

static int load_library(lua_State *L) {
    int results = own_binding(L)->lua_loadlib(L);
    entries_redirect();
    return results;
}

/* ---- coroutine: for a Lua whose own calls of lua_resume have no probe ---- */

/* Leaves on L's stack what the coroutine gave, and returns how many values; or its error, and -1.
 */
static int transfer(lua_State *L, lua_State *coroutine, int arguments) {
    const char *refusal = why_not_resumable(L, coroutine);
    if (refusal || !lua_checkstack(coroutine, arguments)) {
        lua_pushstring(L, refusal ? refusal : "too many arguments to resume");
        return -1;
    }
    lua_xmove(L, coroutine, arguments);
    int results = 0;
    bool failed = entries_resume(own_binding(L), coroutine, L, arguments, &results) > LUA_YIELD;
    if (!failed && !lua_checkstack(L, results + 1)) {
        lua_pop(coroutine, results);
        lua_pushliteral(L, "too many results to resume");
        return -1;
    }
    lua_xmove(coroutine, L, failed ? 1 : results);
    return failed ? -1 : results;
}

static int resume_coroutine(lua_State *L) {
    int results = transfer(L, check_coroutine(L), lua_gettop(L) - 1);
    int count = 1 + (results < 0 ? 1 : results);
    lua_pushboolean(L, results >= 0);
    lua_insert(L, -count);
    return count;
}

static int resume_wrapped(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, lua_upvalueindex(1));
    int results = transfer(L, coroutine, lua_gettop(L));
    return results >= 0 ? results : raise_wrapped_error(L, coroutine);
}

static int wrap_coroutine(lua_State *L) {
    check_coroutine_body(L);
    lua_State *coroutine = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, coroutine, 1);
    push_stand_in(L, resume_wrapped, own_binding(L));
    return 1;
}

typedef struct Replacement {
    const char *library, *name;
    lua_CFunction stand_in;
    int upvalues;            /* of the original */
    lua_CFunction *original; /* where to keep it, if the stand-in calls it */
} Replacement;

/* It does nothing if the library is absent, or the host has put another function there. */
static void replace(Binding *binding, lua_State *L, Replacement what) {
    int top = lua_gettop(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, what.library) == LUA_TTABLE) {
        int table = lua_gettop(L);
        lua_Debug ar;
        lua_pushstring(L, what.name);
        lua_pushvalue(L, -1);
        (void)lua_rawget(L, table);
        lua_pushvalue(L, -1);
        bool fits = what.original ? lua_tocfunction(L, -1) != NULL : is_coroutine_function(L);
        if (fits && lua_getinfo(L, ">u", &ar) && ar.nups == what.upvalues) {
            if (what.original)
                *what.original = lua_tocfunction(L, -1);
            if (!lua_getupvalue(L, -1, 1))
                lua_pushnil(L);
            push_stand_in(L, what.stand_in, binding);
            copy_environment(L);
            lua_remove(L, -2);
            lua_rawset(L, table);
        }
    }
    lua_settop(L, top);
}

void stand_ins_install(Binding *binding, lua_State *L) {
    replace(binding, L,
            (Replacement){LUA_GNAME, "require", require_module, REQUIRE_UPVALUES,
                          &binding->lua_require});
    replace(binding, L,
            (Replacement){LUA_LOADLIBNAME, "loadlib", load_library, 0, &binding->lua_loadlib});
    if (hooks_are_usable()) {
        replace(binding, L,
                (Replacement){LUA_DBLIBNAME, "gethook", get_hook, 0, &binding->lua_gethook});
        replace(binding, L,
                (Replacement){LUA_DBLIBNAME, "sethook", set_hook, 0, &binding->lua_sethook});
    }
    if (!binding->probed) {
        replace(binding, L, (Replacement){LUA_COLIBNAME, "resume", resume_coroutine, 0, NULL});
        replace(binding, L, (Replacement){LUA_COLIBNAME, "wrap", wrap_coroutine, 0, NULL});
    }
}
