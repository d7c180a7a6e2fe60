#include "versions.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* ---- Which Lua is running ---- */

extern const char identification[] WEAK_IMPORT("lua_ident");

/* Since 5.1.3, and not in LuaJIT. */
void set_c_depth(lua_State *from, lua_State *to) WEAK_IMPORT("lua_setlevel");

long running_release(void) {
    static const char series[] = LUA_VERSION ".";
    const char *found = identification ? strstr(identification, series) : NULL;
    return strtol((found ? found : LUA_RELEASE) + sizeof series - 1, NULL, 10);
}

const char *push_running_version(lua_State *L) {
    if (!running_luajit())
        return lua_pushfstring(L, "%s.%d", LUA_VERSION, (int)running_release());
    int top = lua_gettop(L);
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) != LUA_TTABLE ||
        lua_getfield(L, -1, "jit") != LUA_TTABLE || lua_getfield(L, -1, "version") != LUA_TSTRING)
        lua_pushliteral(L, "LuaJIT");
    lua_insert(L, top + 1);
    lua_settop(L, top + 1);
    return lua_tostring(L, -1);
}

/* ---- The state ---- */

#if LUA_VERSION_NUM < 502
lua_State *push_main_coroutine(lua_State *L) {
    if (lua_pushthread(L))
        return L;
    lua_pop(L, 1);
    return lua_newthread(L);
}

void push_preload_table(lua_State *L) {
    int top = lua_gettop(L);
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) != LUA_TTABLE ||
        lua_getfield(L, -1, "package") != LUA_TTABLE ||
        lua_getfield(L, -1, "preload") != LUA_TTABLE)
        lua_newtable(L);
    lua_insert(L, top + 1);
    lua_settop(L, top + 1);
}

bool call_protected(lua_State *L, lua_CFunction function, void *argument) {
    bool returned = lua_cpcall(L, function, argument) == LUA_OK;
    lua_pop(L, !returned);
    return returned;
}

void copy_environment(lua_State *L) {
    lua_getfenv(L, -2);
    lua_setfenv(L, -2);
}
#else
lua_State *push_main_coroutine(lua_State *L) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    return lua_tothread(L, -1);
}

void push_preload_table(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, "_PRELOAD");
}

bool call_protected(lua_State *L, lua_CFunction function, void *argument) {
    if (!lua_checkstack(L, 2))
        return false;
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, argument);
    bool returned = lua_pcall(L, 1, 0, 0) == LUA_OK;
    lua_pop(L, !returned);
    return returned;
}

void copy_environment(lua_State *L) {
    (void)L;
}
#endif

bool is_interpreter_without_arg(void) {
    const char *name = program_invocation_short_name;
    return strncmp(name, "lua", 3) == 0 && LUA_VERSION_NUM < 503 &&
           name[3 + strspn(name + 3, "-.0123456789")] == '\0';
}

/* ---- What only a trial can tell ---- */

enum {
    UNLIKELY_COUNT = 0x5eed5eed,
    INTS_IN_STATE = 64 /* an upper bound */
};

const void *new_state_call_site = &new_state_call_site;
static lua_Alloc luajits_allocator;

/* No call tells how many instructions a hook has left, but every lua_State has that number right
 * after the count that it starts from. 0 if the two were not found. */
static size_t offset_of_count_left;

static void ignore_event(lua_State *L, lua_Debug *ar) {
    (void)L;
    (void)ar;
}

static void find_count_left(lua_State *L) {
    static const int both[] = {UNLIKELY_COUNT, UNLIKELY_COUNT};
    lua_sethook(L, ignore_event, LUA_MASKCOUNT, UNLIKELY_COUNT);
    for (size_t i = 0; i < INTS_IN_STATE && !offset_of_count_left; i++)
        if (memcmp((const char *)L + i * sizeof(int), both, sizeof both) == 0)
            offset_of_count_left = (i + 1) * sizeof(int);
}

#if LUA_VERSION_NUM < 502
static void *note_call_site(void *user_data, void *old, size_t old_size, size_t size) {
    (void)user_data, (void)old, (void)old_size, (void)size;
    new_state_call_site = __builtin_return_address(0);
    return NULL;
}

