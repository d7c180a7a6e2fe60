#include "runtime/platform/os.h"

size_t os_page_round(size_t size) {
    size_t page = os_page_size();
    return (size + page - 1) / page * page;
}

void os_pages_commit(void *start, size_t size) {
    os_pages_will_fill(start, size);
    for (size_t at = 0, page = os_page_round(1); at < size; at += page)
        ((volatile char *)start)[at] = 0;
}

__attribute__((no_sanitize("thread"))) void os_copy_in_use(void *copy, const void *words,
                                                           size_t size) {
    typedef size_t __attribute__((may_alias)) AnyWord;
    for (size_t i = 0; i < size / sizeof(AnyWord); i++)
        ((AnyWord *)copy)[i] = ((const volatile AnyWord *)words)[i];
}

/* The thread may lose its CPU between two reads, so the closest of a few pairs is taken. */
int64_t os_wall_offset_from(uint64_t (*read_clock)(void)) {
    int64_t offset = INT64_MIN;
    for (int i = 0; i < 3; i++) {
        int64_t wall = os_wall_ns(), found = wall - (int64_t)read_clock();
        offset = found > offset ? found : offset;
    }
    return offset;
}
