/* A binding's life. It is a userdata in the registry, so lua_close ends it through its finalizer,
 * and its memory outlasts every finalizer that might still use the module. */
#include "binding.h"
#include "entries.h"
#include "hooks.h"
#include "probes.h"
#include "stand_ins.h"

#include <stdio.h>
#include <string.h>

_Static_assert(TIMELINE_LUA_DEFAULT_CALLS_CAPACITY == VM_DEFAULT_CALLS_CAPACITY,
               "the header states the default");

TimelineStatus timeline_lua_declare_streams(void) {
    return vm_declare_streams();
}

void binding_refuse(TimelineStream *stream, const char *name, const char *reason) {
    if (!is_on(stream))
        return;
    timeline_stream_set_enabled(stream, false);
    (void)fprintf(stderr, "timeline: %s stays off: %s\n", name, reason);
}

void binding_follow_switches(Binding *binding, lua_State *L) {
    const char *refusal = why_no_calls();
    if (refusal)
        binding_refuse(binding->streams.calls, "Calls", refusal);
    bool followed = heap_follow_switches(binding, L);
    /* What cannot be done now is done by the hook, which then removes itself. */
    if (is_on(binding->streams.calls) || !followed)
        hooks_install(L);
}

static void use_isolate(Binding *binding, TimelineIsolate *isolate) {
    binding->isolate = isolate;
    binding->streams = vm_streams_of(isolate);
    bool must_count = FINALIZERS_CANNOT_COUNT && !binding->probed;
    binding->counted_gc = timeline_builtin_stream(must_count ? isolate : NULL, TIMELINE_STREAM_GC);
}

static bool needs_waking(void *binding) {
    return binding_must_watch(binding);
}

static void hook_running_coroutine(void *context) {
    Binding *binding = context;
    /* Relaxed: pairs with the stores in resume.h, on this thread. */
    hooks_install(__atomic_load_n(&binding->fibers.running, __ATOMIC_RELAXED));
}

TimelineStatus binding_wake_by_signal(Binding *binding, int signal) {
    return wake_start(&binding->wake, binding->isolate, signal,
                      (Sleeper){needs_waking, hook_running_coroutine, binding});
}

static void detach(Binding *binding) {
    if (binding->closed)
        return;
    TimelineIsolate *isolate = binding->isolate;
    binding->closed = true;
    request_stop(&binding->stack.request, binding);
    if (binding->jit)
        jit_close(binding);
    wake_stop(&binding->wake);
    heap_stop(binding);
    fibers_free(&binding->fibers);
    labels_free(&binding->names.labels);
    binding_unregister(binding);
    use_isolate(binding, NULL);
    if (binding->probed)
        timeline_isolate_release(isolate); /* the probe on lua_close ends it, when that is over */
    else
        vm_end_isolate(isolate, binding->unasked);
}

static int finalize(lua_State *L) {
    detach(lua_touserdata(L, 1));
    return 0;
}

/* Everything that takes memory from Lua, and so may raise. A binding that goes no further than
 * this stays closed, and its stand-ins only pass calls on. */
static int prepare(lua_State *L) {
    Binding **result = lua_touserdata(L, 1);
    Binding *binding = lua_newuserdatauv(L, sizeof *binding, 0);
    int self = lua_gettop(L);
    memset(binding, 0, sizeof *binding);
    binding->closed = true;
    binding->probed = probes_are_linked();
    use_isolate(binding, NULL);
    binding->registry = lua_topointer(L, LUA_REGISTRYINDEX);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, self);
    binding->main = push_main_coroutine(L);
    fibers_init(&binding->fibers, L, binding->main);
    /* They are keys, so that a retry never unanchors a binding that stand-ins point to. */
    int last = lua_gettop(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, "timeline.anchors");
    for (int value = self; value <= last; value++) {
        lua_pushvalue(L, value);
        lua_pushboolean(L, true);
        lua_rawset(L, -3);
    }

    push_preload_table(L);
    lua_pushcfunction(L, luaopen_timeline);
    lua_setfield(L, -2, "timeline");
    lua_pushcfunction(L, luaopen_timeline_configure);
    lua_setfield(L, -2, "timeline.configure");
    stand_ins_install(binding, L);
    if (probes_are_linked())
        binding->generational = probes_find_generational(L);
    else
        heap_mark_cycles(L);
    (void)snprintf(binding->version, sizeof binding->version, "%s", push_running_version(L));
    *result = binding;
    return 0;
}

static Binding *prepared(lua_State *L) {
    Binding *binding = NULL;
    if (!call_protected(L, prepare, &binding))
        timeline_fail(TIMELINE_ERROR_MEMORY, "the Lua state has no room for a timeline");
    return binding;
}

static TimelineStatus start(Binding *binding, const char *name, const TimelineLuaOptions *options) {
    TimelineIsolate *isolate = vm_create_isolate(name, &options->isolate, options->calls_capacity,
                                                 options->calls_threshold);
    if (!isolate)
        return TIMELINE_ERROR_ARGUMENT;
    use_isolate(binding, isolate);
    TimelineStatus status =
        options->wake_signal ? binding_wake_by_signal(binding, options->wake_signal) : TIMELINE_OK;
    if (status == TIMELINE_OK && !binding_register(binding))
        status = timeline_fail(TIMELINE_ERROR_MEMORY, "out of memory");
    if (status != TIMELINE_OK) {
        wake_stop(&binding->wake);
        use_isolate(binding, NULL);
        timeline_isolate_release(isolate);
        return status;
    }
    binding->heap.may_hide_user_data = options->watch_allocator;
    binding->closed = false;
    if (options->wake_signal)
        stack_stay_on_thread(binding);
    TIMELINE_INSTANT(timeline_builtin_stream(isolate, TIMELINE_STREAM_ISOLATE), "Start", "version",
                     (const char *)binding->version);
    return TIMELINE_OK;
}

TimelineIsolate *timeline_lua_attach(lua_State *L, const char *name,
                                     const TimelineLuaOptions *options) {
    static const TimelineLuaOptions defaults;
    if (!L || binding_of(L)) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "the Lua state is %s",
                      L ? "already attached" : "NULL");
        return NULL;
    }
    if (timeline_lua_declare_streams() != TIMELINE_OK)
        return NULL;
    Binding *binding = prepared(L);
    if (!binding || start(binding, name, options ? options : &defaults) != TIMELINE_OK)
        return NULL;
    entries_redirect();
    binding_poll(binding, binding->main);
    binding_poll(binding, L);
    return binding->isolate;
}

TimelineIsolate *timeline_lua_isolate(lua_State *L) {
    Binding *binding = L ? binding_of(L) : NULL;
    return binding ? binding->isolate : NULL;
}