static void find_allocator_facts(void) {
    lua_State *trial = running_luajit() ? luaL_newstate() : lua_newstate(note_call_site, NULL);
    if (trial) {
        luajits_allocator = lua_getallocf(trial, NULL);
        lua_close(trial);
    }
}
#else
static void find_allocator_facts(void) {}
#endif

bool private_fields_are_known;

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

#if LUA_VERSION_NUM < 502
static bool is_safe_to_follow(lua_State *L, const lua_Debug *ar) {
    return as_state_of_5_1(L, ar) != NULL;
}
#else
enum {
    WORDS_IN_STATE = 16, /* a lower bound */
    NEAR = 64,
    LOWEST_ADDRESS = 65536
};

/* A function that has just been called lies right under the top of the stack, whose address is
 * somewhere in the state. */
static bool is_safe_to_follow(lua_State *L, const lua_Debug *ar) {
    uintptr_t place, words[WORDS_IN_STATE];
    memcpy(&place, call_record(ar), sizeof place);
    memcpy(words, L, sizeof words);
    for (size_t i = 0; i < WORDS_IN_STATE; i++)
        if (words[i] > place && words[i] - place <= NEAR)
            return place >= LOWEST_ADDRESS && place % sizeof place == 0;
    return false;
}
#endif

static void check_called_function(lua_State *L, lua_Debug *ar) {
    if (!is_safe_to_follow(L, ar))
        return;
    const void *function = called_function(L, ar);
    lua_getinfo(L, "f", ar);
    private_fields_are_known = function == lua_topointer(L, -1);
}

static int check_hook_flags(lua_State *L) {
    enum {
        DISPATCH_OF_BOTH_HOOKS = 0x05
    };
    const uint8_t *flags = luajits_hook_flags(L);
    bool were_clear = *flags == 0;
    lua_sethook(L, ignore_event, LUA_MASKCALL | LUA_MASKLINE, 0);
    private_fields_are_known = were_clear && flags[0] == (LUA_MASKCALL | LUA_MASKLINE) &&
                               flags[1] == DISPATCH_OF_BOTH_HOOKS;
    lua_sethook(L, NULL, 0, 0);
    return 0;
}

/* In a state of its own, so that a host's hooks and limits on memory play no part. */
static void check_private_fields(void) {
    lua_State *trial = luaL_newstate();
    if (!trial)
        return;
    if (!running_luajit())
        lua_sethook(trial, check_called_function, LUA_MASKCALL, 0);
    call_protected(trial, running_luajit() ? check_hook_flags : do_nothing, NULL);
    lua_close(trial);
}

static _Thread_local lua_State *on_trial;

static void run_trials(void) {
    find_allocator_facts();
    check_private_fields();
    if (hooks_are_usable())
        find_count_left(on_trial);
}

void versions_learn(lua_State *unused_coroutine) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    on_trial = unused_coroutine;
    pthread_once(&once, run_trials);
    if (hooks_are_usable()) /* LuaJIT's coroutines all share one hook */
        lua_sethook(unused_coroutine, NULL, 0, 0);
}

const char *why_no_calls(void) {
    if (!hooks_are_usable())
        return "LuaJIT tells of no calls in compiled code; use Samples";
    return private_fields_are_known
               ? NULL
               : "this Lua's records of calls differ from those of " LUA_VERSION;
}

uint8_t *luajits_hook_flags(lua_State *L) {
    lua_pushliteral(L, "");
    const char *empty = lua_tostring(L, -1);
    lua_pop(L, 1);
    return (uint8_t *)empty + 1;
}

bool is_luajits_allocator(lua_Alloc allocate) {
    return allocate == luajits_allocator;
}

void replace_hook(lua_State *L, lua_Hook hook, int mask) {
    char *place = (char *)L + offset_of_count_left;
    int left;
    memcpy(&left, place, sizeof left);
    lua_sethook(L, hook, mask, lua_gethookcount(L));
    if (offset_of_count_left)
        memcpy(place, &left, sizeof left);
}

/* ---- What Lua 5.1 knows of a call, and has no function for ---- */

