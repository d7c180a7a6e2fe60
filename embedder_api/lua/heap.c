#include "heap.h"

#include "binding.h"

/* A block that is resized counts as freed, and as allocated anew. */
static OUT_OF_LINE void *allocate_and_sample(Binding *binding, void *old, size_t old_size,
                                             size_t size) {
    Heap *heap = &binding->heap;
    void *block = heap->tap->allocate(heap->tap->user_data, old, old_size, size);
    if ((block || size == 0) && timeline_sampler_report(heap->sampler, old, block, size) &&
        !stack_ask(binding))
        timeline_give_stack(NULL, 0);
    return block;
}

static inline void *pass_on(Binding *binding, void *old, size_t old_size, size_t size) {
    const Heap *heap = &binding->heap;
    if (!timeline_sampler_skips(heap->sampler, old, size))
        return allocate_and_sample(binding, old, old_size, size);
    return heap->tap->allocate(heap->tap->user_data, old, old_size, size);
}

static OUT_OF_LINE void *allocate_and_note(Binding *binding, void *old, size_t old_size,
                                           size_t size) {
    Heap *heap = &binding->heap;
    void *block = pass_on(binding, old, old_size, size);
    if (!block && size > 0)
        return NULL;
    if (may_be_new_closure(old, old_size))
        labels_forget_address(&binding->names.labels, block);
    heap->bytes += (int64_t)size - (old ? (int64_t)old_size : 0);
    if (heap->reported) {
        timeline_pool_free(heap->pool, old, old_size);
        timeline_pool_allocate(heap->pool, block, size);
    }
    return block;
}

static OUT_OF_LINE void *watch_closely(Tap *tap, void *old, size_t old_size, size_t size) {
    Binding *binding = tap_binding(tap);
    if (!binding)
        return tap_serve_guest(tap, old, old_size, size, false);
    if (binding->heap.counted || may_be_new_closure(old, old_size))
        return allocate_and_note(binding, old, old_size, size);
    return pass_on(binding, old, old_size, size);
}

static void *watch(void *user_data, void *old, size_t old_size, size_t size) {
    Tap *tap = user_data;
    if (is_new_state(old, old_size, size, __builtin_return_address(0)))
        return tap_serve_guest(tap, old, old_size, size, true);
    TimelineSampler *sampler = tap_only_sampler(tap);
    if (sampler && timeline_sampler_skips(sampler, old, size))
        return tap->allocate(tap->user_data, old, old_size, size);
    return watch_closely(tap, old, old_size, size);
}

static void drop_pool(Heap *heap) {
    timeline_pool_destroy(heap->pool);
    heap->pool = NULL;
    heap->sampler = NULL;
    heap->reported = false;
}

void heap_stop(Binding *binding) {
    Heap *heap = &binding->heap;
    drop_pool(heap);
    heap->counted = false;
    Tap *tap = heap->tap;
    if (!tap)
        return;
    tap_set_only_sampler(tap, NULL);
    void *user_data;
    bool can_leave = !STRINGS_KEEP_ALLOCATOR && lua_getallocf(binding->main, &user_data) == watch &&
                     user_data == tap;
    /* An allocator that the host has put on top goes on calling ours, which may be wanted again. */
    if (!can_leave && !binding->closed && tap_binding(tap))
        return;
    if (can_leave)
        lua_setallocf(binding->main, tap->allocate, tap->user_data);
    tap_give(tap, can_leave ? NULL : binding->main);
    heap->tap = NULL;
    labels_set_addresses_watched(&binding->names.labels, false);
}

/* A state that was made with another's allocator has a tap, which is no data of the host's. */
static bool has_user_data(lua_Alloc allocate, const void *user_data) {
    const Tap *tap = user_data;
    if (allocate == watch)
        return has_user_data(tap->allocate, tap->user_data);
    return user_data != NULL && !is_luajits_allocator(allocate);
}

/* Returns whether the allocator is watched. */
static bool start_watching(Binding *binding) {
    Heap *heap = &binding->heap;
    if (heap->tap)
        return true;
    void *user_data;
    lua_Alloc allocate = lua_getallocf(binding->main, &user_data);
    if (!heap->may_hide_user_data && has_user_data(allocate, user_data)) {
        static const char reason[] = "the host's allocator has user data; see watch_allocator";
        if (binding->unasked) {
            binding_refuse(binding->streams.allocations, "Allocations", reason);
            binding_refuse(binding->streams.heap_samples, "HeapSamples", reason);
        }
        return false;
    }
    heap->tap = tap_take(binding, allocate, user_data);
    if (!heap->tap)
        return false;
    lua_setallocf(binding->main, watch, heap->tap);
    return true;
}

/* A sampler that has missed frees must not be used again, so it lasts as long as its pool. */
static void follow_with_pool(Binding *binding, bool reported, bool sampled) {
    Heap *heap = &binding->heap;
    if (!reported && !sampled) {
        drop_pool(heap);
        return;
    }
    if (!heap->pool)
        heap->pool = timeline_pool_create(binding->streams.allocations, "Lua heap", 0);
    TimelineSampler *sampler = timeline_pool_take_sampler(heap->pool);
    if (sampled)
        heap->sampler = sampler;
    /* What is live already counts as one block, so that the pool's total is the heap's. */
    if (reported && !heap->reported)
        timeline_pool_allocate(heap->pool, binding->main, (size_t)heap->bytes);
    else if (!reported && heap->reported)
        timeline_pool_free(heap->pool, binding->main, (size_t)timeline_pool_live_bytes(heap->pool));
    heap->reported = reported && heap->pool;
}

bool heap_follow_switches(Binding *binding, lua_State *L) {
    Heap *heap = &binding->heap;
    bool reported = is_on(binding->streams.allocations),
         sampled = is_on(binding->streams.heap_samples);
    bool counted = reported || is_on(binding->counted_gc), named = is_on(binding->streams.calls);
    bool wanted = counted || named || sampled;
    if (!wanted || (heap->tap && !tap_binding(heap->tap)))
        heap_stop(binding);
    if (!wanted || !start_watching(binding))
        return true;
    if (binding->names.labels.addresses_watched != named)
        labels_set_addresses_watched(&binding->names.labels, named);
    if (counted && !heap->counted) {
        heap->bytes = heap_bytes(L);
        if (heap->bytes < 0) {
            tap_set_only_sampler(heap->tap, NULL);
            wake_note(&binding->wake);
            return false;
        }
    }
    heap->counted = counted;
    follow_with_pool(binding, reported, sampled);
    tap_set_only_sampler(heap->tap, counted || named ? NULL : heap->sampler);
    return true;
}

/* Drops an object that has the metatable on top of the stack, for the next cycle to find. */
static void drop_marker(lua_State *L) {
    lua_newuserdatauv(L, 0, 0);
    lua_insert(L, -2);
    lua_setmetatable(L, -2);
    lua_pop(L, 1);
}

static int on_cycle(lua_State *L) {
    Binding *binding = binding_of(L);
    if (!binding)
        return 0;
    TIMELINE_INSTANT(binding->streams.gc, "Cycle ended");
    binding_poll(binding, L);
    int64_t bytes = binding->heap.counted ? binding->heap.bytes : heap_bytes(L);
    if (bytes >= 0)
        TIMELINE_COUNTER(binding->streams.gc, "Heap", bytes);
    lua_getmetatable(L, 1);
    drop_marker(L);
    return 0;
}

void heap_mark_cycles(lua_State *L) {
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, on_cycle);
    lua_setfield(L, -2, "__gc");
    drop_marker(L);
}
