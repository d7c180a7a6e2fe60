/* The binding as a host sees it. */
#include "embedder_api/lua/versions/versions.h"
#include "tests/support/test.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <timeline_lua.h>

typedef struct Census {
    const char *name;
    size_t finished, unwound, unfinished, pieces;
} Census;

static bool count_record(const TimelineTrace *trace, const TimelineRecord *record, void *context) {
    (void)trace;
    Census *census = context;
    if (record->name.length != strlen(census->name) ||
        memcmp(record->name.bytes, census->name, record->name.length) != 0)
        return true;
    ++*(record->flags & TIMELINE_RECORD_UNFINISHED  ? &census->unfinished
        : record->flags & TIMELINE_RECORD_UNWOUND   ? &census->unwound
        : record->flags & TIMELINE_RECORD_SUSPENDED ? &census->pieces
                                                    : &census->finished);
    return true;
}

static Census census_of(TimelineIsolate *isolate, const char *name) {
    Census census = {.name = name};
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    ck_assert_ptr_nonnull(trace);
    timeline_trace_each(trace, count_record, &census);
    timeline_trace_free(trace);
    return census;
}

static TimelineIsolate *attach(lua_State *L, TimelineLuaOptions options) {
    luaL_openlibs(L);
    TimelineIsolate *isolate = timeline_lua_attach(L, "test", &options);
    ck_assert_msg(isolate, "%s", timeline_last_error());
    return isolate;
}

static TimelineLuaOptions with_streams(const char *streams) {
    return (TimelineLuaOptions){.isolate = {.streams = streams}};
}

static void run(lua_State *L, const char *text) {
    ck_assert_msg(luaL_dostring(L, text) == LUA_OK, "%s", lua_tostring(L, -1));
}

/* Refuses to grow a block once `allowance` growths have been made. */
typedef struct Budget {
    long allowance;
    long refusals;
} Budget;

static void *allocate_within(void *context, void *block, size_t old_size, size_t size) {
    Budget *budget = context;
    if (size == 0) {
        free(block);
        return NULL;
    }
    if ((!block || size > old_size) && budget->allowance-- <= 0 && budget->refusals-- > 0)
        return NULL;
    return realloc(block, size);
}

TEST(a_state_is_attached_once_and_ends_with_lua_close) {
    lua_State *L = luaL_newstate();
    ck_assert_ptr_null(timeline_lua_isolate(L));
    ck_assert_ptr_null(
        timeline_lua_attach(L, "test", &(TimelineLuaOptions){.isolate = {.streams = "Cals"}}));
    test_assert_error_has("Cals");
    TimelineIsolate *isolate = attach(L, with_streams("all"));
    ck_assert_int_eq(lua_gettop(L), 0);
    ck_assert_ptr_eq(timeline_lua_isolate(lua_newthread(L)), isolate);
    ck_assert_ptr_null(timeline_lua_attach(L, "again", NULL));
    test_assert_error_has("already attached");
    ck_assert_ptr_null(timeline_lua_attach(NULL, "none", NULL));
    lua_close(L);
    ck_assert_uint_eq(timeline_isolate_ids(NULL, 0), 0);
}

TEST(states_that_alternate_on_a_thread_keep_their_own_events) {
    lua_State *first = luaL_newstate(), *second = luaL_newstate(), *untraced = luaL_newstate();
    TimelineIsolate *one = attach(first, with_streams("Calls"));
    TimelineIsolate *two = attach(second, with_streams("Calls"));
    luaL_openlibs(untraced);
    for (int i = 0; i < 3; i++) {
        run(first, "type(1)");
        run(untraced, "type(1) coroutine.wrap(pcall)(collectgarbage)");
        run(second, "type(1) type(2)");
    }
    ck_assert_uint_eq(census_of(one, "type").finished, 3);
    ck_assert_uint_eq(census_of(two, "type").finished, 6);
    lua_close(first);
    lua_close(second);
    lua_close(untraced);
}

TEST(no_hook_or_allocator_stays_while_the_streams_are_off) {
    lua_State *L = luaL_newstate();
    lua_Alloc own = lua_getallocf(L, NULL);
    TimelineIsolate *isolate = attach(L, with_streams("all"));
    for (int round = 0; round < 2; round++) {
        run(L, "type(1)");
        ck_assert(!lua_gethook(L) && lua_getallocf(L, NULL) == own);
        ASSERT_OK(timeline_set_streams(isolate, "Calls,Allocations,HeapSamples"));
        run(L, "type(1)");
        ck_assert(lua_gethook(L) && lua_getallocf(L, NULL) != own);
        ASSERT_OK(timeline_set_streams(isolate, "all"));
    }
    ck_assert_uint_eq(census_of(isolate, "type").finished, 2);
    lua_close(L);
}

TEST(an_allocator_with_user_data_is_left_alone) {
    Budget budget = {0};
    lua_State *L = lua_newstate(allocate_within, &budget);
    TimelineIsolate *isolate = attach(L, with_streams("Calls,Allocations"));
    run(L, "for _ = 1, 5 do local function fresh() end fresh() end");
    void *user_data;
    ck_assert(lua_getallocf(L, &user_data) == allocate_within && user_data == &budget);
    ck_assert_uint_eq(census_of(isolate, "fresh").finished, 5);
    lua_close(L);
}

