#include "runtime/base/heap.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"

#include <string.h>

TimelineStatus error_out_of_memory(void) {
    return timeline_fail(TIMELINE_ERROR_MEMORY, "out of memory");
}

void *heap_allocate(size_t size) {
    return timeline_allocate(size);
}

void heap_free(void *memory) {
    timeline_deallocate(memory);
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

bool heap_extend(void *items, size_t *count, size_t *room, size_t new_count, size_t item_size) {
    if (new_count > *room && !heap_grow(items, room, *count, new_count - *count, item_size))
        return false;
    char *bytes;
    memcpy(&bytes, items, sizeof bytes);
    memset(bytes + *count * item_size, 0, (new_count - *count) * item_size);
    *count = new_count;
    return true;
}
