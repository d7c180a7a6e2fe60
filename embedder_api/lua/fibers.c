#include "fibers.h"

#include <stdlib.h>
#include <string.h>

enum {
    WEAK_TABLE = 1, /* these two are places on the keeper's stack */
    ADD_FIBER = 2,
    FIRST_SWEEP = 64,
    /* With this much room, no call on the keeper grows its stack, which could run finalizers. */
    KEEPER_SLOTS = 2 * LUA_MINSTACK
};

static int add_fiber(lua_State *L) {
    Fiber *fiber = lua_touserdata(L, 3);
    lua_rawset(L, 1);
    fiber->kept = true;
    return 0;
}

void fibers_init(Fibers *fibers, lua_State *L, lua_State *main) {
    fibers->main.state = fibers->running = main;
    fibers->top = &fibers->main;
    fibers->sweep_at = FIRST_SWEEP;
    fibers->keeper = lua_newthread(L);
    versions_learn(fibers->keeper);
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushcfunction(L, add_fiber);
    lua_xmove(L, fibers->keeper, 2);
}

static bool has_work_set_aside(const Fiber *fiber) {
    static const TimelineSuspension none;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    return fiber->calls.depth > 0 || memcmp(&fiber->sleeping, &none, sizeof none) != 0;
}

static void discard(Fiber *fiber) {
    timeline_abandon(fiber->sleeping);
    call_stack_free(&fiber->calls);
    free(fiber);
}

/* Frees the kept fibers that are not marked alive. */
static void discard_dead(Fibers *fibers) {
    for (Fiber **link = &fibers->kept, *fiber; (fiber = *link);) {
        if (fiber->alive) {
            fiber->alive = false;
            link = &fiber->next_kept;
            continue;
        }
        *link = fiber->next_kept;
        fibers->kept_count--;
        fibers->sleepers -= has_work_set_aside(fiber);
        discard(fiber);
    }
}

/* The weak table has lost the coroutines that were collected. */
static void sweep(Fibers *fibers) {
    lua_State *keeper = fibers->keeper;
    for (lua_pushnil(keeper); lua_next(keeper, WEAK_TABLE); lua_pop(keeper, 1))
        ((Fiber *)lua_touserdata(keeper, -1))->alive = true;
    discard_dead(fibers);
    fibers->sweep_at = 2 * fibers->kept_count + FIRST_SWEEP;
}

/* The fiber's coroutine is on top of the keeper's stack. */
static void keep(Fibers *fibers, Fiber *fiber) {
    lua_State *keeper = fibers->keeper;
    if (!lua_checkstack(keeper, KEEPER_SLOTS))
        return;
    if (fibers->kept_count >= fibers->sweep_at)
        sweep(fibers);
    int top = lua_gettop(keeper);
    lua_pushvalue(keeper, ADD_FIBER);
    lua_pushvalue(keeper, WEAK_TABLE);
    lua_pushvalue(keeper, top);
    lua_pushlightuserdata(keeper, fiber);
    fibers->is_keeping = true;
    (void)lua_pcall(keeper, 3, 0, 0);
    fibers->is_keeping = false;
    lua_settop(keeper, top);
    if (fiber->kept) {
        fiber->next_kept = fibers->kept;
        fibers->kept = fiber;
        fibers->kept_count++;
    }
}

static void leave_top(Fibers *fibers) {
    Fiber *fiber = fibers->top;
    int status = lua_status(fiber->state);
    if (status == LUA_YIELD) {
        fiber->sleeping = fibers->last_asleep = timeline_suspend(fiber->mark);
        if (!fiber->kept && has_work_set_aside(fiber))
            keep(fibers, fiber);
    } else {
        /* Spans that a coroutine leaves open when it returns go on in its resumer. */
        if (status != LUA_OK || fiber->calls.depth > 0)
            timeline_unwind(fiber->mark);
        call_stack_free(&fiber->calls);
    }
    lua_pop(fibers->keeper, 1);
    fibers->top = fiber->resumer;
    if (fiber->kept)
        fibers->sleepers += has_work_set_aside(fiber);
    else
        discard(fiber);
}

static bool is_running(lua_State *L) {
    lua_Debug innermost;
    return lua_status(L) == LUA_OK && lua_getstack(L, 0, &innermost);
}

void fibers_settle(Fibers *fibers) {
    while (fibers->top != &fibers->main && !fibers->is_keeping && !is_running(fibers->top->state))
        leave_top(fibers);
}

void fibers_unwind_closed(Fibers *fibers, const lua_State *L) {
    if (fibers->top != &fibers->main && fibers->top->state == L)
        timeline_unwind(fibers->top->mark);
}

static Fiber *enter(Fibers *fibers, TimelineIsolate *isolate, lua_State *L, bool create) {
    if (fibers->is_keeping)
        return NULL;
    fibers_settle(fibers);
    for (Fiber *awake = fibers->top; awake; awake = awake->resumer)
        if (awake->state == L)
            return awake;

    lua_State *keeper = fibers->keeper;
    if (!lua_checkstack(keeper, 2) || !lua_checkstack(L, 1))
        return NULL;
    lua_pushthread(L);
    lua_xmove(L, keeper, 1);
    lua_pushvalue(keeper, -1);
    (void)lua_rawget(keeper, WEAK_TABLE);
    Fiber *fiber = lua_touserdata(keeper, -1);
    if (!fiber && create)
        fiber = calloc(1, sizeof *fiber);
    lua_pop(keeper, fiber ? 1 : 2);
    if (!fiber)
        return NULL;

    fibers->sleepers -= has_work_set_aside(fiber);
    fiber->state = L;
    fiber->resumer = fibers->top;
    fibers->top = fiber;
    fiber->mark = timeline_mark(isolate);
    timeline_resume(fiber->sleeping);
    memset(&fiber->sleeping, 0, sizeof fiber->sleeping);
    return fiber;
}

void fibers_wake_sleeper(Fibers *fibers, TimelineIsolate *isolate, lua_State *L) {
    enter(fibers, isolate, L, false);
}

Fiber *fibers_switch(Fibers *fibers, TimelineIsolate *isolate, lua_State *L) {
    return enter(fibers, isolate, L, true);
}

void fibers_free(Fibers *fibers) {
    /* Only os.exit closes a state while coroutines are awake. */
    while (fibers->top != &fibers->main) {
        Fiber *fiber = fibers->top;
        fibers->top = fiber->resumer;
        if (!fiber->kept)
            discard(fiber);
    }
    discard_dead(fibers);
    fibers->sleepers = 0;
    call_stack_free(&fibers->main.calls);
}
