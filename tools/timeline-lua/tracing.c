#include "tracing.h"

#include "embedder_api/vm/launcher/launch.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char *isolate_name(const Options *options) {
    if (options->script >= options->argc || options->script_is_stdin)
        return "lua";
    const char *script = options->argv[options->script];
    const char *slash = strrchr(script, '/');
    return slash ? slash + 1 : script;
}

static void finish(void) {
    launch_finish(timeline_lua_shutdown_all);
}

static int open_module(lua_State *L) {
    launch_expect_no_trace();
    return luaopen_timeline(L);
}

bool tracing_start(lua_State *L, const Options *options) {
    LaunchOptions launch = options->launch;
    if (!launch_configure(&launch))
        return false;
    const TimelineLuaOptions attachment = {
        .isolate.streams = launch.profile ? "Calls" : NULL,
        .calls_capacity = launch.calls_capacity,
        .calls_threshold = launch.calls_threshold,
        .wake_signal = SIGURG /* ignored by default, so no script misses it */};
    TimelineIsolate *isolate = timeline_lua_attach(L, isolate_name(options), &attachment);
    if (isolate) {
        timeline_set_thread_name("Lua");
        (void)atexit(finish);
    }
    if (!launch_start(isolate, &launch))
        return false;
    if (options->script == options->argc && !options->has_statement)
        launch_expect_no_trace();
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_module);
    lua_setfield(L, -2, "timeline");
    lua_pop(L, 1);
    return true;
}
