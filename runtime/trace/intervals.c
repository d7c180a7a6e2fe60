#include "runtime/trace/intervals.h"

#include "runtime/base/sort.h"

static inline int compare_interval_starts(const void *left, const void *right) {
    const Interval *a = left, *b = right;
    ORDER_BY(a->from, b->from);
    return 0;
}

void intervals_join(Intervals *set) {
    sort_items(set->items, set->count, sizeof(Interval), compare_interval_starts);
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        Interval next = set->items[i];
        if (next.from >= next.to)
            continue;
        if (count != 0 && next.from <= set->items[count - 1].to)
            set->items[count - 1].to = GREATER(set->items[count - 1].to, next.to);
        else
            set->items[count++] = next;
    }
    set->count = count;
}

static inline int compare_end_with_time(const void *interval, const void *time) {
    return ((const Interval *)interval)->to > *(const uint64_t *)time ? 0 : -1;
}

/* The index of the first interval that has a time from `time` on. */
static size_t intervals_find(const Intervals *set, uint64_t time) {
    return lower_bound(set->items, set->count, sizeof(Interval), &time, compare_end_with_time);
}

bool intervals_subtract(const Intervals *set, const Intervals *taken, Intervals *rest) {
    for (size_t i = 0; i < set->count; i++) {
        Interval left = set->items[i];
        for (size_t at = intervals_find(taken, left.from);
             at < taken->count && taken->items[at].from < left.to; at++) {
            if (taken->items[at].from > left.from &&
                !ARRAY_PUSH(*rest, (Interval){left.from, taken->items[at].from}))
                return false;
            left.from = taken->items[at].to;
        }
        if (left.from < left.to && !ARRAY_PUSH(*rest, left))
            return false;
    }
    return true;
}

bool intervals_hold(const Intervals *set, uint64_t time) {
    size_t at = intervals_find(set, time);
    return at < set->count && set->items[at].from <= time;
}

Interval intervals_gap_at(const Intervals *set, uint64_t time) {
    size_t at = intervals_find(set, time);
    Interval gap = {at != 0 ? set->items[at - 1].to : 0,
                    at != set->count ? set->items[at].from : UINT64_MAX};
    return time < gap.to ? gap : (Interval){time, time};
}

uint64_t intervals_length(const Intervals *set, Interval within) {
    uint64_t length = 0;
    for (size_t at = intervals_find(set, within.from);
         at < set->count && set->items[at].from < within.to; at++)
        length += interval_length(interval_within(set->items[at], within));
    return length;
}
