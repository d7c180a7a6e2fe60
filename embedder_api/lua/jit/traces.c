/* Puts LuaJIT's traces on the stream Compiler. A program may start thousands each second, so the
 * handler is in C, and asks traces.lua only for the texts that it has not had before. */
#include "state.h"

#include "embedder_api/lua/values.h"

#include <string.h>

/* The handler's upvalues. traces.lua gives all but the first and the last. */
#define RECORDING lua_upvalueindex(1)
#define PLACES lua_upvalueindex(2) /* by function, then by position */
#define FIND_PLACE lua_upvalueindex(3)
#define REASONS lua_upvalueindex(4) /* by number, and then by detail if it takes one */
#define FIND_REASON lua_upvalueindex(5)
#define TRACE_INFO lua_upvalueindex(6)
#define START_PLACE lua_upvalueindex(7)

enum {
    UPVALUES = 7,
    MAX_TRACE_ARGS = 5
};

/* The handler's parameters. A start has its parent in the place of the reason. */
enum {
    EVENT = 1,
    TRACE,
    FUNCTION,
    POSITION,
    REASON,
    DETAIL
};

typedef enum Word {
    WORD_LANE,
    WORD_COMPILE,
    WORD_ABORT,
    WORD_FLUSH,
    WORD_TRACE,
    WORD_PLACE,
    WORD_PARENT,
    WORD_LINK,
    WORD_ABORTED_AT,
    WORD_REASON,
    WORD_COUNT
} Word;

static const char *const words[WORD_COUNT] = {
    "JIT compiler", "Compile trace", "Abort trace", "Flush traces", "trace",
    "place",        "parent",        "link",        "aborted_at",   "reason"};

/* LuaJIT records one trace at a time. */
typedef struct Recording {
    const Binding *binding;
    TimelineLabel labels[WORD_COUNT];
    uint64_t start;     /* 0 if Compiler was off */
    lua_Integer parent; /* 0 if it has none */
} Recording;

static TimelineArg named(const Recording *recording, Word key, TimelineValue value) {
    return (TimelineArg){words[key], value, recording->labels[key]};
}

/* Pushes the text for the parameter `key` and the next, from `known` or else by `find`. */
static TimelineValue push_text(lua_State *L, int known, int find, int key) {
    lua_pushvalue(L, key);
    int type = lua_rawget(L, known);
    if (type == LUA_TTABLE) {
        lua_pushvalue(L, key + 1);
        type = lua_rawget(L, -2);
    }
    if (type != LUA_TSTRING) {
        lua_pushvalue(L, find);
        lua_pushvalue(L, key);
        lua_pushvalue(L, key + 1);
        lua_call(L, 2, 1);
    }
    return values_at(L, -1);
}

static TimelineValue push_link(lua_State *L) {
    lua_pushvalue(L, TRACE_INFO);
    lua_pushvalue(L, TRACE);
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "linktype");
    return values_at(L, -1);
}

/* Recording a trace also runs the program, whose spans it may cross, so it has its own lane. */
static void emit(const Recording *recording, Word name, const TimelineArg *args, size_t count) {
    uint64_t now = timeline_now();
    bool is_span = name != WORD_FLUSH;
    timeline_emit(recording->binding->streams.compiler,
                  &(TimelineEventSpec){.kind = is_span ? TIMELINE_KIND_SPAN : TIMELINE_KIND_INSTANT,
                                       .label = recording->labels[name],
                                       .name = words[name],
                                       .args = args,
                                       .arg_count = count,
                                       .timed = true,
                                       .lane = recording->labels[WORD_LANE],
                                       .start = is_span ? recording->start : now,
                                       .end = now});
}

static void begin_trace(Recording *recording, lua_State *L) {
    recording->start = is_on(recording->binding->streams.compiler) ? timeline_now() : 0;
    if (recording->start == 0)
        return;
    recording->parent = lua_tointeger(L, REASON);
    push_text(L, PLACES, FIND_PLACE, FUNCTION);
    lua_replace(L, START_PLACE);
}

static void end_trace(const Recording *recording, lua_State *L, bool is_aborted) {
    TimelineArg args[MAX_TRACE_ARGS], *arg = args;
    if (is_aborted) {
        lua_settop(L, DETAIL);
        *arg++ = named(recording, WORD_REASON, push_text(L, REASONS, FIND_REASON, REASON));
    }
    *arg++ = named(recording, WORD_PLACE, values_at(L, START_PLACE));
    if (is_aborted)
        *arg++ = named(recording, WORD_ABORTED_AT, push_text(L, PLACES, FIND_PLACE, FUNCTION));
    *arg++ = named(recording, WORD_TRACE, timeline_int(lua_tointeger(L, TRACE)));
    if (!is_aborted)
        *arg++ = named(recording, WORD_LINK, push_link(L));
    if (recording->parent != 0)
        *arg++ = named(recording, WORD_PARENT, timeline_int(recording->parent));
    emit(recording, is_aborted ? WORD_ABORT : WORD_COMPILE, args, (size_t)(arg - args));
}

static int on_trace(lua_State *L) {
    Recording *recording = lua_touserdata(L, RECORDING);
    const char *event = luaL_checkstring(L, EVENT);
    if (strcmp(event, "start") == 0)
        begin_trace(recording, L);
    else if (strcmp(event, "flush") == 0)
        emit(recording, WORD_FLUSH, NULL, 0);
    else if (recording->start != 0)
        end_trace(recording, L, strcmp(event, "stop") != 0);
    return 0;
}

/* It takes upvalues of the handler, which it returns. */
static int make_handler(lua_State *L) {
    lua_pushvalue(L, RECORDING);
    lua_insert(L, 1);
    lua_settop(L, UPVALUES);
    lua_pushcclosure(L, on_trace, UPVALUES);
    return 1;
}

int traces_push_arguments(Jit *jit, lua_State *L, int module) {
    (void)module;
    Recording *recording = lua_newuserdata(L, sizeof *recording);
    *recording = (Recording){.binding = jit->binding};
    for (size_t i = 0; i < WORD_COUNT; i++)
        recording->labels[i] = timeline_label(words[i]);
    lua_pushcclosure(L, make_handler, 1);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, "_VMEVENTS");
    return 2;
}
