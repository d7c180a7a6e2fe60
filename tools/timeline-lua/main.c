/* timeline-lua: a stand-in for lua5.4 that records a timeline. */
#include "chunks.h"
#include "embedder_api/lua/versions/versions.h"
#include "prompt.h"
#include "tracing.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static TimelineStream *embedder_stream(lua_State *L) {
    return timeline_builtin_stream(timeline_lua_isolate(L), TIMELINE_STREAM_EMBEDDER);
}

/* `loaded` is the status of the load that pushed the chunk. */
static int call_chunk(lua_State *L, int loaded) {
    return loaded == LUA_OK ? chunks_call(L, 0, 0) : loaded;
}

static int run_text(lua_State *L, const char *text, const char *name) {
    TIMELINE_SCOPE(embedder_stream(L), "Run statement", "from", name + 1);
    return call_chunk(L, luaL_loadbuffer(L, text, strlen(text), name));
}

/* NULL means standard input. */
static int run_file(lua_State *L, const char *path) {
    TIMELINE_SCOPE(embedder_stream(L), "Run script", "path", path ? path : "stdin");
    return call_chunk(L, luaL_loadfile(L, path));
}

static int run_init(lua_State *L) {
    static const char *const names[] = {"=LUA_INIT" LUA_VERSUFFIX, "=LUA_INIT"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *init = getenv(names[i] + 1);
        if (init)
            return *init == '@' ? run_file(L, init + 1) : run_text(L, init, names[i]);
    }
    return LUA_OK;
}

/* Takes "module" or, from 5.4.4, "global=module". From 5.4.7, "module-v1" sets the global module.
 */
static int require_into_global(lua_State *L, const char *text) {
    const char *equals = running_release() >= 4 ? strchr(text, '=') : NULL;
    size_t length = strcspn(text, equals ? "=" : running_release() >= 7 ? "-" : "");
    const char *global = lua_pushlstring(L, text, length);
    lua_getglobal(L, "require");
    lua_pushstring(L, equals ? equals + 1 : text);
    int status = chunks_call(L, 1, 1);
    if (status == LUA_OK)
        lua_setglobal(L, global);
    lua_remove(L, status == LUA_OK ? -1 : -2);
    return status;
}

static int run_action(lua_State *L, Action action) {
    if (action.option == 'e')
        return run_text(L, action.text, "=(command line)");
    if (action.option == 'l')
        return require_into_global(L, action.text);
    lua_warning(L, "@on", 0);
    return LUA_OK;
}

/* The script is at 0, or the interpreter if there is no script. */
static void set_arg_table(lua_State *L, const Options *options) {
    int zero = options->script < options->argc ? options->script : 0;
    lua_createtable(L, options->argc - zero - 1, zero + 1);
    for (int i = 0; i < options->argc; i++) {
        lua_pushstring(L, options->argv[i]);
        lua_rawseti(L, -2, i - zero);
    }
    lua_setglobal(L, "arg");
}

/* From the table, which earlier chunks may have changed. Returns how many. */
static int push_script_arguments(lua_State *L) {
    if (lua_getglobal(L, "arg") != LUA_TTABLE)
        luaL_error(L, "'arg' is not a table");
    int table = lua_gettop(L);
    int count = (int)luaL_len(L, table);
    luaL_checkstack(L, count + 3, "too many arguments to script");
    for (int i = 1; i <= count; i++)
        lua_rawgeti(L, table, i);
    lua_remove(L, table);
    return count;
}

static int run_script(lua_State *L, const Options *options) {
    const char *path = options->argv[options->script];
    TIMELINE_SCOPE(embedder_stream(L), "Run script", "path", path);
    int status = luaL_loadfile(L, options->script_is_stdin ? NULL : path);
    return status == LUA_OK ? chunks_call(L, push_script_arguments(L), 0) : status;
}

static void show_version(void) {
    (void)puts(LUA_COPYRIGHT);
    (void)fflush(stdout);
}

static bool run(lua_State *L, const Options *options) {
    int status = options->launch.ignore_environment ? LUA_OK : run_init(L);
    for (size_t i = 0; status == LUA_OK && i < options->action_count; i++)
        status = run_action(L, options->actions[i]);
    bool has_script = options->script < options->argc;
    if (status == LUA_OK && has_script)
        status = run_script(L, options);
    if (!chunks_report(L, options->launch.program, status))
        return false;

    bool had_nothing_to_do = !has_script && !options->has_statement && !options->show_version;
    if (options->interactive) {
        prompt_run(L);
    } else if (had_nothing_to_do && isatty(STDIN_FILENO)) {
        show_version();
        prompt_run(L);
    } else if (had_nothing_to_do) {
        chunks_report(L, options->launch.program,
                      run_file(L, NULL)); /* lua5.4 exits with 0 even so */
    }
    return true;
}

/* In a protected call, which is also the "[C]: in ?" that ends lua5.4's tracebacks. */
static int interpret(lua_State *L) {
    const Options *options = lua_touserdata(L, 1);
    if (options->show_version)
        show_version();
    if (options->launch.ignore_environment) {
        lua_pushboolean(L, true);
        lua_setfield(L, LUA_REGISTRYINDEX, "LUA_NOENV");
    }
    luaL_openlibs(L);
    set_arg_table(L, options);
    bool succeeded = tracing_start(L, options);
    if (succeeded) {
        lua_gc(L, LUA_GCGEN, 0, 0);
        succeeded = run(L, options);
    }
    lua_pushboolean(L, succeeded);
    return 1;
}

int main(int argc, char **argv) {
    static Options options; /* static, so that os.exit leaves nothing unreachable */
    options = options_parse(argc, argv);
    lua_State *L = luaL_newstate();
    if (!L) {
        (void)fprintf(stderr, "%s: cannot create state: not enough memory\n",
                      options.launch.program);
        return EXIT_FAILURE;
    }
    lua_pushcfunction(L, interpret);
    lua_pushlightuserdata(L, &options);
    lua_pushnil(L); /* lua5.4 passes two values, and a stack overflow shows the difference */
    bool succeeded =
        chunks_report(L, options.launch.program, lua_pcall(L, 2, 1, 0)) && lua_toboolean(L, -1);
    lua_close(L);
    free(options.actions);
    free(options.launch.trigger_rules);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
