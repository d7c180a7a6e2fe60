/* Coroutines. A fiber is what the binding knows of one: its open calls and, while it sleeps, its
 * spans. A coroutine gets a fiber only when it first records, so the rest switch at no cost. */
#ifndef TIMELINE_LUA_FIBERS_H
#define TIMELINE_LUA_FIBERS_H

#include "embedder_api/vm/call_stack.h"

#include "versions/versions.h"

#include <timeline.h>

typedef struct Fiber {
    lua_State *state;
    CallStack calls;
    struct Fiber *resumer;       /* while it is awake */
    TimelineMark mark;           /* likewise */
    TimelineSuspension sleeping; /* while it is not */
    struct Fiber *next_kept;
    bool kept;  /* it is in the weak table, and on the list `kept` */
    bool alive; /* scratch for a sweep */
} Fiber;

typedef struct Fibers {
    Fiber *top;         /* the latest to wake; resumers lead from it to `main` */
    lua_State *running; /* as far as resumes are seen; read by the wake signal's handler */
    size_t sleepers;    /* fibers that have spans or calls set aside */
    TimelineSuspension last_asleep; /* the spans that were set aside last */
    /* Its stack holds a weak table from coroutine to fiber, a function that adds to it, and then
     * each awake coroutine, so that none of those is collected before the binding has seen it stop.
     */
    lua_State *keeper;
    Fiber *kept;
    size_t kept_count, sweep_at;
    bool is_keeping; /* the keeper runs a call, in which an older Lua may run finalizers */
    Fiber main;
} Fibers;

/* Pushes a value that the caller must anchor. May raise a memory error. */
void fibers_init(Fibers *fibers, lua_State *L, lua_State *main);
void fibers_free(Fibers *fibers);

/* Puts to sleep, or ends, the awake fibers whose coroutines have stopped running. */
void fibers_settle(Fibers *fibers);

/* Ends what a coroutine that has just been closed still has open. */
void fibers_unwind_closed(Fibers *fibers, const lua_State *L);

/* Wakes a coroutine's fiber, if it has anything set aside. */
void fibers_wake_sleeper(Fibers *fibers, TimelineIsolate *isolate, lua_State *L);

Fiber *fibers_switch(Fibers *fibers, TimelineIsolate *isolate, lua_State *L);

/* The fiber of the running coroutine, awake; NULL if memory is short. */
static inline Fiber *fibers_current(Fibers *fibers, TimelineIsolate *isolate, lua_State *L) {
    return fibers->top->state == L ? fibers->top : fibers_switch(fibers, isolate, L);
}

#endif
