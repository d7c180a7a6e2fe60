/* Bars are what a picture draws on its tracks. This keeps the longest of any number of them. */
#ifndef TIMELINE_RUNTIME_MODEL_INDEX_BARS_H
#define TIMELINE_RUNTIME_MODEL_INDEX_BARS_H

#include "runtime/base/sort.h"
#include "runtime/trace/trace.h"

/* The depth of an instant or a log, which lies beside the spans of its track. */
#define NO_DEPTH UINT32_MAX

/* A piece of a span, an async operation, a frame, a sleeping span, an instant or a log. */
typedef struct Bar {
    Interval time;
    const Slot *event;
    const Slot *async_end; /* as in Operation */
    uint32_t track, depth;
    bool is_open;
    bool is_copy; /* the Longest that has the bar frees its event */
} Bar;

/* Longer bars come first, then earlier ones, and so a parent always comes before its children. */
int bar_compare(const Bar *a, const Bar *b);

/* For sorting: earlier bars come first. */
static inline int bar_compare_starts(const void *left, const void *right) {
    const Bar *a = left, *b = right;
    ORDER_BY(a->time.from, b->time.from);
    return bar_compare(a, b);
}

/* Zeroed but for `limit`, it is empty. */
typedef struct Longest {
    size_t limit;
    ARRAY_OF(Bar) bars; /* a heap with the shortest on top, until it is sorted */
} Longest;

/* Whether it is full of bars that all come before this one. */
static inline bool longest_excludes(const Longest *longest, const Bar *bar) {
    if (longest->bars.count != longest->limit)
        return false;
    const Bar *top = longest->bars.items;
    return longest->limit == 0 || bar->time.to - bar->time.from < top->time.to - top->time.from ||
           bar_compare(top, bar) < 0;
}

/* Adds a bar that it does not exclude. With `copies_event`, the event need not outlast the call.
 * False if out of memory. */
bool longest_add(Longest *longest, const Bar *bar, bool copies_event);

/* Puts the bars in order. Add nothing afterwards. */
void longest_sort(Longest *longest);

void longest_free(Longest *longest);

#endif
