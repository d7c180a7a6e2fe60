/* Where Lua's versions behave differently; no file outside this folder tests a version. The module
 * is built for one version, but may be loaded by any release of it, and 5.1's by LuaJIT. So those
 * are told apart at run time. */
#ifndef TIMELINE_LUA_VERSIONS_H
#define TIMELINE_LUA_VERSIONS_H

#include "api.h"

#include <stddef.h>

#define WEAK_IMPORT(name) __asm__(name) __attribute__((weak, visibility("default")))

/* ---- Which Lua is running ---- */

int luajit_set_mode(lua_State *L, int index, int mode) WEAK_IMPORT("luaJIT_setmode");

static inline bool running_luajit(void) {
    return LUA_VERSION_NUM == 501 && luajit_set_mode != NULL;
}

/* The N of the 5.x.N that is running. */
long running_release(void);

/* Pushes a name such as "Lua 5.3.6". */
const char *push_running_version(lua_State *L);

/* LuaJIT calls no hook in compiled code or as a C function returns, and a hook stops its compiler.
 */
static inline bool hooks_are_usable(void) {
    return !running_luajit();
}

/* ---- The state ---- */

/* Pushes the main coroutine. Lua 5.1 tells it only to itself, so a coroutine that never runs takes
 * its place for the others. */
lua_State *push_main_coroutine(lua_State *L);

/* Pushes package.preload, or a table that nothing reads if there is none. */
void push_preload_table(lua_State *L);

/* Calls `function` with a light userdata. Returns false if that raised an error. */
bool call_protected(lua_State *L, lua_CFunction function, void *argument);

/* Whether the program is Lua's own interpreter, in the versions that set `arg` too late to tell. */
bool is_interpreter_without_arg(void);

/* Gives the closure on top of the stack what the one below it has beside its upvalues. */
void copy_environment(lua_State *L);

enum {
    REQUIRE_UPVALUES = LUA_VERSION_NUM >= 502,
    HAS_CLOSING_VARIABLES = LUA_VERSION_NUM >= 504,
    /* lua_gc refuses to work inside a finalizer. */
    FINALIZERS_CANNOT_COUNT = LUA_VERSION_NUM >= 504,
    /* A long string keeps a copy of the allocator, and is freed through it at any later time. */
    STRINGS_KEEP_ALLOCATOR = LUA_VERSION_NUM >= 505
};

/* Turns an id into the integer that a script holds, and back. The library's ids count up from 2^63,
 * which no float can hold, so without integers they count down from -1. */
static inline uint64_t convert_id(uint64_t id) {
    return LUA_VERSION_NUM < 503 && id > INT64_MAX ? id ^ INT64_MAX : id;
}

/* ---- The allocator ---- */

/* From 5.2, a new block comes with the type of its object in place of the old size. */
static inline bool may_be_new_closure(const void *old, size_t old_size) {
    return (LUA_VERSION_NUM < 502 || old_size == LUA_TFUNCTION) && !old;
}

/* The first block of a state is far larger than a coroutine. Lua 5.1 gives no types, but only there
 * does lua_newstate itself call the allocator, so the address that the call returns to tells. */
extern const void *new_state_call_site;

static inline bool is_new_state(const void *old, size_t old_size, size_t size, const void *caller) {
    if (LUA_VERSION_NUM < 502)
        return caller == new_state_call_site;
    return old_size == LUA_TTHREAD && !old && size > LUA_EXTRASPACE + 48 * sizeof(void *);
}

/* LuaJIT's own allocator has user data, which is nothing that a host would ask for. */
bool is_luajits_allocator(lua_Alloc allocate);

/* ---- Calls and hooks ---- */

/* Call it before anything else here, with a coroutine of the binding's own. It clears its hook. */
void versions_learn(lua_State *unused_coroutine);

/* Whether a trial has found the fields that called_function or luajits_hook_flags reads. A Lua that
 * has been changed may have them elsewhere, and then neither may be used. */
extern bool private_fields_are_known __attribute__((visibility("hidden")));

/* Why this Lua cannot give the stream Calls, or NULL. */
const char *why_no_calls(void);

/* They lie inside the global state, right behind the empty string. The next byte is the mode of
 * dispatch. */
uint8_t *luajits_hook_flags(lua_State *L);

/* Changes a hook without starting its count of instructions afresh. Safe in a signal handler. */
void replace_hook(lua_State *L, lua_Hook hook, int mask);

