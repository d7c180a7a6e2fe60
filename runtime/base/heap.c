#include "runtime/base/heap.h"

#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"

#include <stdlib.h>
#include <string.h>

static TimelineAllocator custom_allocator;

/* Relaxed: a count, which only timeline_set_allocator reads. */
static size_t live_allocations;

TimelineStatus timeline_set_allocator(const TimelineAllocator *allocator) {
    if (allocator && (!allocator->allocate || !allocator->release))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "an allocator needs both of its functions");
    if (LOAD_RELAXED(live_allocations) != 0)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "the allocator cannot change while its memory is in use");
    custom_allocator = allocator ? *allocator : (TimelineAllocator){0};
    return TIMELINE_OK;
}

void *heap_allocate(size_t size) {
    size = GREATER(size, 1);
    void *memory = custom_allocator.allocate
                       ? custom_allocator.allocate(size, custom_allocator.context)
                       : malloc(size);
    if (memory)
        ADD_RELAXED(live_allocations, 1);
    else
        error_out_of_memory();
    return memory;
}

void heap_free(void *memory) {
    if (!memory)
        return;
    SUBTRACT_RELAXED(live_allocations, 1);
    if (custom_allocator.release)
        custom_allocator.release(memory, custom_allocator.context);
    else
        free(memory);
}

static void *allocate_items(size_t count, size_t size) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return heap_allocate(bytes);
    error_out_of_memory();
    return NULL;
}

void *heap_allocate_zeroed(size_t count, size_t size) {
    void *memory = allocate_items(count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

char *heap_copy_string(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = heap_allocate(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

bool heap_grow(void *items, size_t *room, size_t count, size_t more, size_t item_size) {
    size_t needed = more > SIZE_MAX - count ? SIZE_MAX : count + more;
    size_t new_room = GREATER(needed, *room * 2 + 8);
    void *grown = allocate_items(new_room, item_size);
    if (!grown)
        return false;
    void *old;
    memcpy(&old, items, sizeof old);
    if (count != 0)
        memcpy(grown, old, count * item_size);
    heap_free(old);
    memcpy(items, &grown, sizeof grown);
    *room = new_room;
    return true;
}
