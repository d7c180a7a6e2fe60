/* nginx runs a request in many coroutines: one for each phase, and more for its threads.
 * OpenResty's LuaJIT lets it mark each with the request's address. So the request's span is woken
 * for every turn of any of them, outside that coroutine's own spans, and sleeps between turns. */
#include "state.h"

#include "embedder_api/lua/rebind.h"
#include "embedder_api/lua/script.h"
#include "embedder_api/lua/values.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

void *request_address(lua_State *L) WEAK_IMPORT("lua_getexdata");
void reset_for_reuse(lua_State *L, lua_State *coroutine) WEAK_IMPORT("lua_resetthread");

enum {
    MAX_STOPPED = 16 /* the spans of any more are abandoned when their coroutines are collected */
};

/* A coroutine of the request's that has yielded after it recorded, or in order to resume another.
 * nginx does the latter from C, so the first one's spans must be woken for the second one's turns.
 */
typedef struct Stopped {
    const lua_State *coroutine, *waits_for; /* only compared */
    TimelineSuspension spans;
    TimelineMark mark; /* during such a turn */
} Stopped;

struct Request {
    const void *address; /* first, for tsearch */
    double start_time;   /* tells it from an earlier one at this address, which was never ended */
    TimelineEvent event;
    TimelineMark mark;           /* while it is awake */
    TimelineSuspension sleeping; /* while it is not */
    bool is_ending;
    bool is_resuming; /* the last of `stopped` waits for whichever runs next */
    size_t stopped_count;
    Stopped stopped[MAX_STOPPED];
};

static Request *find_request(Jit *jit, lua_State *L) {
    if (!jit->requests)
        return NULL;
    const void *address = request_address(L);
    Request *const *found = tfind(&address, &jit->requests, compare_addresses);
    return found ? *found : NULL;
}

static void wake(Jit *jit, Request *request) {
    request->mark = timeline_mark(jit->binding->isolate);
    timeline_resume(request->sleeping);
    jit->awake_request = request;
}

/* nginx drops the coroutines that a request has left, as the one that called ngx.exit. */
static void discard_request(Jit *jit, Request *request) {
    for (size_t i = 0; i < request->stopped_count; i++)
        timeline_abandon(request->stopped[i].spans);
    tdelete(request, &jit->requests, compare_addresses);
    free(request);
}

/* ---- Coroutines that resume others ---- */

/* Whether it has yielded in nginx's coroutine.resume, or in what its coroutine.wrap returns. */
static bool is_resuming(const Jit *jit, lua_State *L) {
    lua_Debug call;
    if (lua_status(L) != LUA_YIELD || !lua_getstack(L, 0, &call) || !lua_checkstack(L, 2))
        return false;
    int top = lua_gettop(L);
    lua_getinfo(L, "f", &call);
    lua_CFunction function = lua_tocfunction(L, -1);
    bool resumes = function && (function == jit->hosts_resume ||
                                (lua_getupvalue(L, -1, 1) && lua_isthread(L, -1)));
    lua_settop(L, top);
    return resumes;
}

/* Lists those that wait for `L`, innermost first, and returns how many. */
static size_t find_resumers(Request *request, const lua_State *L, Stopped *resumers[MAX_STOPPED]) {
    size_t count = 0;
    for (size_t i = request->stopped_count; i-- > 0;) {
        if (request->stopped[i].waits_for == L) {
            resumers[count++] = &request->stopped[i];
            L = request->stopped[i].coroutine;
        }
    }
    return count;
}

/* Takes `L` off the list. Returns a zeroed entry if it was not there. */
static Stopped take_stopped(Request *request, const lua_State *L) {
    for (size_t i = 0; i < request->stopped_count; i++) {
        Stopped stopped = request->stopped[i];
        if (stopped.coroutine != L)
            continue;
        request->stopped_count--;
        memmove(&request->stopped[i], &request->stopped[i + 1],
                (request->stopped_count - i) * sizeof stopped);
        return stopped;
    }
    return (Stopped){0};
}

/* ---- Turns ---- */

bool requests_begin_turn(Binding *binding, lua_State *L) {
    if (binding->stack.depth > 0)
        return false;
    profiler_follow_switches(binding, L);
    Request *request = find_request(binding->jit, L);
    if (!request)
        return true;
    wake(binding->jit, request);
    if (request->is_resuming)
        request->stopped[request->stopped_count - 1].waits_for = L;
    request->is_resuming = false;
    Stopped own = take_stopped(request, L);
    Stopped *resumers[MAX_STOPPED];
    for (size_t i = find_resumers(request, L, resumers); i-- > 0;) {
        resumers[i]->mark = timeline_mark(binding->isolate);
        timeline_resume(resumers[i]->spans);
    }
    /* Its fiber has lost track of spans that were woken while it waited. */
    if (own.waits_for && fibers_switch(&binding->fibers, binding->isolate, L))
        timeline_resume(own.spans);
    return true;
}

