/* From a lua_State to its binding. The registry would do, but reading it takes a stack slot, which
 * the collector cannot spare, and costs more than a hook can. */
#include "binding.h"

#include <pthread.h>
#include <search.h>

FAST_THREAD_LOCAL BindingCache binding_cache;
size_t binding_epoch = 1;

static pthread_mutex_t bindings_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *bindings; /* a tree of Binding, by registry */

void bindings_lock(void) {
    pthread_mutex_lock(&bindings_mutex);
}

void bindings_unlock(void) {
    pthread_mutex_unlock(&bindings_mutex);
}

static void guard_against_fork(void) {
    pthread_atfork(bindings_lock, bindings_unlock, bindings_unlock);
}

int compare_addresses(const void *a, const void *b) {
    uintptr_t left = (uintptr_t) * (const void *const *)a;
    uintptr_t right = (uintptr_t) * (const void *const *)b;
    return (left > right) - (left < right);
}

static void forget_look_ups(void) {
    /* Relaxed: pairs with the loads in binding_is_cached and binding_find. */
    __atomic_add_fetch(&binding_epoch, 1, __ATOMIC_RELAXED);
}

static OUT_OF_LINE Binding *look_up(const void *registry, size_t epoch) {
    bindings_lock();
    Binding *const *found = tfind(&registry, &bindings, compare_addresses);
    Binding *binding = found ? *found : NULL;
    bindings_unlock();
    binding_cache = (BindingCache){binding ? binding->main : NULL, registry, binding, epoch};
    return binding;
}

Binding *binding_find(lua_State *L) {
    const void *registry = lua_topointer(L, LUA_REGISTRYINDEX);
    /* Relaxed: as in binding_is_cached. */
    size_t epoch = __atomic_load_n(&binding_epoch, __ATOMIC_RELAXED);
    bool cached = registry == binding_cache.registry && epoch == binding_cache.epoch;
    return cached ? binding_cache.binding : look_up(registry, epoch);
}

bool binding_register(Binding *binding) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_against_fork);
    bindings_lock();
    bool added = tsearch(binding, &bindings, compare_addresses) != NULL;
    bindings_unlock();
    forget_look_ups();
    return added;
}

void binding_unregister(Binding *binding) {
    bindings_lock();
    tdelete(binding, &bindings, compare_addresses);
    bindings_unlock();
    forget_look_ups();
}

static TimelineStatus shutdown_status; /* under the lock */

static void shut_down_one(const void *node, VISIT visit, int depth) {
    (void)depth;
    if (visit != postorder && visit != leaf)
        return;
    TimelineIsolate *isolate = (*(Binding *const *)node)->isolate;
    vm_record_life(isolate);
    TimelineStatus status = timeline_isolate_shutdown(isolate);
    if (status != TIMELINE_OK)
        shutdown_status = status;
}

TimelineStatus timeline_lua_shutdown_all(void) {
    bindings_lock();
    shutdown_status = TIMELINE_OK;
    twalk(bindings, shut_down_one);
    TimelineStatus status = shutdown_status;
    bindings_unlock();
    return status;
}
