/* A timeline for an unmodified Lua 5.4.
 *
 *     lua_State *L = luaL_newstate();
 *     luaL_openlibs(L);
 *     timeline_lua_attach(L, "main", &(TimelineLuaOptions){
 *         .isolate = {.streams = "all", .directory = "traces"}});
 *     ...
 *     lua_close(L);
 *
 * Build with `pkg-config --cflags --libs timeline-lua`, which also links Lua. The tags and the
 * rules for options are those of <timeline.h>; docs/lua.md says what is recorded. */
#ifndef TIMELINE_LUA_H
#define TIMELINE_LUA_H

#include "timeline.h"

struct lua_State;

#define TIMELINE_LUA_DEFAULT_CALLS_CAPACITY 32768

typedef struct TimelineLuaOptions {
    TimelineOptions isolate;
    size_t calls_capacity;    /* slots each for Calls, Allocations, HeapSamples; 0: the default */
    uint64_t calls_threshold; /* nanoseconds; shorter calls are left out */

    /* A signal, such as SIGURG, by which a switch made on another thread takes effect at once. Its
     * handler is replaced. For a state that stays on this thread until it is closed, and for one
     * such state per thread. With 0, the state notices at its next collection, compile,
     * lua_pcall or use of the module. */
    int wake_signal;

    /* Those three streams watch the state's allocator. One with user data is left alone unless
     * this is set, since lua_getallocf then returns the binding's user data in place of yours. */
    bool watch_allocator;
    uint64_t reserved[4];
} TimelineLuaOptions;

/* Declares the streams Script, Calls, Allocations and HeapSamples. Attaching does so too; call this
 * first to name them in timeline_configure or timeline_set_streams before any state is attached.
 * [blocks] */
TIMELINE_API TimelineStatus timeline_lua_declare_streams(void);

/* Makes the state an isolate, and lets its scripts require "timeline". Call it once, after opening
 * Lua's libraries, on the thread that is using the state. lua_close releases the isolate, which
 * writes its directory; to learn whether that failed, retain it and shut it down afterwards.
 * Returns NULL on failure, and raises no Lua error. [blocks] */
TIMELINE_API TimelineIsolate *timeline_lua_attach(struct lua_State *L, const char *name,
                                                  const TimelineLuaOptions *options);

/* The isolate of a state or of one of its coroutines; NULL if it is not attached. [blocks] */
TIMELINE_API TimelineIsolate *timeline_lua_isolate(struct lua_State *L);

/* For an exit that leaves states open, as os.exit does: records the life of each one's isolate,
 * and shuts it down. Returns the last failure, if any. [blocks] */
TIMELINE_API TimelineStatus timeline_lua_shutdown_all(void);

/* Opens the module "timeline". A state that is not attached yet is attached, with the settings of
 * the environment; a trace that those ask for and that cannot be written is reported on stderr. */
TIMELINE_API int luaopen_timeline(struct lua_State *L);

/* Opens the module "timeline.configure": a function that does the same with a table of settings. */
TIMELINE_API int luaopen_timeline_configure(struct lua_State *L);

#endif