typedef struct Layer {
    lua_Alloc below;
    void *user_data;
    const void *state_block;
    int frees_of_states;
} Layer;

static void *pass_on(void *context, void *block, size_t old_size, size_t size) {
    Layer *layer = context;
    layer->frees_of_states += block == layer->state_block;
    return layer->below(layer->user_data, block, old_size, size);
}

TEST(a_host_may_put_an_allocator_on_top_of_the_bindings) {
    lua_State *L = luaL_newstate();
    TimelineIsolate *isolate = attach(L, with_streams("Calls"));
    Layer layer = {.state_block = lua_getextraspace(L)};
    layer.below = lua_getallocf(L, &layer.user_data);
    lua_setallocf(L, pass_on, &layer);
    ASSERT_OK(timeline_set_streams(isolate, "none"));
    run(L, "collectgarbage()");
    ck_assert(lua_getallocf(L, NULL) == pass_on);
    lua_close(L);
    ck_assert_int_eq(layer.frees_of_states, 1);
}

static bool note_live_bytes(const TimelineTrace *trace, const TimelineRecord *record, void *live) {
    (void)trace;
    if (record->kind == TIMELINE_KIND_ALLOCATE || record->kind == TIMELINE_KIND_FREE)
        *(int64_t *)live = record->value.as.integer;
    return true;
}

static void assert_heap_is_counted_truly(lua_State *L) {
    int64_t live = -1;
    run(L, "collectgarbage() local _ = {}");
    TimelineTrace *trace = timeline_snapshot(timeline_lua_isolate(L), NULL);
    timeline_trace_each(trace, note_live_bytes, &live);
    timeline_trace_free(trace);
    ck_assert_int_eq(live, lua_gc(L, LUA_GCCOUNT) * 1024 + lua_gc(L, LUA_GCCOUNTB));
}

static lua_State *state_with_allocator_of(lua_State *L) {
    void *user_data;
    lua_Alloc allocate = lua_getallocf(L, &user_data);
    return lua_newstate(allocate, user_data);
}

TEST(states_that_share_an_allocator_each_count_their_own_heap) {
    lua_State *first = luaL_newstate();
    attach(first, with_streams("Allocations"));
    lua_State *second = state_with_allocator_of(first);
    attach(second, with_streams("Allocations"));
    run(second, "kept = ('x'):rep(100000)");
    assert_heap_is_counted_truly(first);
    assert_heap_is_counted_truly(second);
    lua_close(first);
    assert_heap_is_counted_truly(second);
    lua_close(second);
}

TEST(lending_the_allocator_again_and_again_takes_no_more_memory) {
    lua_State *L = luaL_newstate();
    attach(L, with_streams("Calls"));
    void *seen[2] = {NULL, NULL};
    for (int round = 0; round < 20; round++) {
        lua_State *guest = state_with_allocator_of(L);
        run(L, "type(1)");
        lua_close(guest);
        void *user_data;
        lua_getallocf(L, &user_data);
        ck_assert(user_data && (round < 2 || user_data == seen[round % 2]));
        seen[round % 2] = user_data;
    }
    lua_close(L);
}

TEST(attaching_runs_no_collection_and_keeps_the_collectors_mode) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    run(L, "collectgarbage('generational') collectgarbage('stop')\n"
           "setmetatable({}, {__gc = function() finalized = true end})");
    TimelineLuaOptions options = with_streams("GC");
    TimelineIsolate *isolate = timeline_lua_attach(L, "test", &options);
    run(L, "assert(not finalized and not collectgarbage('isrunning'))\n"
           "collectgarbage('restart') for _ = 1, 1e4 do local _ = {} end\n"
           "assert(collectgarbage('incremental') == 'generational')");
    ck_assert_uint_gt(census_of(isolate, "Generational collection").finished, 0);
    lua_close(L);
}

static void stop_runaway(lua_State *L, lua_Debug *ar) {
    ck_assert_int_eq(ar->event, LUA_HOOKCOUNT);
    luaL_error(L, "too long");
}

TEST(a_hosts_hook_goes_on_working_and_is_inherited) {
    lua_State *L = luaL_newstate();
    lua_sethook(L, stop_runaway, LUA_MASKCOUNT, 100000);
    TimelineIsolate *isolate = attach(L, with_streams("Calls"));
    run(L, "local function spin() while true do end end\n"
           "assert(not coroutine.resume(coroutine.create(spin)))");
    ck_assert_uint_eq(census_of(isolate, "spin").unwound, 1);
    ASSERT_OK(timeline_set_streams(isolate, "none"));
    run(L, "type(1)");
    ck_assert(lua_gethook(L) == stop_runaway && lua_gethookmask(L) == LUA_MASKCOUNT);
    ck_assert_int_eq(lua_gethookcount(L), 100000);
    lua_close(L);
}

