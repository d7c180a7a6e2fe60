/* require "timeline": opening the module, and its functions that control the timeline. */
#include "script.h"

#include <errno.h>
#include <string.h>
#include <timeline_service.h>

/* Lua's way to report what the script could not have prevented. */
static int push_failure(lua_State *L) {
    luaL_pushfail(L);
    lua_pushstring(L, timeline_last_error());
    return 2;
}

static TimelineStream *check_stream(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    TimelineStream *stream = vm_find_stream(script_binding(L)->isolate, name);
    if (!stream)
        luaL_argerror(L, 1, lua_pushfstring(L, "no stream is named '%s'", name));
    return stream;
}

static int set_streams(lua_State *L) {
    Binding *binding = script_binding(L);
    const char *list = luaL_checkstring(L, 1);
    if (!binding->closed && timeline_set_streams(binding->isolate, list) != TIMELINE_OK)
        return luaL_argerror(L, 1, timeline_last_error());
    binding_poll(binding, L);
    return 0;
}

static int streams(lua_State *L) {
    char list[VM_STREAM_LIST_SIZE];
    lua_pushstring(L, vm_list_streams(script_binding(L)->isolate, list));
    return 1;
}

static int enabled(lua_State *L) {
    const Binding *binding = script_binding(L);
    lua_pushboolean(L, is_on(lua_isnoneornil(L, 1) ? binding->streams.script : check_stream(L)));
    return 1;
}

static int set_threshold(lua_State *L) {
    TimelineStream *stream = check_stream(L);
    uint64_t nanoseconds;
    if (timeline_parse_duration(luaL_checkstring(L, 2), &nanoseconds) != TIMELINE_OK)
        return luaL_argerror(L, 2, timeline_last_error());
    timeline_stream_set_threshold(stream, nanoseconds);
    return 0;
}

static int write_trace(lua_State *L) {
    if (timeline_write(script_binding(L)->isolate, luaL_checkstring(L, 1)) != TIMELINE_OK)
        return push_failure(L);
    lua_pushboolean(L, true);
    return 1;
}

static int clear(lua_State *L) {
    timeline_clear(script_binding(L)->isolate);
    return 0;
}

static int now(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)timeline_now());
    return 1;
}

/* An interpreter runs its state on one thread, so the service can wake it. */
static TimelineStatus wake_for_service(Binding *binding) {
    bool wanted = binding->is_interpreter && !binding->closed && timeline_service_shared();
    return wanted ? binding_wake_by_signal(binding, SIGURG) : TIMELINE_OK;
}

static int serve(lua_State *L) {
    lua_Integer port = luaL_optinteger(L, 1, 0);
    luaL_argcheck(L, port >= 0 && port <= UINT16_MAX, 1, "a port is from 0 to 65535");
    if (timeline_service_serve((uint16_t)port) != TIMELINE_OK ||
        wake_for_service(script_binding(L)) != TIMELINE_OK)
        return push_failure(L);
    lua_pushstring(L, timeline_service_uri(timeline_service_shared()));
    return 1;
}

/* ---- A state whose host knows nothing of the timeline ---- */

static const char *script_name(lua_State *L) {
    lua_pushglobaltable(L);
    lua_pushliteral(L, "arg");
    bool known = lua_rawget(L, -2) == LUA_TTABLE && lua_rawgeti(L, -1, 0) == LUA_TSTRING;
    return known ? lua_tostring(L, -1) : NULL;
}

static void apply_environment(lua_State *L) {
    if (vm_configure_unasked(timeline_lua_shutdown_all) != TIMELINE_OK)
        luaL_error(L, "timeline: %s", timeline_last_error());
}

static Binding *attach_unasked(lua_State *L, const char *name, const TimelineLuaOptions *options) {
    const char *script = script_name(L);
    if (!name)
        name = script ? script : program_invocation_short_name;
    if (!timeline_lua_attach(L, name, options))
        luaL_error(L, "timeline: %s", timeline_last_error());
    Binding *binding = binding_of(L);
    binding->unasked = true;
    binding->is_interpreter = script || is_interpreter_without_arg();
    if (binding->is_interpreter)
        stack_stay_on_thread(binding);
    wake_for_service(binding);
    binding_poll(binding, L);
    return binding;
}

