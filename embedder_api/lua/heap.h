/* The Lua heap: its size, and its allocator, which is watched only while a stream needs that. */
#ifndef TIMELINE_LUA_HEAP_H
#define TIMELINE_LUA_HEAP_H

#include "tap.h"

#include "versions/versions.h"

typedef struct Heap {
    Tap *tap;                 /* while watched */
    TimelinePool *pool;       /* while Allocations or HeapSamples is on */
    TimelineSampler *sampler; /* the pool's, once HeapSamples has been on */
    int64_t bytes;            /* while counted */
    bool counted;
    bool reported; /* the pool is told of every block */
    bool may_hide_user_data;
} Heap;

/* Negative inside a finalizer, if Lua does not tell there. */
static inline int64_t heap_bytes(lua_State *L) {
    return (int64_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024 + lua_gc(L, LUA_GCCOUNTB, 0);
}

/* Starts or stops watching the allocator. Returns false if that has to wait. */
bool heap_follow_switches(Binding *binding, lua_State *L);
void heap_stop(Binding *binding);

/* For a collector with no probes: records the end of each cycle. May raise a memory error. */
void heap_mark_cycles(lua_State *L);

#endif
