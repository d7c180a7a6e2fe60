#include "tools/timeline/tool.h"

#include <malloc.h>
#include <stdlib.h>

void reuse_freed_memory(void) {
#ifdef M_MMAP_MAX /* glibc's */
    (void)mallopt(M_MMAP_MAX, 0);
    (void)mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

void exit_for_lack_of_memory(void) {
    _Exit((int)fail("out of memory"));
}

void array_extend(void *items, size_t *count, size_t *room, size_t new_count, size_t item_size) {
    need(new_count <= *room || heap_grow(items, room, *count, new_count - *count, item_size));
    char *bytes;
    memcpy(&bytes, items, sizeof bytes);
    memset(bytes + *count * item_size, 0, (new_count - *count) * item_size);
    *count = new_count;
}
