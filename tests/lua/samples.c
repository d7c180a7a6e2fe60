/* The stacks that the binding gives to samples. */
#include "runtime/trace/stacks.h"
#include "tests/support/events.h"

#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <timeline_lua.h>
#include <unistd.h>

typedef struct Search {
    const TimelineTrace *trace;
    const char *stack; /* its end, outermost first, as in "f:3 g:1 " */
    lua_Integer found;
} Search;

static bool count_if_alike(const Sample *sample, void *context) {
    Search *search = context;
    char text[1024] = "";
    size_t length = 0, wanted = strlen(search->stack);
    for (size_t i = LESSER(sample->script.count, 8); i-- > 0;) {
        const StackFrame *frame = &sample->script.frames[i];
        length += (size_t)snprintf(text + length, sizeof text - length, "%.64s:%u ",
                                   timeline_trace_source(search->trace, frame_label(frame)).name,
                                   (unsigned)frame->place);
    }
    search->found += length >= wanted && strcmp(text + length - wanted, search->stack) == 0;
    return true;
}

static lua_Integer samples_with(lua_State *L, const char *stack) {
    TimelineTrace *trace = timeline_snapshot(timeline_lua_isolate(L), NULL);
    Search search = {trace, stack, 0};
    REQUIRE(trace && trace_each_sample(trace, count_if_alike, &search));
    timeline_trace_free(trace);
    return search.found;
}

static int sampled(lua_State *L) {
    lua_pushinteger(L, samples_with(L, luaL_optstring(L, 1, "")));
    return 1;
}

/* Returns once it has been sampled three times. */
static int burn(lua_State *L) {
    for (lua_Integer wanted = samples_with(L, "") + 3; samples_with(L, "") < wanted;) {
        for (clock_t until = clock() + CLOCKS_PER_SEC / 500; clock() < until;) {
        }
    }
    return 0;
}

static int burn_and_yield(lua_State *L) {
    return lua_yield(L, burn(L));
}

static int has_hook(lua_State *L) {
    lua_pushboolean(L, lua_gethook(L) != NULL);
    return 1;
}

static lua_State *state_with(TimelineLuaOptions options) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    ASSERT_OK(timeline_set_sample_rate(1000));
    ck_assert(timeline_lua_attach(L, "test", &options));
    lua_register(L, "sampled", sampled);
    lua_register(L, "burn", burn);
    lua_register(L, "burn_and_yield", burn_and_yield);
    lua_register(L, "has_hook", has_hook);
    return L;
}

static lua_State *sampled_state(const char *streams) {
    return state_with((TimelineLuaOptions){.isolate.streams = streams});
}

static void run_script(lua_State *L, const char *script) {
    ck_assert_msg(luaL_loadbuffer(L, script, strlen(script), "@s.lua") == LUA_OK &&
                      lua_pcall(L, 0, 0, 0) == LUA_OK,
                  "%s", lua_tostring(L, -1));
}

static const char *const stream_lists[] = {"Samples", "Samples,Calls"};

/* ThreadSanitizer holds a signal back until the thread calls the C library. */
#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier): clang's */
#endif
#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define SPINNING_LOOP "for i = 1, 1e4 do local _ = {} end"
#else
#define SPINNING_LOOP "for i = 1, 1e6 do end"
#endif

TEST(a_loop_that_calls_nothing_is_sampled_at_its_line) {
    for (size_t i = 0; i < COUNT_OF(stream_lists); i++) {
        lua_State *L = sampled_state(stream_lists[i]);
        run_script(L, "local function spin()\n"
                      "  " SPINNING_LOOP "\n"
                      "end\n"
                      "repeat\n"
                      "  spin()\n"
                      "until sampled('main chunk <s.lua>:5 spin:2 ') >= 3");
        lua_close(L);
    }
}
END_TEST

static void *switch_calls_on(void *isolate) {
    ASSERT_OK(timeline_set_streams(isolate, "Samples,Calls"));
    return NULL;
}