enum {
    OPCODE_MASK = 0x3f,
    OPCODE_TAIL_CALL = 29
};

static bool is_in_lua(lua_State *L, lua_Debug *call) {
    lua_getinfo(L, "f", call);
    bool in_lua = !lua_iscfunction(L, -1);
    lua_pop(L, 1);
    return in_lua;
}

bool is_tail_call(lua_State *L, lua_Debug *ar) {
    if (TAIL_EVENT_IS_CALL)
        return true;
    const CallRecord51 *call = ((const State51 *)L)->call;
    lua_Debug caller;
    /* A C function that is called so leaves its caller in place, as in 5.2 and 5.3. */
    return is_in_lua(L, ar) && find_call(L, 1, &caller) && is_in_lua(L, &caller) &&
           (call[-1].next_instruction[-1] & OPCODE_MASK) == OPCODE_TAIL_CALL;
}

bool pcall_would_bar_yields(lua_State *L) {
    lua_Debug running;
    if (LUA_VERSION_NUM >= 502 || running_luajit() || !lua_getstack(L, 0, &running))
        return false;
    const State51 *state = as_state_of_5_1(L, &running);
    return state && state->c_depth <= (set_c_depth ? state->c_depth_at_resume : 0);
}

/* ---- Coroutines ---- */

bool is_coroutine_function(lua_State *L) {
    /* LuaJIT's are in assembly, and so have no C function. */
    return lua_iscfunction(L, -1) && running_luajit() == !lua_tocfunction(L, -1);
}

lua_State *check_coroutine(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, 1);
    if (LUA_VERSION_NUM >= 504)
        luaL_argexpected(L, coroutine, 1, "thread");
    luaL_argcheck(L, coroutine, 1,
                  LUA_VERSION_NUM == 503 ? "thread expected" : "coroutine expected");
    return coroutine;
}

void check_coroutine_body(lua_State *L) {
    if (LUA_VERSION_NUM == 501 && !running_luajit())
        luaL_argcheck(L, lua_isfunction(L, 1) && !lua_iscfunction(L, 1), 1,
                      "Lua function expected");
    luaL_checktype(L, 1, LUA_TFUNCTION);
}

const char *why_not_resumable(lua_State *L, lua_State *coroutine) {
    int status = LUA_VERSION_NUM >= 504 ? LUA_YIELD : lua_status(coroutine);
    if (status == LUA_YIELD)
        return NULL;
    lua_Debug call;
    if (LUA_VERSION_NUM == 501 && (running_luajit() || set_c_depth) && status == LUA_OK &&
        lua_getstack(coroutine, 0, &call))
        return coroutine == L || running_luajit() ? "cannot resume running coroutine"
                                                  : "cannot resume normal coroutine";
    return status != LUA_OK || lua_gettop(coroutine) == 0 ? "cannot resume dead coroutine" : NULL;
}

int resume_through(ResumeFunction *resume, lua_State *L, lua_State *from, int arguments,
                   int *results) {
    if (LUA_VERSION_NUM == 501 && set_c_depth)
        set_c_depth(from, L);
    int status = resume(RESUME_ARGUMENTS);
    if (LUA_VERSION_NUM < 504)
        *results = lua_gettop(L);
    return status;
}

static bool numbers_get_a_position(void) {
    return LUA_VERSION_NUM < 503 ? !running_luajit()
                                 : LUA_VERSION_NUM == 503 && running_release() < 3;
}

int raise_wrapped_error(lua_State *L, lua_State *coroutine) {
    int status = LUA_VERSION_NUM >= 504 ? lua_status(coroutine) : LUA_OK;
    if (status > LUA_YIELD) {
        int closed = close_thread ? close_thread(coroutine, L) : reset_thread(coroutine, L);
        /* Before 5.4.3, an error in a __close handler does not replace the first one. */
        if (LUA_VERSION_NUM > 504 || running_release() >= 3) {
            status = closed;
            lua_xmove(coroutine, L, 1);
        }
    }
    int type = lua_type(L, -1);
    if (status != LUA_ERRMEM &&
        (type == LUA_TSTRING || (type == LUA_TNUMBER && numbers_get_a_position()))) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}
