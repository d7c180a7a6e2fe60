/* Side tables: a row for each event that cannot be drawn without looking at others. */
#ifndef TIMELINE_RUNTIME_MODEL_ENTRIES_H
#define TIMELINE_RUNTIME_MODEL_ENTRIES_H

#include "runtime/base/hash.h"
#include "runtime/base/hints.h"
#include "runtime/trace/trace.h"

#define ENTRY_NONE UINT32_MAX
enum {
    ENTRY_MAX_TRACES = 1 << 28,
    ENTRIES_LOOK_AHEAD = 16
};

/* Rows sort by group, key, time, tie and link. Each table says what those mean. */
typedef struct Entry {
    uint64_t group, key, time, tie;
    const Slot *slot;
    uint32_t link;
    unsigned trace : 28; /* the index of the slot's trace */
    bool hidden : 1;     /* not drawn */
    bool fixed : 1;      /* a span that may not change lanes */
    bool shares_end : 1; /* a span that ends just as its parent or child does */
} Entry;

typedef ARRAY_OF(Entry) Entries;

/* Makes room, for no more rows than links can number. */
bool entries_reserve(Entries *entries, size_t more);

/* A new last row, or NULL. Filling it where it lies is much quicker than copying one there. */
ALWAYS_INLINE Entry *entries_add(Entries *entries) {
    if (UNLIKELY(entries->count >= LESSER(entries->room, ENTRY_NONE)) &&
        !entries_reserve(entries, 1))
        return NULL;
    return &entries->items[entries->count++];
}

/* Several times as fast as sort_items, as these tables can hold most of a trace. */
void entries_sort(Entry *entries, size_t count);

bool entry_precedes(const Entry *a, const Entry *b);

/* How many rows from the first have its group and key. */
size_t entries_run_length(const Entry *entries, size_t count);

/* Asks for the event of a row that will soon be reached, as sorted rows jump about the trace. */
ALWAYS_INLINE void entries_look_ahead(const Entries *entries, size_t row) {
    if (entries->count - row <= ENTRIES_LOOK_AHEAD)
        return;
    const Slot *slot = entries->items[row + ENTRIES_LOOK_AHEAD].slot;
    __builtin_prefetch(slot);
    __builtin_prefetch(slot + 1);
}

#endif