/* Lua's private record of a call: to be compared, never followed. */
static inline const void *call_record(const lua_Debug *ar) {
    return (const void *)(uintptr_t)ar->i_ci; /* NOLINT(performance-no-int-to-ptr) */
}

/* As lua_getstack, but 5.1's lost tail calls take no levels. */
static inline bool find_call(lua_State *L, int level, lua_Debug *ar) {
#if LUA_VERSION_NUM < 502
    if (!running_luajit())
        return lua_getstack(L, 0, ar) && (ar->i_ci -= level) > 0;
#endif
    return lua_getstack(L, level, ar);
}

/* One event tells of a tail call. In 5.1, it tells of a lost caller's return instead. */
enum {
    TAIL_EVENT = 4,
    TAIL_EVENT_IS_CALL = LUA_VERSION_NUM >= 502,
    /* Before 5.4, a tail call has a level of its own during its hook, and then takes its caller's.
     */
    TAIL_CALL_HAS_OWN_LEVEL = LUA_VERSION_NUM < 504
};

/* These begin as the structures of 5.1 do. It will have no more releases. */
typedef struct CallRecord51 {
    const void *base, *const *function, *top;
    const uint32_t *next_instruction;
    int wanted_results, lost_tail_calls;
} CallRecord51;

typedef struct State51 {
    const void *next_object;
    unsigned char type, color, status;
    const void *top, *base, *global_state;
    const CallRecord51 *call;
    const void *next_instruction, *stack_end, *stack;
    const CallRecord51 *calls_end, *calls;
    int stack_size, calls_size;
    unsigned short c_depth, c_depth_at_resume;
} State51;

/* NULL for a Lua that has been changed, so that they do not fit. `ar` is of the running call. */
static inline const State51 *as_state_of_5_1(lua_State *L, const lua_Debug *ar) {
    const State51 *state = (const State51 *)L;
    uintptr_t distance = (uintptr_t)state->call - (uintptr_t)state->calls;
    return distance == (uintptr_t)ar->i_ci * sizeof *state->call ? state : NULL;
}

/* In a call's hook: what lua_topointer gives for the function, or else no function's address.
 * Asking Lua would cost a third of the hook. From 5.2, a call's record starts with the function's
 * place on the stack. */
static inline const void *called_function(lua_State *L, const lua_Debug *ar) {
    if (LUA_VERSION_NUM >= 502)
        return **(const void *const *const *)call_record(ar);
    const State51 *state = as_state_of_5_1(L, ar);
    return state ? *state->call->function : L;
}

static inline bool may_be_tail_call(lua_State *L, const lua_Debug *ar) {
    if (TAIL_EVENT_IS_CALL)
        return ar->event == TAIL_EVENT;
    const State51 *state = as_state_of_5_1(L, ar);
    return state && state->call->wanted_results == LUA_MULTRET;
}

/* Ask only if it may be one. */
bool is_tail_call(lua_State *L, lua_Debug *ar);

/* Takes the fields of "u". */
static inline unsigned parameter_count(const lua_Debug *ar) {
#if LUA_VERSION_NUM < 502
    (void)ar;
    return 0;
#else
    return ar->nparams;
#endif
}

/* In a C function: whether pcall would keep its caller from yielding, as in 5.1. Then nothing
 * catches an error short of the coroutine's resumer. */
bool pcall_would_bar_yields(lua_State *L);

/* ---- Coroutines ---- */

/* Only 5.4.5 has the second parameter, and the others never look at it. */
int reset_thread(lua_State *L, lua_State *from) WEAK_IMPORT("lua_resetthread");

/* Since 5.4.6, where lua_resetthread forgets how deep the C stack is. */
int close_thread(lua_State *L, lua_State *from) WEAK_IMPORT("lua_closethread");

/* Whether the function on top of the stack can be the coroutine library's own. */
bool is_coroutine_function(lua_State *L);

/* These raise what coroutine.resume and coroutine.wrap do for a bad first argument. */
lua_State *check_coroutine(lua_State *L);
void check_coroutine_body(lua_State *L);

/* The message with which coroutine.resume refuses, if lua_resume has none or another; or NULL. */
const char *why_not_resumable(lua_State *L, lua_State *coroutine);

typedef int ResumeFunction(RESUME_PARAMETERS);

/* Calls a version's lua_resume with the parameters of 5.4's. */
int resume_through(ResumeFunction *resume, lua_State *L, lua_State *from, int arguments,
                   int *results);

/* Does what a function from coroutine.wrap does with the error on top of the stack. */
int raise_wrapped_error(lua_State *L, lua_State *coroutine);

#endif