TEST(an_error_that_the_host_catches_unwinds_its_calls) {
    lua_State *L = luaL_newstate();
    TimelineIsolate *isolate = attach(L, with_streams("Calls"));
    ck_assert(luaL_dostring(L, "local function fail() error('x') end fail()"));
    ck_assert_uint_eq(census_of(isolate, "fail").unwound, 1);
    lua_close(L);
}

static void *resume_once(void *coroutine) {
    int results;
    ck_assert_int_le(lua_resume(coroutine, NULL, 0, &results), LUA_YIELD);
    return NULL;
}

TEST(spans_follow_a_coroutine_to_other_threads) {
    lua_State *L = luaL_newstate();
    TimelineIsolate *isolate = attach(L, with_streams("Script,Calls"));
    lua_State *coroutine = lua_newthread(L);
    luaL_loadstring(coroutine, "local _ <close> = require('timeline').span('job')\n"
                               "coroutine.yield() coroutine.yield()");
    for (int turn = 0; turn < 3; turn++) {
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, NULL, resume_once, coroutine), 0);
        pthread_join(thread, NULL);
    }
    Census job = census_of(isolate, "job");
    ck_assert(job.pieces == 2 && job.finished == 1 && job.unfinished == 0);
    lua_close(L);
}

TEST(coroutines_that_are_dropped_asleep_give_their_spans_back) {
    lua_State *L = luaL_newstate();
    TimelineIsolate *isolate = attach(L, with_streams("Calls"));
    /* Between them they open more spans than a thread can hold. */
    run(L, "local function dive(n) if n > 0 then dive(n - 1) end coroutine.yield() end\n"
           "for _ = 1, 3000 do coroutine.wrap(dive)(100) end");
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    ck_assert_uint_eq(timeline_trace_isolate(trace, 0)->dropped, 0);
    timeline_trace_free(trace);
    lua_close(L);
}

TEST(a_coroutine_that_the_host_resets_leaves_nothing_open) {
    static const char *const jobs[] = {
        "require('timeline').span('job') coroutine.yield()",
        "local span = require('timeline').span\n"
        "span('job') local _ <close> = span('part') coroutine.yield()"};
    for (size_t i = 0; i < 4; i++) {
        lua_State *L = luaL_newstate();
        TimelineIsolate *isolate = attach(L, with_streams(i / 2 ? "all,Calls" : "all"));
        lua_State *coroutine = lua_newthread(L);
        luaL_loadstring(coroutine, jobs[i % 2]);
        resume_once(coroutine);
        ck_assert_int_eq(reset_thread(coroutine, NULL), LUA_OK);
        ck_assert_uint_eq(census_of(isolate, "job").unwound, 1);
        run(L, "type(1)");
        ck_assert_uint_eq(census_of(isolate, "lua_pcall").unwound, 0);
        lua_close(L);
    }
}

TEST(calls_keep_their_names_when_the_label_table_is_full) {
    lua_State *L = luaL_newstate();
    TimelineIsolate *isolate = attach(L, with_streams("Calls"));
    char name[16];
    for (unsigned i = 0; snprintf(name, sizeof name, "%x", i) > 0 && timeline_label(name); i++)
        continue;
    run(L, "local function unlabelled() end for _ = 1, 3 do unlabelled() end");
    ck_assert_uint_eq(census_of(isolate, "unlabelled").finished, 3);
    lua_close(L);
}

TEST(an_emergency_collection_is_recorded) {
    Budget budget = {0};
    lua_State *L = lua_newstate(allocate_within, &budget);
    TimelineIsolate *isolate = attach(L, with_streams("GC"));
    budget.refusals = 1;
    lua_newtable(L);
    ck_assert_uint_eq(census_of(isolate, "Emergency collection").finished, 1);
    lua_close(L);
}

TEST(each_of_luas_allocations_may_fail) {
    static const char script[] =
        "local timeline = require 'timeline'\n"
        "local step = coroutine.wrap(function() timeline.call('job', coroutine.yield) end)\n"
        "step() step() debug.sethook(type, 'c')";
    const TimelineLuaOptions options = {.isolate = {.streams = "all,Calls,Allocations,HeapSamples"},
                                        .watch_allocator = true};
    int status = LUA_ERRMEM;
    for (long allowance = 0; status != LUA_OK; allowance++) {
        Budget budget = {0};
        lua_State *L = lua_newstate(allocate_within, &budget);
        luaL_openlibs(L);
        ck_assert_int_eq(luaL_loadstring(L, script), LUA_OK);
        budget = (Budget){allowance, LONG_MAX};
        TimelineIsolate *isolate = timeline_lua_attach(L, "test", &options);
        if (isolate) {
            status = lua_pcall(L, 0, 0, 0);
            ck_assert(status == LUA_OK || strstr(lua_tostring(L, -1), "not enough memory"));
            ck_assert_uint_eq(census_of(isolate, "job").unfinished, 0);
        } else {
            test_assert_error_has("no room");
        }
        lua_close(L);
        ck_assert_uint_eq(timeline_isolate_ids(NULL, 0), 0);
    }
}
