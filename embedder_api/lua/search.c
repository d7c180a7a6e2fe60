#include "search.h"

#include <stdio.h>
#include <string.h>

enum {
    SLOTS_USED = 4,
    MAX_CALLERS = 3,
    LEVELS_OF_COMPILED_CALL = 3, /* what timeline.call puts on the stack in LuaJIT */
    MAX_FIELDS_OF_VARIABLE = 64,
    MAX_FIELDS_OF_MODULES = 4096
};

typedef struct Search {
    lua_State *L;
    const void *function;
    int budget;
    char *name;
} Search;

static bool is_on_top(const Search *search) {
    return lua_topointer(search->L, -1) == search->function;
}

/* In the table on top of the stack. `owner` may be empty. */
static bool search_fields(Search *search, const char *owner) {
    lua_State *L = search->L;
    int table = lua_gettop(L);
    bool found = false;
    if (!lua_istable(L, table))
        return false;
    for (lua_pushnil(L); !found && search->budget-- > 0 && lua_next(L, table); lua_pop(L, 1)) {
        found = is_on_top(search) && lua_type(L, -2) == LUA_TSTRING;
        if (found)
            (void)snprintf(search->name, MAX_NAME, "%s%s%s", owner, *owner ? "." : "",
                           lua_tostring(L, -2));
    }
    lua_settop(L, table);
    return found;
}

/* Pops the variable's value. */
static bool search_variable(Search *search, const char *variable) {
    bool found = false;
    if (search_is_identifier(variable)) {
        search->budget = MAX_FIELDS_OF_VARIABLE;
        found = is_on_top(search);
        if (found)
            (void)snprintf(search->name, MAX_NAME, "%s", variable);
        else
            found = search_fields(search, "");
    }
    lua_pop(search->L, 1);
    return found;
}

bool search_callers(lua_State *L, const void *function, char name[MAX_NAME]) {
    Search search = {L, function, 0, name};
    bool found = false;
    lua_Debug caller;
    if (!lua_checkstack(L, SLOTS_USED))
        return false;
    int levels = MAX_CALLERS + (running_luajit() ? LEVELS_OF_COMPILED_CALL : 0);
    for (int level = 1; !found && level <= levels && find_call(L, level, &caller); level++) {
        lua_getinfo(L, "f", &caller);
        /* A C function's slots have no names, and may be many. */
        if (!lua_iscfunction(L, -1)) {
            const char *variable;
            for (int i = 1; !found && (variable = lua_getupvalue(L, -1, i)); i++)
                found = search_variable(&search, variable);
            for (int i = 1; !found && (variable = lua_getlocal(L, &caller, i)); i++)
                found = search_variable(&search, variable);
        }
        lua_pop(L, 1);
    }
    return found;
}

/* Says what to call a module's functions after, "" for nothing; NULL passes the module over. */
typedef const char *(*ModuleFilter)(const char *module, const char *file);

static bool search_loaded(Search *search, ModuleFilter filter, const char *file) {
    lua_State *L = search->L;
    int top = lua_gettop(L);
    bool found = false;
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE) {
        for (lua_pushnil(L); !found && search->budget-- > 0 && lua_next(L, top + 1);
             lua_pop(L, 1)) {
            const char *owner =
                lua_type(L, -2) == LUA_TSTRING ? filter(lua_tostring(L, -2), file) : NULL;
            found = owner && search_fields(search, owner);
        }
    }
    lua_settop(L, top);
    return found;
}

static const char *standard_module(const char *module, const char *file) {
    static const char *const standard[] = {"coroutine", "debug",  "io",    "math", "os",
                                           "package",   "string", "table", "utf8"};
    (void)file;
    for (size_t i = 0; i < sizeof standard / sizeof *standard; i++)
        if (strcmp(module, standard[i]) == 0)
            return module;
    return strcmp(module, LUA_GNAME) == 0 ? "" : NULL;
}

static const char *other_module(const char *module, const char *file) {
    return standard_module(module, file) ? NULL : module;
}

static const char *module_of_file(const char *module, const char *file) {
    const char *dot = strrchr(module, '.');
    const char *last = dot ? dot + 1 : module;
    size_t length = strlen(last);
    return strncmp(file, last, length) == 0 && (file[length] == '.' || file[length] == '/') ? last
                                                                                            : NULL;
}

bool search_own_module(lua_State *L, const void *function, const char *file, char name[MAX_NAME]) {
    return search_loaded(&(Search){L, function, MAX_FIELDS_OF_MODULES, name}, module_of_file, file);
}

bool search_modules(lua_State *L, const void *function, char name[MAX_NAME]) {
    Search search = {L, function, MAX_FIELDS_OF_MODULES, name};
    /* Lua's own libraries come first, since others often hold the same functions. */
    return search_loaded(&search, standard_module, NULL) ||
           search_loaded(&search, other_module, NULL);
}