/* Either may have the signal first. The burning is done where no script would notice a switch. */
TEST(samples_share_the_wake_signal_so_a_daemon_that_resets_every_signal_lives) {
    static const char *const first_streams[] = {"GC", "Samples"};
    for (size_t i = 0; i < COUNT_OF(first_streams); i++) {
        lua_State *L = state_with(
            (TimelineLuaOptions){.isolate.streams = first_streams[i], .wake_signal = SIGURG});
        ASSERT_OK(timeline_set_streams(timeline_lua_isolate(L), "Samples"));
        burn(L);
        ck_assert(!lua_gethook(L));
        on_another_thread(switch_calls_on, timeline_lua_isolate(L));
        while (!lua_gethook(L))
            usleep(100);
        for (int number = 1; number <= SIGRTMAX; number++)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        for (clock_t until = clock() + CLOCKS_PER_SEC / 30; clock() < until;) {
        }
        burn(L);
        lua_close(L);
    }
}
END_TEST

TEST(time_in_a_c_function_is_its_own_across_coroutines) {
    for (size_t i = 0; i < COUNT_OF(stream_lists); i++) {
        lua_State *L = sampled_state(stream_lists[i]);
        run_script(L, "function body()\n"
                      "  burn()\n"
                      "  burn_and_yield()\n"
                      "end\n"
                      "coroutine.resume(coroutine.create(body))");
        ck_assert_int_ge(samples_with(L, "main chunk <s.lua>:5 coroutine.resume:0 "
                                         "body:2 burn:0 "),
                         3);
        ck_assert_int_ge(samples_with(L, "coroutine.resume:0 body:3 burn_and_yield:0 "), 3);
        lua_close(L);
    }
}
END_TEST

TEST(no_hook_is_set_between_samples) {
    lua_State *L = sampled_state("Samples");
    run_script(L, "local checks, hooked = 0, 0\n"
                  "repeat\n"
                  "  for i = 1, 1e4 do\n"
                  "    checks, hooked = checks + 1, hooked + (has_hook() and 1 or 0)\n"
                  "    assert(debug.gethook() == nil)\n"
                  "  end\n"
                  "until sampled() >= 10\n"
                  "assert(hooked <= 2 * sampled() + 10 and checks >= 1e4)");
    lua_close(L);
}
END_TEST

TEST(a_scripts_own_hook_sees_what_it_would_have) {
    lua_State *L = sampled_state("Samples");
    run_script(L, "local function events(mask, count)\n"
                  "  local seen = 0\n"
                  "  debug.sethook(function() seen = seen + 1 end, mask, count)\n"
                  "  for i = 1, 2e4 do math.abs(i) end\n"
                  "  debug.sethook()\n"
                  "  return seen\n"
                  "end\n"
                  "for _, hook in ipairs{{'l', 0}, {'c', 0}, {'', 1000}} do\n"
                  "  local wanted = sampled() + 5\n"
                  "  local first = events(table.unpack(hook))\n"
                  "  repeat assert(events(table.unpack(hook)) == first) until sampled() >= wanted\n"
                  "end\n"
                  "debug.sethook(function() end, 'l')\n"
                  "burn()");
    ck_assert_int_ge(samples_with(L, ":14 burn:0 "), 3);
    lua_close(L);
}
END_TEST

static void *burn_in_script(void *L) {
    run_script(L, "burn()");
    return NULL;
}

TEST(a_state_is_asked_only_by_the_thread_that_is_running_it) {
    lua_State *L = sampled_state("Samples");
    burn_in_script(L);
    on_another_thread(burn_in_script, L);
    lua_Integer in_script = samples_with(L, ":1 burn:0 ");
    ck_assert_int_ge(in_script, 6);
    lua_sethook(L, NULL, 0, 0);
    burn(L);
    ck_assert(lua_gethook(L) == NULL);
    run_script(L, "");
    ck_assert_int_eq(samples_with(L, ":1 burn:0 "), in_script);
    lua_close(L);
}
END_TEST