void requests_end_turn(Binding *binding, lua_State *L) {
    Jit *jit = binding->jit;
    Request *request = jit->awake_request;
    if (!request)
        return;
    jit->awake_request = NULL;
    Fibers *fibers = &binding->fibers;
    bool has_fiber = fibers->top->state == L && lua_status(L) == LUA_YIELD;
    fibers_settle(fibers);

    Stopped *resumers[MAX_STOPPED];
    for (size_t i = 0, count = find_resumers(request, L, resumers); i < count; i++)
        resumers[i]->spans = timeline_suspend(resumers[i]->mark);
    if (request->stopped_count < MAX_STOPPED) {
        request->is_resuming = is_resuming(jit, L);
        if (has_fiber || request->is_resuming)
            request->stopped[request->stopped_count++] = (Stopped){
                .coroutine = L, .spans = has_fiber ? fibers->last_asleep : (TimelineSuspension){0}};
    }
    if (request->is_ending) {
        timeline_end(request->event);
        discard_request(jit, request);
    } else {
        request->sleeping = timeline_suspend(request->mark);
    }
}

void requests_free(Jit *jit) {
    jit->awake_request = NULL;
    while (jit->requests)
        discard_request(jit, *(Request **)jit->requests);
}

/* ---- The module's functions ---- */

/* It takes the request's start time, a name and arguments. An internal redirect calls it again. */
static int begin_request(lua_State *L) {
    Binding *binding = script_binding(L);
    Jit *jit = binding->jit;
    double start_time = lua_tonumber(L, 1);
    lua_remove(L, 1);
    script_check_name(L, 1);
    if (!request_address || binding->stack.depth == 0)
        return luaL_error(L, "timeline: requests need OpenResty's LuaJIT, as a shared library");
    Request *request = jit->awake_request;
    if (request && request->start_time == start_time)
        return 0;
    /* What the coroutine has open already goes inside the request. */
    Fiber *fiber = binding->fibers.top != &binding->fibers.main ? binding->fibers.top : NULL;
    TimelineSuspension inside = fiber ? timeline_suspend(fiber->mark) : (TimelineSuspension){0};
    if (request) {
        timeline_unwind(request->mark);
        (void)timeline_suspend(request->mark);
        discard_request(jit, request);
        jit->awake_request = NULL;
    }
    request = is_on(binding->streams.script) ? malloc(sizeof *request) : NULL;
    if (request) {
        *request = (Request){.address = request_address(L), .start_time = start_time};
        if (tsearch(request, &jit->requests, compare_addresses)) {
            wake(jit, request);
            request->event = timeline_begin_named(binding->streams.script, lua_tostring(L, 1));
            values_add_args(request->event, L, 2);
        } else {
            free(request);
        }
    }
    if (fiber) {
        fiber->mark = timeline_mark(binding->isolate);
        timeline_resume(inside);
    }
    return 0;
}

/* The span ends with the turn, after those that are open inside it. */
static int end_request(lua_State *L) {
    Request *request = script_binding(L)->jit->awake_request;
    if (request) {
        values_add_args(request->event, L, 1);
        request->is_ending = true;
    }
    return 0;
}

/* nginx gives a coroutine that it has dropped to the next request, which must not get its spans. */
static void reset_without_spans(lua_State *L, lua_State *coroutine) {
    Binding *binding = binding_of(L);
    if (binding && binding->fibers.sleepers > 0) {
        fibers_wake_sleeper(&binding->fibers, binding->isolate, coroutine);
        fibers_unwind_closed(&binding->fibers, coroutine);
        fibers_settle(&binding->fibers);
    }
    reset_for_reuse(L, coroutine);
}

int requests_push_arguments(Jit *jit, lua_State *L, int module) {
    if (reset_for_reuse)
        rebind("lua_resetthread", (AnyFunction)reset_for_reuse, (AnyFunction)reset_without_spans);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, "coroutine") == LUA_TTABLE &&
        lua_getfield(L, -1, "__resume") == LUA_TFUNCTION)
        jit->hosts_resume = lua_tocfunction(L, -1);
    lua_settop(L, module + 1);
    lua_pushvalue(L, module);
    lua_pushlightuserdata(L, jit->binding);
    lua_pushcclosure(L, begin_request, 1);
    lua_pushlightuserdata(L, jit->binding);
    lua_pushcclosure(L, end_request, 1);
    return 3;
}
