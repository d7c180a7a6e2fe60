#include "notes.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    const char *program; /* NULL unless stderr is a terminal */
    bool trace_kept, runs_nothing, module_loaded;
} notes;

static int open_module(lua_State *L) {
    notes.module_loaded = true;
    return luaopen_timeline(L);
}

void notes_start(lua_State *L, const Options *options) {
    if (!isatty(STDERR_FILENO))
        return;
    const TimelineSettings *settings = &options->settings;
    notes.program = options->program;
    notes.trace_kept = options->profile ||
                       options_setting(options, settings->dir, "TIMELINE_DIR") ||
                       options_setting(options, settings->out, "TIMELINE_OUT") ||
                       options_setting(options, settings->crash_dir, "TIMELINE_CRASH_DIR") ||
                       options_setting(options, settings->trigger, "TIMELINE_TRIGGER") ||
                       options_setting(options, settings->service, "TIMELINE_SERVICE");
    notes.runs_nothing = options->script == options->argc && !options->has_statement;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_module);
    lua_setfield(L, -2, "timeline");
    lua_pop(L, 1);
}

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s: ", notes.program);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
}

void notes_on_recording(void) {
    if (!notes.program)
        return;
    /* A script that has the module may have written its own trace. */
    if (!notes.trace_kept && !notes.module_loaded && !notes.runs_nothing)
        note("no trace was kept; add --dir DIR, --profile or --serve");
}

void notes_on_file(TimelineIsolate *isolate) {
    const char *file = timeline_isolate_file(isolate);
    if (!notes.program || !file)
        return;
    note("wrote %s", file);
    TimelineTrace *counts =
        timeline_snapshot(isolate, &(TimelineSnapshotOptions){.counts_only = true});
    const TimelineIsolateInfo *info = counts ? timeline_trace_isolate(counts, 0) : NULL;
    if (info && info->overwritten > 0)
        note("%" PRIu64 " older events were overwritten; raise --capacity, or use --out FILE",
             info->overwritten);
    timeline_trace_free(counts);
}
