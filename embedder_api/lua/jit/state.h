/* What the files of this folder share. */
#ifndef TIMELINE_LUA_JIT_STATE_H
#define TIMELINE_LUA_JIT_STATE_H

#include "embedder_api/lua/binding.h"

/* A span as spans.lua keeps it. Its numbers are of a size that compiled code never boxes. */
typedef struct SpanWords {
    int32_t event[4];
    int32_t coroutine; /* the low bits of the address of the one where it began */
    int32_t seal;
} SpanWords;

typedef struct Request Request;

struct Jit {
    SpanWords begun;    /* the latest span; first, for spans.lua to read */
    TimelineEvent held; /* the span that arguments are added to */
    Binding *binding;

    /* Two fields of LuaJIT's that no call gives; see find_private_fields. */
    volatile uint8_t *hook_flags;
    const int32_t *running_coroutine; /* the low bits of its address; NULL if it was not found */

    TimelineStream *samples;
    TimelineObserver observer; /* added while it is profiled */
    /* Relaxed, all three: each pairs with a signal handler on the state's thread. */
    bool is_profiled;
    bool is_waiting;  /* for another state to give up the profiler */
    bool lost_signal; /* another profiler has taken it since */

    void *requests; /* a tree of Request, by the host's address for each */
    Request *awake_request;
    lua_CFunction hosts_resume; /* nginx's coroutine.resume */
};

void profiler_forget(Binding *binding);

/* Each pushes the arguments of its Lua file, and returns how many. */
int traces_push_arguments(Jit *jit, lua_State *L, int module);
int spans_push_arguments(Jit *jit, lua_State *L, int module);
int requests_push_arguments(Jit *jit, lua_State *L, int module);

void requests_free(Jit *jit);

#endif
