/* The embedder's allocator. It is apart from heap.c, of which the service's library has a copy. */
#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"

#include <stdlib.h>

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

void *timeline_allocate(size_t size) {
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

void timeline_deallocate(void *memory) {
    if (!memory)
        return;
    SUBTRACT_RELAXED(live_allocations, 1);
    if (custom_allocator.release)
        custom_allocator.release(memory, custom_allocator.context);
    else
        free(memory);
}
