#include "values.h"

#include <stdio.h>

TimelineValue values_at(lua_State *L, int index) {
    switch (lua_type(L, index)) {
    case LUA_TNONE:
    case LUA_TNIL:
        return timeline_string(NULL);
    case LUA_TBOOLEAN:
        return timeline_bool(lua_toboolean(L, index));
    case LUA_TNUMBER:
        return lua_isinteger(L, index) ? timeline_int(lua_tointeger(L, index))
                                       : timeline_double(lua_tonumber(L, index));
    case LUA_TSTRING: {
        size_t length;
        const char *text = lua_tolstring(L, index, &length);
        return timeline_string_n(text, length);
    }
    default:
        return TIMELINE_PTR(lua_topointer(L, index));
    }
}

/* Returns false when there is no more room. */
static bool add(lua_State *L, int key, int value, Args *args) {
    if (args->count == MAX_ARGS) {
        args->items[args->count++] = (TimelineArg){.key = "cut", .value = timeline_bool(true)};
        return false;
    }
    const char *text = lua_typename(L, lua_type(L, key));
    if (lua_type(L, key) == LUA_TSTRING) {
        text = lua_tostring(L, key);
    } else if (lua_isinteger(L, key)) {
        char *number = args->numbered_keys[args->count];
        (void)snprintf(number, sizeof *args->numbered_keys, LUA_INTEGER_FMT, lua_tointeger(L, key));
        text = number;
    }
    args->items[args->count++] = (TimelineArg){.key = text, .value = values_at(L, value)};
    return true;
}

void values_read_args(lua_State *L, int first, Args *args) {
    int top = lua_gettop(L);
    args->count = 0;
    if (first == top && lua_istable(L, first)) {
        lua_pushnil(L);
        while (lua_next(L, first) && add(L, -2, -1, args))
            lua_pop(L, 1);
        lua_settop(L, top);
        return;
    }
    for (int key = first; key <= top && !lua_isnil(L, key); key += 2)
        if (!add(L, key, key + 1, args))
            return;
}

void values_add_args(TimelineEvent span, lua_State *L, int first) {
    Args args;
    values_read_args(L, first, &args);
    timeline_add_args(span, args.items, args.count);
}
