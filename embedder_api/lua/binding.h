/* What the binding keeps for one Lua state. Only the thread that is using the state touches it,
 * apart from the observer and the signal handler of its Wake, and a guest in tap.c.
 *
 * Any thread may switch a stream, but only the state's own may set a hook or an allocator. So each
 * place where the binding gets control calls binding_poll, which makes them match the switches. */
#ifndef TIMELINE_LUA_BINDING_H
#define TIMELINE_LUA_BINDING_H

#include <timeline_lua.h>

#include "embedder_api/vm/fast.h"
#include "embedder_api/vm/isolate.h"
#include "embedder_api/vm/wake.h"
#include "fibers.h"
#include "heap.h"
#include "jit/jit.h"
#include "names.h"
#include "stack.h"
#include "versions/versions.h"

enum {
    MAX_NESTED_REQUIRES = 32
};

typedef struct OpenRequire {
    TimelineEvent event;
    uintptr_t c_frame; /* lower for each deeper C call */
} OpenRequire;

struct Binding {
    const void *registry; /* identifies the state from any of its coroutines; first for tsearch */
    lua_State *main;
    TimelineIsolate *isolate;
    VmStreams streams;
    /* GC in a state where only the allocator can tell the heap's size as a cycle ends. */
    TimelineStream *counted_gc;
    bool probed;         /* Lua's own calls go through probes.c */
    bool unasked;        /* the module attached it, so no host will hear of a failure */
    bool is_interpreter; /* and it found a script's `arg` */
    bool generational;
    bool closed;
    char version[32];
    Fibers fibers;
    Names names;
    Heap heap;
    Wake wake;
    ScriptStack stack;
    Jit *jit; /* NULL but on LuaJIT */
    lua_CFunction lua_sethook, lua_gethook, lua_require,
        lua_loadlib; /* what the stand-ins replace */
    OpenRequire open_requires[MAX_NESTED_REQUIRES];
    size_t require_depth;
};

/* The latest look-up on this thread. It holds while `epoch` equals binding_epoch. */
typedef struct BindingCache {
    lua_State *main;
    const void *registry;
    Binding *binding;
    size_t epoch;
} BindingCache;

#pragma GCC visibility push(hidden)
extern FAST_THREAD_LOCAL BindingCache binding_cache;
extern size_t binding_epoch;
#pragma GCC visibility pop

void bindings_lock(void);
void bindings_unlock(void);

/* For tsearch, in a tree of structs that begin with an address. */
int compare_addresses(const void *a, const void *b);

Binding *binding_find(lua_State *L);
bool binding_register(Binding *binding);
void binding_unregister(Binding *binding);

/* If so, binding_cache.binding is the binding, and not NULL. */
static inline bool binding_is_cached(const lua_State *L) {
    /* Relaxed: pairs with the increment in forget_look_ups. Whatever handed the state to this
     * thread has ordered the increments that concern it. */
    return L == binding_cache.main &&
           binding_cache.epoch == __atomic_load_n(&binding_epoch, __ATOMIC_RELAXED);
}

/* NULL if the state is not attached. It uses no Lua stack, so the collector may call it. */
static inline Binding *binding_of(lua_State *L) {
    return binding_is_cached(L) ? binding_cache.binding : binding_find(L);
}

/* Whether a stream is on that needs a hook or the allocator. */
static inline bool binding_must_watch(const Binding *binding) {
    return is_on(binding->streams.calls) || is_on(binding->streams.allocations) ||
           is_on(binding->streams.heap_samples) || is_on(binding->counted_gc);
}

void binding_follow_switches(Binding *binding, lua_State *L);

/* Switches off a stream that the state cannot give, and says why on stderr. */
void binding_refuse(TimelineStream *stream, const char *name, const char *reason);

/* Lua lets a signal handler set a hook, but not another thread. Call it on the state's thread. */
TimelineStatus binding_wake_by_signal(Binding *binding, int signal);

/* `L` is the coroutine that is about to run. */
static inline void binding_poll(Binding *binding, lua_State *L) {
    timeline_safe_point();
    if (binding_must_watch(binding) || binding->heap.tap)
        binding_follow_switches(binding, L);
    if (binding->jit)
        profiler_follow_switches(binding, L);
}

#endif
