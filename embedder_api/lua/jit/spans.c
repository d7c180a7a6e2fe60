/* What spans.lua calls through the FFI. Compiled code keeps Lua's stack in registers, so those
 * functions may not touch a Lua state. They decline what would need one. */
#include "state.h"

#include "embedder_api/lua/script.h"

#include <string.h>

typedef enum Outcome {
    DONE,
    OFF,
    DECLINED
} Outcome;

_Static_assert(TIMELINE_KIND_INSTANT == 1 && TIMELINE_KIND_COUNTER == 5 && TIMELINE_KIND_FRAME == 6,
               "spans.lua has these numbers");
_Static_assert(sizeof(TimelineEvent) <= sizeof(int32_t[4]), "an event fits its words");

/* The coroutine that is running has its fiber awake. */
static bool is_in_place(const Jit *jit) {
    const Binding *binding = jit->binding;
    return !binding->closed &&
           *jit->running_coroutine == (int32_t)(uintptr_t)binding->fibers.top->state;
}

static Outcome may_record(const Jit *jit) {
    if (!is_on(jit->binding->streams.script))
        return OFF;
    timeline_safe_point();
    return is_in_place(jit) ? DONE : DECLINED;
}

/* A script can write to a span's table, and an event that it made up would be a wild pointer. */
static int32_t seal_of(const Jit *jit, const int32_t event[4]) {
    uint64_t hash = (uintptr_t)jit;
    for (size_t i = 0; i < 4; i++)
        hash = (hash ^ (uint32_t)event[i]) * 0x9e3779b97f4a7c15u;
    return (int32_t)(hash >> 32);
}

static bool unseal(const Jit *jit, const SpanWords *words, TimelineEvent *event) {
    if (words->seal != seal_of(jit, words->event))
        return false;
    memcpy(event, words->event, sizeof *event);
    return true;
}

static Outcome begin(Jit *jit, const char *name) {
    Outcome outcome = may_record(jit);
    if (outcome == DONE) {
        TimelineEvent event = timeline_begin_named(jit->binding->streams.script, name);
        memcpy(jit->begun.event, &event, sizeof event);
        jit->begun.coroutine = *jit->running_coroutine;
        jit->begun.seal = seal_of(jit, jit->begun.event);
    }
    return outcome;
}

static Outcome hold(Jit *jit, int32_t a, int32_t b, int32_t c, int32_t d, int32_t coroutine,
                    int32_t seal) {
    bool is_held = is_in_place(jit) && coroutine == *jit->running_coroutine &&
                   unseal(jit, &(SpanWords){{a, b, c, d}, coroutine, seal}, &jit->held);
    return is_held ? DONE : DECLINED;
}

static Outcome finish(Jit *jit, int32_t a, int32_t b, int32_t c, int32_t d, int32_t coroutine,
                      int32_t seal) {
    Outcome outcome = hold(jit, a, b, c, d, coroutine, seal);
    if (outcome == DONE)
        timeline_end(jit->held);
    return outcome;
}

static TimelineValue value_of(double number) {
    return is_whole(number) ? timeline_int((int64_t)number) : timeline_double(number);
}

static void add(const Jit *jit, const char *key, TimelineValue value) {
    timeline_add_args(jit->held, &(TimelineArg){.key = key, .value = value}, 1);
}

static void add_text(Jit *jit, const char *key, const char *text, int length) {
    add(jit, key, text ? timeline_string_n(text, (size_t)length) : timeline_string(NULL));
}

static void add_number(Jit *jit, const char *key, double number) {
    add(jit, key, value_of(number));
}

static void add_boolean(Jit *jit, const char *key, bool value) {
    add(jit, key, timeline_bool(value));
}

static Outcome mark(Jit *jit, TimelineKind kind, const char *name, double number) {
    Outcome outcome = may_record(jit);
    if (outcome == DONE)
        timeline_emit(jit->binding->streams.script,
                      &(TimelineEventSpec){.kind = kind, .name = name, .value = value_of(number)});
    return outcome;
}

/* A plain C function, which takes a span's table and returns the same span as script.c has them. */
static int as_userdata(lua_State *L) {
    int32_t numbers[sizeof(SpanWords) / sizeof(int32_t)];
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        (void)lua_rawgeti(L, 1, (int)i + 1);
        numbers[i] = (int32_t)(lua_tointeger)(L, -1);
    }
    SpanWords words;
    memcpy(&words, numbers, sizeof words);
    TimelineEvent event;
    if (!unseal(script_binding(L)->jit, &words, &event))
        return luaL_error(L, "timeline: the span has been written to");
    script_push_span(L, event, words.coroutine == (int32_t)(uintptr_t)L ? L : NULL);
    return 1;
}

int spans_push_arguments(Jit *jit, lua_State *L, int module) {
    static const struct {
        __typeof__(begin) *begin;
        __typeof__(hold) *hold, *finish;
        __typeof__(add_text) *add_text;
        __typeof__(add_number) *add_number;
        __typeof__(add_boolean) *add_boolean;
        __typeof__(mark) *mark;
    } entries = {begin, hold, finish, add_text, add_number, add_boolean, mark};
    lua_pushvalue(L, module);
    lua_pushlightuserdata(L, (void *)&entries);
    lua_pushlightuserdata(L, jit);
    /* It needs the upvalues that the module's functions have. */
    (void)lua_getfield(L, module, "span");
    lua_getupvalue(L, -1, 1);
    lua_getupvalue(L, -2, 2);
    lua_pushcclosure(L, as_userdata, 2);
    lua_remove(L, -2);
    return 4;
}
