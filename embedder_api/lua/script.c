/* A script must behave alike with the stream on and off. So each function checks its arguments
 * either way, and a span has no methods: while the stream is off it is nil, which costs nothing to
 * close, and which every function here accepts. */
#include "script.h"

#include "calls.h"
#include "values.h"
#include "versions/call_in_span.h"

struct Span {
    TimelineEvent event;
    const lua_State *coroutine; /* where it began; only compared */
};

#define SPAN_METATABLE lua_upvalueindex(2)

/* The running coroutine's fiber, with what has stopped running put to sleep; or NULL. */
static Fiber *current_fiber(Binding *binding, lua_State *L) {
    return binding->closed ? NULL : fibers_current(&binding->fibers, binding->isolate, L);
}

/* The same, for a function that begins or ends a span of its caller's. */
static Fiber *step_aside(Binding *binding, lua_State *L) {
    Fiber *fiber = current_fiber(binding, L);
    if (fiber)
        calls_step_aside(fiber);
    return fiber;
}

static bool is_recording(Binding *binding, lua_State *L) {
    if (!is_on(binding->streams.script))
        return false;
    binding_poll(binding, L);
    return true;
}

/* `name` is a place on the stack or 0; the arguments are from `first_arg` up. */
static TimelineEvent emit(Binding *binding, lua_State *L, TimelineKind kind, TimelineValue value,
                          int name, int first_arg) {
    Args args;
    values_read_args(L, first_arg, &args);
    if (kind != TIMELINE_KIND_SPAN)
        fibers_settle(&binding->fibers);
    return timeline_emit(binding->streams.script,
                         &(TimelineEventSpec){.kind = kind,
                                              .name = name ? lua_tostring(L, name) : "",
                                              .args = args.items,
                                              .arg_count = args.count,
                                              .value = value});
}

/* ---- Spans ---- */

/* Pushes a span that is yet to begin, so that running out of memory leaves none open. */
static Span *push_span(lua_State *L) {
    Span *span = lua_newuserdatauv(L, sizeof *span, 0);
    *span = (Span){.coroutine = L};
    lua_pushvalue(L, SPAN_METATABLE);
    lua_setmetatable(L, -2);
    return span;
}

void script_push_span(lua_State *L, TimelineEvent event, const lua_State *coroutine) {
    *push_span(L) = (Span){event, coroutine};
}

Span *script_check_span(lua_State *L) {
    if (lua_isnoneornil(L, 1))
        return NULL;
    bool is_span = lua_type(L, 1) == LUA_TUSERDATA && lua_getmetatable(L, 1);
    luaL_argexpected(L, is_span && lua_rawequal(L, -1, SPAN_METATABLE), 1, "span or nil");
    lua_pop(L, 1);
    return lua_touserdata(L, 1);
}

static OUT_OF_LINE int begin_recorded_span(lua_State *L, Binding *binding) {
    script_check_name(L, 1);
    binding_poll(binding, L);
    Span *span = push_span(L);
    lua_insert(L, 1);
    if (step_aside(binding, L))
        span->event = emit(binding, L, TIMELINE_KIND_SPAN, timeline_uint(0), 2, 3);
    lua_settop(L, 1);
    return 1;
}

static int begin_span(lua_State *L) {
    Binding *binding = binding_is_cached(L) ? binding_cache.binding : script_binding(L);
    if (is_on(binding->streams.script))
        return begin_recorded_span(L, binding);
    script_check_name(L, 1);
    lua_pushnil(L);
    return 1;
}

static int annotate(lua_State *L) {
    const Span *span = script_check_span(L);
    if (span && current_fiber(script_binding(L), L))
        values_add_args(span->event, L, 2);
    return 0;
}

static int finish(lua_State *L) {
    const Span *span = script_check_span(L);
    const Fiber *fiber = span ? step_aside(script_binding(L), L) : NULL;
    if (!fiber)
        return 0;
    values_add_args(span->event, L, 2);
    /* Calls, and another coroutine's spans, may be open inside it and still be running. */
    if (fiber->calls.depth > 0 || span->coroutine != L)
        timeline_end_alone(span->event);
    else
        timeline_end(span->event);
    return 0;
}

