#include "runtime/model/index/bars.h"

#include "runtime/base/sort.h"

static inline int compare_bars(const void *left, const void *right) {
    const Bar *a = left, *b = right;
    ORDER_BY(b->time.to - b->time.from, a->time.to - a->time.from);
    ORDER_BY(a->time.from, b->time.from);
    ORDER_BY(a->track, b->track);
    ORDER_BY(a->depth, b->depth);
    return 0;
}

int bar_compare(const Bar *a, const Bar *b) {
    return compare_bars(a, b);
}

static void bar_free(const Bar *bar) {
    if (bar->is_copy)
        heap_free((void *)bar->event);
}

bool longest_add(Longest *longest, const Bar *bar, bool copies_event) {
    bool is_full = longest->bars.count == longest->limit;
    if (!is_full && !ARRAY_RESERVE(longest->bars, 1))
        return false;
    Bar added = *bar;
    added.is_copy = copies_event;
    if (copies_event) {
        size_t size = slot_size(bar->event) * sizeof(Slot);
        Slot *copy = heap_allocate(size);
        if (!copy)
            return false;
        added.event = memcpy(copy, bar->event, size);
    }
    Bar *heap = longest->bars.items;
    size_t at = 0;
    if (is_full) {
        bar_free(&heap[0]);
        for (size_t child = 1; child < longest->limit; at = child, child = 2 * at + 1) {
            child += child + 1 < longest->limit && compare_bars(&heap[child + 1], &heap[child]) > 0;
            if (compare_bars(&heap[child], &added) <= 0)
                break;
            heap[at] = heap[child];
        }
    } else {
        for (at = longest->bars.count++; at != 0 && compare_bars(&heap[(at - 1) / 2], &added) < 0;
             at = (at - 1) / 2)
            heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = added;
    return true;
}

void longest_sort(Longest *longest) {
    SORT_INLINE(longest->bars, compare_bars);
}

void longest_free(Longest *longest) {
    for (size_t i = 0; i < longest->bars.count; i++)
        bar_free(&longest->bars.items[i]);
    heap_free(longest->bars.items);
}
