/* Which hook to pass events on to, and which of them, is told by the function that is installed:
 * one for each guest and choice of calls and returns. So a new coroutine inherits that along with
 * the hook, as Lua promises, and the binding has nothing to keep per coroutine. */
#include "hooks.h"

#include "binding.h"
#include "calls.h"

enum {
    OUR_MASK = LUA_MASKCALL | LUA_MASKRET,
    MASK_CHOICES = OUR_MASK + 1,
    MAX_GUESTS = 4, /* distinct C functions in the process; all of debug.sethook is one */
    SHARED_HOOKS = MAX_GUESTS * MASK_CHOICES
};

static lua_Hook guests[MAX_GUESTS];

static lua_Hook guest_of(int shared) {
    /* Relaxed: pairs with the exchange in admit_guest, and publishes nothing else. */
    return __atomic_load_n(&guests[shared / MASK_CHOICES], __ATOMIC_RELAXED);
}

static void share(lua_State *L, lua_Debug *ar, int shared) {
    int tail_event = TAIL_EVENT_IS_CALL ? LUA_MASKCALL : LUA_MASKRET;
    int event = ar->event == TAIL_EVENT ? tail_event : 1 << ar->event;
    stack_give_in_hook(L, ar);
    /* Ours runs first, since the guest may raise an error or yield. */
    if (event & OUR_MASK) {
        int top = lua_gettop(L);
        calls_hook(L, ar);
        lua_settop(L, top);
    }
    if (!(event & OUR_MASK) || (event & (shared % MASK_CHOICES)))
        guest_of(shared)(L, ar);
}

/* clang-format off */
#define EACH_SHARED_HOOK(f) \
    f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
#define DEFINE_HOOK(n) static void shared_hook_##n(lua_State *L, lua_Debug *ar) { share(L, ar, n); }
#define NAME_HOOK(n) shared_hook_##n,
EACH_SHARED_HOOK(DEFINE_HOOK)
static const lua_Hook shared_hooks[SHARED_HOOKS] = {EACH_SHARED_HOOK(NAME_HOOK)};
/* clang-format on */

static int index_of_shared(lua_Hook hook) {
    for (int i = 0; i < SHARED_HOOKS; i++)
        if (shared_hooks[i] == hook)
            return i;
    return -1;
}

static int admit_guest(lua_Hook hook) {
    for (int i = 0; i < MAX_GUESTS; i++) {
        lua_Hook present = NULL;
        if (__atomic_compare_exchange_n(&guests[i], &present, hook, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            present == hook)
            return i;
    }
    return -1;
}

/* It takes the place of no hook, or of calls_hook, for one event. */
static void interrupting_hook(lua_State *L, lua_Debug *ar) {
    lua_sethook(L, calls_hook, OUR_MASK, 0);
    stack_give_in_hook(L, ar);
    Binding *binding = binding_of(L);
    if (!binding || !is_on(binding->streams.calls))
        calls_switch_off(binding, L);
    else if (ar->event != LUA_HOOKCOUNT)
        calls_hook(L, ar);
}

bool hooks_interrupt(lua_State *L) {
    lua_Hook hook = lua_gethook(L);
    int mask = lua_gethookmask(L);
    /* With only one of the two, lua_sethook has been interrupted. */
    if (!hooks_are_usable() || !hook != !mask)
        return false;
    if (!hook || hook == calls_hook || hook == interrupting_hook) {
        lua_sethook(L, interrupting_hook, OUR_MASK | LUA_MASKCOUNT, 1);
        return true;
    }
    hooks_install(L);
    return index_of_shared(lua_gethook(L)) >= 0;
}

void hooks_install(lua_State *L) {
    if (!hooks_are_usable())
        return;
    lua_Hook hook = lua_gethook(L);
    int mask = lua_gethookmask(L);
    if (!hook || !mask) {
        lua_sethook(L, calls_hook, OUR_MASK, 0);
    } else if (hook != calls_hook && hook != interrupting_hook && index_of_shared(hook) < 0) {
        int guest = admit_guest(hook);
        if (guest >= 0)
            replace_hook(L, shared_hooks[guest * MASK_CHOICES + (mask & OUR_MASK)],
                         mask | OUR_MASK);
    }
}

bool hooks_remove(lua_State *L) {
    lua_Hook hook = lua_gethook(L);
    if (hook == calls_hook || hook == interrupting_hook) {
        lua_sethook(L, NULL, 0, 0);
        return true;
    }
    int shared = index_of_shared(hook);
    if (shared >= 0)
        replace_hook(L, guest_of(shared), (lua_gethookmask(L) & ~OUR_MASK) | shared % MASK_CHOICES);
    return shared >= 0;
}
