#include "heap.h"

#include "binding.h"

static OUT_OF_LINE void *allocate_and_note(Binding *binding, void *old, size_t old_size,
                                           size_t size) {
    Heap *heap = &binding->heap;
    void *block = heap->allocate(heap->user_data, old, old_size, size);
    if (!block && size > 0)
        return NULL;
    if (!old && old_size == LUA_TFUNCTION)
        names_forget(&binding->names, block);
    heap->bytes += (int64_t)size - (old ? (int64_t)old_size : 0);
    if (heap->pool) {
        timeline_pool_free(heap->pool, old, old_size);
        timeline_pool_allocate(heap->pool, block, size);
    }
    return block;
}

/* For a new block, Lua passes the type of its object in place of the old size. */
static void *watch(void *user_data, void *old, size_t old_size, size_t size) {
    Binding *binding = user_data;
    if (binding->heap.counted || old_size == LUA_TFUNCTION)
        return allocate_and_note(binding, old, old_size, size);
    return binding->heap.allocate(binding->heap.user_data, old, old_size, size);
}

static void stop_reporting(Heap *heap) {
    timeline_pool_destroy(heap->pool);
    heap->pool = NULL;
}

void heap_stop(Binding *binding) {
    Heap *heap = &binding->heap;
    stop_reporting(heap);
    heap->counted = false;
    /* An allocator that the host has put on top still calls ours, which must then stay. At the end
     * both have to go, since Lua is about to free the binding through them. */
    if (heap->watched && (binding->closed || lua_getallocf(binding->main, NULL) == watch)) {
        lua_setallocf(binding->main, heap->allocate, heap->user_data);
        heap->watched = false;
        names_set_closures_watched(&binding->names, false);
    }
}

/* Returns whether the allocator is watched. */
static bool start_watching(Binding *binding) {
    Heap *heap = &binding->heap;
    if (heap->watched)
        return true;
    heap->allocate = lua_getallocf(binding->main, &heap->user_data);
    if (heap->user_data && !heap->may_hide_user_data)
        return false;
    lua_setallocf(binding->main, watch, binding);
    names_set_closures_watched(&binding->names, true);
    heap->watched = true;
    return true;
}

bool heap_follow_switches(Binding *binding, lua_State *L) {
    Heap *heap = &binding->heap;
    bool reported = is_on(binding->allocations);
    bool counted = reported || is_on(binding->counted_gc);
    if (!counted && !is_on(binding->calls)) {
        heap_stop(binding);
        return true;
    }
    if (!start_watching(binding))
        return true;
    if (counted && !heap->counted) {
        heap->bytes = heap_bytes(L);
        if (heap->bytes < 0) {
            binding->wake.woken = true;
            return false;
        }
    }
    heap->counted = counted;
    if (reported && !heap->pool) {
        /* What is live already counts as one block, so that the pool's total is the heap's. */
        heap->pool = timeline_pool_create(binding->allocations, "Lua heap", 0);
        timeline_pool_allocate(heap->pool, binding->main, (size_t)heap->bytes);
    } else if (!reported && heap->pool) {
        stop_reporting(heap);
    }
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
    TIMELINE_INSTANT(binding->gc, "Cycle ended");
    if (binding->heap.counted)
        TIMELINE_COUNTER(binding->gc, "Heap", binding->heap.bytes);
    binding_poll(binding, L);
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
