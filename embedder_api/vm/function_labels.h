/* From a function that is called to its label, in two steps: a cache by the function's address, and
 * behind it a table by a key that the binding makes, as from where the function is defined. Neither
 * takes memory from the VM nor keeps an object alive. Zeroed, it is empty. */
#ifndef TIMELINE_VM_FUNCTION_LABELS_H
#define TIMELINE_VM_FUNCTION_LABELS_H

#include <timeline.h>

typedef struct LabelEntry {
    uint64_t key;
    TimelineLabel label;
} LabelEntry;

typedef struct FunctionLabels {
    /* Addresses are reused, so this exists only while the binding hears of each reuse. */
    LabelEntry *by_address;
    size_t address_mask;
    bool addresses_watched;
    LabelEntry *by_key;
    size_t key_count, key_room;
} FunctionLabels;

static inline LabelEntry *labels_address_entry(const FunctionLabels *labels, const void *function) {
    return &labels->by_address[((uintptr_t)function >> 4) & labels->address_mask];
}

/* 0 if it is not in the cache. */
static inline TimelineLabel labels_at_address(const FunctionLabels *labels, const void *function) {
    if (!labels->by_address)
        return 0;
    const LabelEntry *entry = labels_address_entry(labels, function);
    return entry->key == (uintptr_t)function ? entry->label : 0;
}

static inline void labels_cache(FunctionLabels *labels, const void *function, TimelineLabel label) {
    if (labels->by_address)
        *labels_address_entry(labels, function) = (LabelEntry){(uintptr_t)function, label};
}

/* The function at this address has died, or a new one has taken its place. */
static inline void labels_forget_address(FunctionLabels *labels, const void *function) {
    if (labels_at_address(labels, function))
        labels_address_entry(labels, function)->key = 0;
}

/* Says whether labels_forget_address will be called for each reuse. It empties the cache. */
void labels_set_addresses_watched(FunctionLabels *labels, bool watched);

/* These build a key from its parts; start from 0. */
uint64_t labels_mix(uint64_t key, uint64_t word);
uint64_t labels_mix_text(uint64_t key, const char *text, size_t length);

/* 0 if the key is unknown. */
TimelineLabel labels_look_up(const FunctionLabels *labels, uint64_t key);

/* The table is capped, and starts afresh when it is full. */
void labels_remember(FunctionLabels *labels, uint64_t key, TimelineLabel label);

void labels_free(FunctionLabels *labels);

#endif
