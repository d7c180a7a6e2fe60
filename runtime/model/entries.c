#include "runtime/model/entries.h"

#include "runtime/base/hints.h"

enum {
    ENTRIES_SHORT_RUN = 12
};

COLD bool entries_reserve(Entries *entries, size_t more) {
    if (more <= ENTRY_NONE - entries->count)
        return ARRAY_RESERVE(*entries, more);
    timeline_fail(TIMELINE_ERROR_LIMIT, "the trace has too many linked events to export");
    return false;
}

bool entry_precedes(const Entry *a, const Entry *b) {
    if (a->group != b->group)
        return a->group < b->group;
    if (a->key != b->key)
        return a->key < b->key;
    if (a->time != b->time)
        return a->time < b->time;
    return a->tie != b->tie ? a->tie < b->tie : a->link < b->link;
}

/* Sorts by insertion, unless that takes more than `budget` moves. */
static NEVER_INLINE bool sort_if_nearly_sorted(Entry *entries, size_t count, size_t budget) {
    for (size_t i = 1; i < count; i++) {
        if (!entry_precedes(&entries[i], &entries[i - 1]))
            continue;
        Entry moved = entries[i];
        size_t at = i;
        for (; at != 0 && entry_precedes(&moved, &entries[at - 1]); at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
        if (i - at > budget)
            return false;
        budget -= i - at;
    }
    return true;
}

/* Returns the length of the lower part. Neither part is empty. */
static size_t partition_entries(Entry *entries, size_t count) {
    /* A pivot that depends on an address cannot be foreseen by the author of a file. */
    Entry pivot = entries[(size_t)hash_mix((uintptr_t)entries, count) % (count - 1)];
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (entry_precedes(&entries[low], &pivot))
            low++;
        while (entry_precedes(&pivot, &entries[high]))
            high--;
        if (low >= high)
            return high + 1;
        Entry moved = entries[low];
        entries[low] = entries[high];
        entries[high] = moved;
    }
}

static void quicksort_entries(Entry *entries, size_t count) {
    while (count > ENTRIES_SHORT_RUN) {
        size_t lower = partition_entries(entries, count), upper = count - lower;
        if (lower < upper) {
            quicksort_entries(entries, lower);
            entries += lower;
            count = upper;
        } else {
            quicksort_entries(entries + lower, upper);
            count = lower;
        }
    }
    sort_if_nearly_sorted(entries, count, SIZE_MAX);
}

void entries_sort(Entry *entries, size_t count) {
    if (!sort_if_nearly_sorted(entries, count, 4 * count))
        quicksort_entries(entries, count);
}

size_t entries_run_length(const Entry *entries, size_t count) {
    size_t length = 1;
    while (length < count && entries[length].group == entries->group &&
           entries[length].key == entries->key)
        length++;
    return length;
}
