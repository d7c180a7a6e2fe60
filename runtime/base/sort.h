/* Sorting in place: qsort would take memory from outside the embedder's allocator. */
#ifndef TIMELINE_RUNTIME_SORT_H
#define TIMELINE_RUNTIME_SORT_H

#include <stddef.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int (*CompareFn)(const void *, const void *);

/* As qsort, for items whose size is a multiple of 4. Equal items may change places. */
void sort_items(void *items, size_t count, size_t size, CompareFn compare);

#endif