int luaopen_timeline(lua_State *L) {
    static const luaL_Reg controls[] = {{"set_streams", set_streams},
                                        {"streams", streams},
                                        {"enabled", enabled},
                                        {"set_threshold", set_threshold},
                                        {"write", write_trace},
                                        {"clear", clear},
                                        {"now", now},
                                        {"serve", serve},
                                        {NULL, NULL}};
    luaL_checkversion(L);
    Binding *binding = binding_of(L);
    if (!binding) {
        apply_environment(L);
        binding = attach_unasked(L, NULL, NULL);
    }
    lua_newtable(L);
    script_add_functions(binding, L);
    lua_pushlightuserdata(L, binding);
    luaL_setfuncs(L, controls, 1);
    lua_pushstring(L, timeline_version());
    lua_setfield(L, -2, "version");
    if (running_luajit() && jit_open)
        jit_open(binding, L);
    return 1;
}

/* ---- require "timeline.configure" {...}, for a host that hides or clears its environment ---- */

typedef struct Configuration {
    TimelineSettings settings;
    const char *name, *calls_capacity, *calls_threshold;
    TimelineLuaOptions options;
} Configuration;

/* The setting's name is under its value, which is on top of the stack. */
static void take_setting(lua_State *L, Configuration *given, int texts) {
    TimelineSettings *settings = &given->settings;
    const struct {
        const char *key, **text;
    } known[] = {{"streams", &settings->streams},
                 {"capacity", &settings->capacity},
                 {"dir", &settings->dir},
                 {"service", &settings->service},
                 {"out", &settings->out},
                 {"crash_dir", &settings->crash_dir},
                 {"trigger", &settings->trigger},
                 {"when_behind", &settings->when_behind},
                 {"metrics", &settings->metrics},
                 {"tags", &settings->tags},
                 {"sample_rate", &settings->sample_rate},
                 {"name", &given->name},
                 {"calls_capacity", &given->calls_capacity},
                 {"calls_threshold", &given->calls_threshold}};
    luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING, 1, "each setting needs a name");
    const char *key = lua_tostring(L, -2);
    if (strcmp(key, "watch_allocator") == 0) {
        given->options.watch_allocator = lua_toboolean(L, -1);
        return;
    }
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(key, known[i].key) != 0)
            continue;
        *known[i].text = lua_tostring(L, -1);
        if (!*known[i].text)
            luaL_error(L, "timeline: %s must be a string or a number", key);
        lua_pushvalue(L, -1);
        lua_setfield(L, texts, key); /* a number's text would be collected */
        return;
    }
    luaL_error(L, "timeline: no setting is named '%s'", key);
}

static int configure(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    if (binding_of(L))
        return luaL_error(L, "timeline: too late to configure: this state has its timeline");
    Configuration given = {.settings = {.use_environment = true, .serve = timeline_service_serve}};
    lua_settop(L, 1);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
        take_setting(L, &given, 2);
    TimelineLuaOptions *options = &given.options;
    if (given.calls_capacity &&
        timeline_parse_capacity(given.calls_capacity, &options->calls_capacity) != TIMELINE_OK)
        return luaL_error(L, "timeline: calls_capacity: %s", timeline_last_error());
    if (given.calls_threshold &&
        timeline_parse_duration(given.calls_threshold, &options->calls_threshold) != TIMELINE_OK)
        return luaL_error(L, "timeline: calls_threshold: %s", timeline_last_error());
    if (vm_configure_unasked_with(&given.settings, timeline_lua_shutdown_all) != TIMELINE_OK)
        return luaL_error(L, "timeline: %s", timeline_last_error());
    attach_unasked(L, given.name, options);
    return luaopen_timeline(L);
}

int luaopen_timeline_configure(lua_State *L) {
    luaL_checkversion(L);
    lua_pushcfunction(L, configure);
    return 1;
}
