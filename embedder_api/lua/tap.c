#include "tap.h"

#include "binding.h"

#include <stdlib.h>

enum {
    TAP_BUCKETS = 1021
};

/* By the host's user data. One may have had a guest since it was listed. */
static Tap *idle_taps[TAP_BUCKETS], *newest_tap;

static Tap **bucket_of(const void *user_data) {
    return &idle_taps[(uintptr_t)user_data % TAP_BUCKETS];
}

static bool is_idle(const Tap *tap) {
    return !tap->held && !tap->guest && !tap->crowded;
}

static void list_if_idle(Tap *tap) {
    if (tap->listed || !is_idle(tap))
        return;
    tap->listed = true;
    tap->next_idle = *bucket_of(tap->user_data);
    *bucket_of(tap->user_data) = tap;
}

static Tap *take_idle(lua_Alloc allocate, const void *user_data) {
    for (Tap **link = bucket_of(user_data), *tap; (tap = *link);) {
        if (tap->allocate != allocate || tap->user_data != user_data) {
            link = &tap->next_idle;
            continue;
        }
        *link = tap->next_idle;
        tap->listed = false;
        if (is_idle(tap))
            return tap;
    }
    return NULL;
}

Tap *tap_take(Binding *binding, lua_Alloc allocate, void *user_data) {
    bindings_lock();
    Tap *tap = take_idle(allocate, user_data);
    if (!tap && (tap = malloc(sizeof *tap))) {
        *tap = (Tap){.allocate = allocate, .user_data = user_data, .made_before = newest_tap};
        newest_tap = tap;
    }
    if (tap) {
        tap->held = true;
        __atomic_store_n(&tap->binding, binding, __ATOMIC_RELAXED);
    }
    bindings_unlock();
    return tap;
}

void tap_set_only_sampler(Tap *tap, TimelineSampler *sampler) {
    if (tap_only_sampler(tap) == sampler)
        return;
    bindings_lock();
    __atomic_store_n(&tap->only_sampler, tap->binding ? sampler : NULL, __ATOMIC_RELAXED);
    bindings_unlock();
}

static void admit_guest(Tap *tap, const void *first_block) {
    tap->crowded |= tap->guest != NULL;
    __atomic_store_n(&tap->guest, first_block, __ATOMIC_RELAXED);
}

void tap_give(Tap *tap, lua_State *user) {
    bindings_lock();
    __atomic_store_n(&tap->binding, NULL, __ATOMIC_RELAXED);
    tap->held = false;
    if (user)
        admit_guest(tap, lua_getextraspace(user));
    list_if_idle(tap);
    bindings_unlock();
}

void *tap_serve_guest(Tap *tap, void *old, size_t old_size, size_t size, bool for_new_state) {
    if (old && old == __atomic_load_n(&tap->guest, __ATOMIC_RELAXED)) {
        bindings_lock();
        __atomic_store_n(&tap->guest, NULL, __ATOMIC_RELAXED);
        list_if_idle(tap);
        bindings_unlock();
    }
    void *block = tap->allocate(tap->user_data, old, old_size, size);
    if (block && for_new_state) {
        bindings_lock();
        admit_guest(tap, block);
        /* The holder takes another tap at its next call or poll. */
        if (tap->binding)
            wake_note(&tap->binding->wake);
        __atomic_store_n(&tap->only_sampler, NULL, __ATOMIC_RELAXED);
        __atomic_store_n(&tap->binding, NULL, __ATOMIC_RELAXED);
        bindings_unlock();
    }
    return block;
}