int script_begin_call(lua_State *L) {
    Binding *binding = script_binding(L);
    if (!is_recording(binding, L))
        return 0;
    const char *name = lua_tostring(L, 1);
    Span *span = push_span(L);
    if (step_aside(binding, L))
        span->event = timeline_begin_named(binding->streams.script, name);
    return 1;
}

void script_end_call(lua_State *L, int error) {
    const Span *span = script_check_span(L);
    if (!span || !step_aside(script_binding(L), L))
        return;
    if (error && !lua_isnoneornil(L, error))
        TIMELINE_ARG(span->event, "error", values_at(L, error));
    timeline_end(span->event);
}

int script_close_span(lua_State *L) {
    script_end_call(L, 2);
    return 0;
}

/* ---- Moments ---- */

/* The name is the first on the stack, and is followed by the arguments. */
static int record(lua_State *L, TimelineKind kind, TimelineValue value) {
    Binding *binding = script_binding(L);
    script_check_name(L, 1);
    if (is_recording(binding, L))
        emit(binding, L, kind, value, 1, 2);
    return 0;
}

static int instant(lua_State *L) {
    return record(L, TIMELINE_KIND_INSTANT, timeline_uint(0));
}

static int counter(lua_State *L) {
    luaL_checktype(L, 2, LUA_TNUMBER);
    TimelineValue value = values_at(L, 2);
    lua_settop(L, 1);
    return record(L, TIMELINE_KIND_COUNTER, value);
}

static int frame(lua_State *L) {
    if (lua_isnoneornil(L, 1)) {
        lua_settop(L, 0);
        lua_pushliteral(L, "Frame");
    }
    lua_settop(L, 1);
    return record(L, TIMELINE_KIND_FRAME, timeline_uint(0));
}

static int log_message(lua_State *L) {
    static const char *const levels[] = {"debug", "info", "warning", "error", NULL};
    int level = luaL_checkoption(L, 2, "info", levels);
    lua_settop(L, 1);
    return record(L, TIMELINE_KIND_LOG, timeline_uint((uint64_t)level));
}

/* ---- Async operations ---- */

static TimelineValue check_id(lua_State *L) {
    return timeline_uint(convert_id((uint64_t)luaL_optinteger(L, 1, 0)));
}

static int async_begin(lua_State *L) {
    Binding *binding = script_binding(L);
    script_check_name(L, 1);
    if (is_recording(binding, L)) {
        uint64_t id = timeline_new_id();
        emit(binding, L, TIMELINE_KIND_ASYNC_BEGIN, timeline_uint(id), 1, 2);
        lua_pushinteger(L, (lua_Integer)convert_id(id));
    } else {
        lua_pushnil(L);
    }
    return 1;
}

static int async_instant(lua_State *L) {
    Binding *binding = script_binding(L);
    TimelineValue id = check_id(L);
    script_check_name(L, 2);
    if (id.as.bits && is_recording(binding, L))
        emit(binding, L, TIMELINE_KIND_ASYNC_INSTANT, id, 2, 3);
    return 0;
}

static int async_end(lua_State *L) {
    TimelineValue id = check_id(L);
    if (id.as.bits)
        emit(script_binding(L), L, TIMELINE_KIND_ASYNC_END, id, 0, 2);
    return 0;
}

void script_add_functions(Binding *binding, lua_State *L) {
    static const luaL_Reg functions[] = {{"span", begin_span},
                                         {"annotate", annotate},
                                         {"finish", finish},
                                         {"instant", instant},
                                         {"counter", counter},
                                         {"frame", frame},
                                         {"log", log_message},
                                         {"async_begin", async_begin},
                                         {"async_instant", async_instant},
                                         {"async_end", async_end},
                                         {NULL, NULL}};
    lua_pushlightuserdata(L, binding);
    lua_createtable(L, 0, 3);
    lua_pushliteral(L, "timeline.span");
    lua_setfield(L, -2, "__name");
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, script_close_span, 2);
    lua_setfield(L, -2, "__close");
    call_in_span_add_functions(L);
    luaL_setfuncs(L, functions, 2);
}
