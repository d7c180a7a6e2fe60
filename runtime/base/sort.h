/* Sorting in place: qsort would take memory from outside the embedder's allocator. */
#ifndef TIMELINE_RUNTIME_SORT_H
#define TIMELINE_RUNTIME_SORT_H

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"

#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int (*CompareFn)(const void *, const void *);

/* As qsort, for items whose size is a multiple of 4. Equal items may change places. */
void sort_items(void *items, size_t count, size_t size, CompareFn compare);

/* For a comparison of several fields: it returns from the function if these two differ. */
#define ORDER_BY(a, b)                                                                             \
    if ((a) != (b))                                                                                \
    return (a) < (b) ? -1 : 1

ALWAYS_INLINE void sort_swap(char *a, char *b, size_t size) {
    uint64_t held[4];
    for (size_t step; size != 0; size -= step, a += step, b += step) {
        step = size >= sizeof held ? sizeof held : size >= sizeof *held ? sizeof *held : 4;
        memcpy(held, a, step);
        memcpy(a, b, step);
        memcpy(b, held, step);
    }
}

/* Sorts by insertion, unless that takes more than `budget` swaps. */
ALWAYS_INLINE bool sort_if_nearly_sorted(char *items, size_t count, size_t size, CompareFn compare,
                                         size_t budget) {
    for (size_t i = 1; i < count; i++) {
        for (char *at = items + i * size; at != items && compare(at, at - size) < 0; at -= size) {
            if (budget-- == 0)
                return false;
            sort_swap(at, at - size, size);
        }
    }
    return true;
}

/* Puts one item where it belongs, between those before it and those after, and returns its index.
 * The choice depends on an address, so that the author of a file cannot foresee it. */
ALWAYS_INLINE size_t sort_partition(char *items, size_t count, size_t size, CompareFn compare) {
    sort_swap(items, items + (1 + (size_t)hash_mix((uintptr_t)items, count) % (count - 1)) * size,
              size);
    for (size_t low = 1, high = count - 1;; low++, high--) {
        while (low <= high && compare(items + low * size, items) < 0)
            low++;
        while (compare(items, items + high * size) < 0)
            high--;
        if (low >= high) {
            if (high != 0)
                sort_swap(items, items + high * size, size);
            return high;
        }
        sort_swap(items + low * size, items + high * size, size);
    }
}

/* sort_items with the comparison inlined, which is several times as fast: for tables that can hold
 * most of a trace. Those are often nearly in order, which costs one pass. */
ALWAYS_INLINE void sort_items_inline(void *items, size_t count, size_t size, CompareFn compare) {
    enum {
        SHORT_PART = 12
    };
    struct {
        char *items;
        size_t count;
    } waiting[8 * sizeof(size_t)] = {{items, count}};
    for (size_t depth = 1, budget = 4 * count; depth-- != 0; budget = 0) {
        char *part = waiting[depth].items;
        count = waiting[depth].count;
        /* The longer side waits, so that no more sides wait than a size has bits. */
        while (!sort_if_nearly_sorted(part, count, size, compare,
                                      count <= SHORT_PART ? SIZE_MAX : budget)) {
            size_t lower = sort_partition(part, count, size, compare), upper = count - lower - 1;
            char *above = part + (lower + 1) * size;
            waiting[depth].items = lower < upper ? above : part;
            waiting[depth++].count = GREATER(lower, upper);
            part = lower < upper ? part : above;
            count = LESSER(lower, upper);
            budget = 0;
        }
    }
}

/* The index of the first of these sorted items that is not before `key`, or `count`. The comparison
 * gets an item, then the key. */
ALWAYS_INLINE size_t lower_bound(const void *items, size_t count, size_t size, const void *key,
                                 CompareFn compare) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#define LOWER_BOUND(array, key, compare)                                                           \
    lower_bound((array).items, (array).count, sizeof *(array).items, key, compare)

#define SORT_INLINE(array, compare)                                                                \
    sort_items_inline((array).items, (array).count, sizeof *(array).items, compare)

#endif
