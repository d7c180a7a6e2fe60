/* Heapsort, for tables that are small or already in order. */
#include "runtime/base/sort.h"

#include <stdint.h>
#include <string.h>

static void swap_items(char *a, char *b, size_t size) {
    for (uint32_t word; size != 0; size -= sizeof word, a += sizeof word, b += sizeof word) {
        memcpy(&word, a, sizeof word);
        memcpy(a, b, sizeof word);
        memcpy(b, &word, sizeof word);
    }
}

static void sift_down(char *items, size_t at, size_t count, size_t size, CompareFn compare) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && compare(items + child * size, items + (child + 1) * size) < 0;
        if (compare(items + at * size, items + child * size) >= 0)
            return;
        swap_items(items + at * size, items + child * size, size);
    }
}

void sort_items(void *items, size_t count, size_t size, CompareFn compare) {
    char *first = items;
    size_t sorted = 1;
    while (sorted < count && compare(first + (sorted - 1) * size, first + sorted * size) <= 0)
        sorted++;
    if (sorted >= count)
        return;
    for (size_t at = count / 2; at-- != 0;)
        sift_down(first, at, count, size, compare);
    while (--count != 0) {
        swap_items(first, first + count * size, size);
        sift_down(first, 0, count, size, compare);
    }
}
