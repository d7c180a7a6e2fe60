/* A tap is the user data of the binding's allocator. A host can copy it with lua_getallocf, and use
 * it for another state or after this one is closed. So a tap is never freed, and always leads to
 * the same allocator of the host's; it only stops leading to a binding. */
#ifndef TIMELINE_LUA_TAP_H
#define TIMELINE_LUA_TAP_H

#include "versions/versions.h"

#include <timeline.h>

typedef struct Binding Binding;

typedef struct Tap {
    lua_Alloc allocate;
    void *user_data;

    /* The binding's, while sampling is all that it wants. Relaxed, as the next two are. */
    TimelineSampler *only_sampler;

    /* These change under the lock of the bindings. The first two are also read without it, relaxed:
     * a state that finds itself there has been handed over since. */
    Binding *binding;  /* NULL if the calls may come from any other state */
    const void *guest; /* the first block of a state that uses it, and is not its holder */
    bool held;         /* by a binding */
    bool crowded;      /* it has had two guests at once, so it is never used again */
    bool listed;
    struct Tap *next_idle;
    struct Tap *made_before; /* so that a leak checker finds one that no state uses now */
} Tap;

/* NULL if there is no memory. */
Tap *tap_take(Binding *binding, lua_Alloc allocate, void *user_data);

/* `user` is the holder's state if that goes on using the tap, or else NULL. */
void tap_give(Tap *tap, lua_State *user);

static inline Binding *tap_binding(const Tap *tap) {
    return __atomic_load_n(&tap->binding, __ATOMIC_RELAXED);
}

static inline TimelineSampler *tap_only_sampler(const Tap *tap) {
    return __atomic_load_n(&tap->only_sampler, __ATOMIC_RELAXED);
}

void tap_set_only_sampler(Tap *tap, TimelineSampler *sampler);

/* Passes on a call that is not known to come from the binding's state. */
void *tap_serve_guest(Tap *tap, void *old, size_t old_size, size_t size, bool for_new_state);

#endif
