#include "runtime/base/sort.h"

void sort_items(void *items, size_t count, size_t size, CompareFn compare) {
    sort_items_inline(items, count, size, compare);
}
