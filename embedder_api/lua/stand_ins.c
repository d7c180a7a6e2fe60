#include "stand_ins.h"

#include "hooks.h"
#include "releases.h"
#include "resume.h"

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
    if (installed || is_on(binding->calls))
        hooks_install(coroutine);
    __atomic_store_n(&binding->stack.hook_is_changing, false, __ATOMIC_RELAXED);
    return results;
}

/* Setting a hook starts its count afresh, so the original is asked about a copy of the hook. */
static int get_counting_hook(lua_State *L, lua_State *coroutine) {
    if (!lua_isthread(L, 1)) {
        lua_pushthread(L);
        lua_insert(L, 1);
    }
    lua_settop(L, 1);
    lua_State *copy = lua_newthread(L);
    lua_insert(L, 1);
    lua_sethook(copy, lua_gethook(coroutine), lua_gethookmask(coroutine),
                lua_gethookcount(coroutine));
    hooks_remove(copy);
    int results = own_binding(L)->lua_gethook(L);
    int top = lua_gettop(L), function = top - results + 1;
    /* The debug library keeps each coroutine's function in this table. */
    if (lua_isnil(L, function) && lua_getfield(L, LUA_REGISTRYINDEX, "_HOOKKEY") == LUA_TTABLE) {
        lua_pushvalue(L, 2);
        lua_rawget(L, -2);
        lua_replace(L, function);
    }
    lua_settop(L, top);
    return results;
}

static int get_hook(lua_State *L) {
    lua_State *coroutine = hooked_coroutine(L);
    if (lua_gethookcount(coroutine) > 0 && hooks_are_shared(coroutine))
        return get_counting_hook(L, coroutine);
    return call_without_our_hook(L, own_binding(L)->lua_gethook);
}

static int set_hook(lua_State *L) {
    /* The original would raise these with our hook removed. */
    int function = lua_isthread(L, 1) ? 2 : 1;
    if (!lua_isnoneornil(L, function)) {
        luaL_checkstring(L, function + 1);
        luaL_checktype(L, function, LUA_TFUNCTION);
        luaL_optinteger(L, function + 2, 0);
    }
    return call_without_our_hook(L, own_binding(L)->lua_sethook);
}

/* ---- require: a span for each module that is loaded ---- */

static bool is_loaded(lua_State *L) {
    int top = lua_gettop(L);
    bool loaded = lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE;
    if (loaded) {
        lua_pushvalue(L, 1);
        lua_rawget(L, -2);
        loaded = lua_toboolean(L, -1);
    }
    lua_settop(L, top);
    return loaded;
}

static int require_module(lua_State *L) {
    Binding *binding = own_binding(L);
    size_t depth = binding->require_depth;
    /* Only on the main coroutine does every caught error come back through a probe. */
    if (!is_on(binding->api) || L != binding->main || depth == MAX_NESTED_REQUIRES ||
        lua_type(L, 1) != LUA_TSTRING || is_loaded(L))
        return binding->lua_require(L);

    char name[128];
    (void)snprintf(name, sizeof name, "require %s", lua_tostring(L, 1));
    binding->open_requires[binding->require_depth++] = (OpenRequire){
        timeline_begin_named(binding->api, name), (uintptr_t)__builtin_frame_address(0)};
    int results = binding->lua_require(L);
    timeline_end_alone(binding->open_requires[depth].event);
    binding->require_depth = depth;
    return results;
}

/* ---- coroutine: for a Lua whose lua_resume has no probe ---- */

/* Leaves on L's stack what the coroutine gave, and returns how many values; or its error, and -1.
 */
static int transfer(lua_State *L, lua_State *coroutine, int arguments) {
    Binding *binding = own_binding(L);
    if (!lua_checkstack(coroutine, arguments)) {
        lua_pushliteral(L, "too many arguments to resume");
        return -1;
    }
    lua_xmove(L, coroutine, arguments);
    int results = 0;
    lua_State *resumer = resume_begin(binding, coroutine);
    bool failed = lua_resume(coroutine, L, arguments, &results) > LUA_YIELD;
    resume_end(binding, resumer);
    if (!failed && !lua_checkstack(L, results + 1)) {
        lua_pop(coroutine, results);
        lua_pushliteral(L, "too many results to resume");
        return -1;
    }
    lua_xmove(coroutine, L, failed ? 1 : results);
    return failed ? -1 : results;
}

static int resume_coroutine(lua_State *L) {
    luaL_argexpected(L, lua_isthread(L, 1), 1, "thread");
    int results = transfer(L, lua_tothread(L, 1), lua_gettop(L) - 1);
    int count = 1 + (results < 0 ? 1 : results);
    lua_pushboolean(L, results >= 0);
    lua_insert(L, -count);
    return count;
}

static int resume_wrapped(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, lua_upvalueindex(1));
    int results = transfer(L, coroutine, lua_gettop(L));
    if (results >= 0)
        return results;
    int status = lua_status(coroutine);
    if (status > LUA_YIELD) {
        int closed = close_thread ? close_thread(coroutine, L) : reset_thread(coroutine, L);
        /* Before 5.4.3, an error in a __close handler does not replace the first one. */
        if (running_release() >= 3) {
            status = closed;
            lua_xmove(coroutine, L, 1);
        }
    }
    if (status != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

static int wrap_coroutine(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_State *coroutine = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, coroutine, 1);
    push_stand_in(L, resume_wrapped, own_binding(L));
    return 1;
}

/* Returns the original, or NULL if the library is absent or the function is not in C, as when the
 * host has replaced it. */
static lua_CFunction replace(Binding *binding, lua_State *L, const char *library, const char *name,
                             lua_CFunction stand_in, int upvalues) {
    int top = lua_gettop(L);
    lua_CFunction original = NULL;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, library) == LUA_TTABLE) {
        int table = lua_gettop(L);
        lua_Debug ar;
        lua_pushstring(L, name);
        lua_pushvalue(L, -1);
        lua_rawget(L, table);
        lua_pushvalue(L, -1);
        if (lua_iscfunction(L, -1) && lua_getinfo(L, ">u", &ar) && ar.nups == upvalues) {
            original = lua_tocfunction(L, -1);
            if (!lua_getupvalue(L, -1, 1))
                lua_pushnil(L);
            push_stand_in(L, stand_in, binding);
            lua_remove(L, -2);
            lua_rawset(L, table);
        }
    }
    lua_settop(L, top);
    return original;
}

void stand_ins_install(Binding *binding, lua_State *L) {
    binding->lua_gethook = replace(binding, L, LUA_DBLIBNAME, "gethook", get_hook, 0);
    binding->lua_sethook = replace(binding, L, LUA_DBLIBNAME, "sethook", set_hook, 0);
    if (binding->probed) {
        binding->lua_require = replace(binding, L, LUA_GNAME, "require", require_module, 1);
    } else {
        replace(binding, L, LUA_COLIBNAME, "resume", resume_coroutine, 0);
        replace(binding, L, LUA_COLIBNAME, "wrap", wrap_coroutine, 0);
    }
}
