/* The embedder's allocator. It is apart from heap.c, of which the service's library has a copy. */
#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/platform/thread.h"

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

/* ---- A large block is a mapping, as is any in a signal-safe section or at exit ---- */

/* It starts the mapping. The check, which depends on its place, tells it from the host's memory. */
typedef struct MappedHeader {
    uint64_t check, size;
} MappedHeader;

enum {
    SMALLEST_PAGE = 4096,
    /* Once glibc has unmapped one large block, it keeps later ones after they are freed, in an
     * arena for each thread. So a process that is asked for dumps would grow for hours. Mapping
     * smaller ones too would slow each dump by its page faults. */
    LARGEST_FROM_MALLOC = 1 << 21,
    /* In a host with many threads, glibc gives each new one the next of its arenas in turn, and
     * every arena would keep what one job used. This is where glibc itself starts to map. */
    LARGEST_FROM_MALLOC_IF_BRIEF = 1 << 17
};

/* Relaxed: whoever frees such memory has been given it after this was set. */
static bool any_allocation_was_mapped;

static bool heap_is_mapped(void) {
    return thread_role.signal_safe || thread_role.is_ending_process;
}

static uint64_t mapped_check(const MappedHeader *header) {
    return (uint64_t)(uintptr_t)header * 0x9e3779b97f4a7c15U ^ (uintptr_t)&live_allocations;
}

static void *allocate_mapped(size_t size) {
    STORE_RELAXED(any_allocation_was_mapped, true);
    MappedHeader *header = size < SIZE_MAX / 2 ? os_pages_map(sizeof *header + size) : NULL;
    if (!header)
        return NULL;
    *header = (MappedHeader){mapped_check(header), sizeof *header + size};
    return header + 1;
}

/* The word that it reads may be the host allocator's, but lies in the same page as `memory`. */
__attribute__((no_sanitize("address", "thread"))) static bool is_mapped(const void *memory) {
    const MappedHeader *header = (const MappedHeader *)memory - 1;
    return LOAD_RELAXED(any_allocation_was_mapped) && (uintptr_t)header % SMALLEST_PAGE == 0 &&
           header->check == mapped_check(header);
}

/* ---- Otherwise it is the host's ---- */

typedef struct Allocation {
    size_t size;
    void *memory;
} Allocation;

static void allocate_from_host(void *context) {
    Allocation *allocation = context;
    allocation->memory = custom_allocator.allocate(allocation->size, custom_allocator.context);
}

static void release_to_host(void *memory) {
    custom_allocator.release(memory, custom_allocator.context);
}

void *timeline_allocate(size_t size) {
    Allocation allocation = {.size = GREATER(size, 1)};
    size_t largest = thread_role.is_brief ? LARGEST_FROM_MALLOC_IF_BRIEF : LARGEST_FROM_MALLOC;
    bool maps = heap_is_mapped() || (size > largest && !custom_allocator.allocate);
    if (maps)
        allocation.memory = allocate_mapped(allocation.size);
    else if (custom_allocator.allocate)
        timeline_call_host_(allocate_from_host, &allocation);
    else
        allocation.memory = malloc(allocation.size);
    if (!allocation.memory)
        error_out_of_memory();
    else if (!maps)
        ADD_RELAXED(live_allocations, 1);
    return allocation.memory;
}

void timeline_deallocate(void *memory) {
    if (!memory)
        return;
    if (is_mapped(memory)) {
        MappedHeader *header = (MappedHeader *)memory - 1;
        /* WASI's pages go back to malloc as they are, and a later block may start here. */
        *(volatile uint64_t *)&header->check = 0;
        os_pages_unmap(header, (size_t)header->size);
        return;
    }
    if (heap_is_mapped())
        return; /* a few objects, such as those that a child inherits, so stay where they are */
    SUBTRACT_RELAXED(live_allocations, 1);
    if (custom_allocator.release)
        timeline_call_host_(release_to_host, memory);
    else
        free(memory);
}
