#include "runtime/model/envelopes.h"

#include "runtime/base/hints.h"

bool envelopes_add(Envelopes *envelopes, Interval time) {
    size_t index = envelopes->item_count++;
    for (size_t level = 0; level < ENVELOPE_LEVELS; level++) {
        index >>= ENVELOPE_BITS;
        if (index == envelopes->levels[level].count && !ARRAY_PUSH(envelopes->levels[level], time))
            return false;
        Interval *envelope = &envelopes->levels[level].items[index];
        *envelope = (Interval){LESSER(envelope->from, time.from), GREATER(envelope->to, time.to)};
    }
    return true;
}

COLD void envelopes_free(Envelopes *envelopes) {
    for (size_t level = 0; level < ENVELOPE_LEVELS; level++)
        heap_free(envelopes->levels[level].items);
}

/* How many items the widest envelope holds that has this item and misses the range; or 0. */
static size_t items_that_miss(const Envelopes *envelopes, size_t index, Interval range) {
    size_t items = 0;
    for (size_t level = 0; level < ENVELOPE_LEVELS; level++) {
        index >>= ENVELOPE_BITS;
        Interval envelope = envelopes->levels[level].items[index];
        if (envelope.from <= range.to && envelope.to >= range.from)
            break;
        items = (size_t)ENVELOPE_ITEMS << level * ENVELOPE_BITS;
    }
    return items;
}

size_t envelopes_skip(const Envelopes *envelopes, size_t index, Interval range) {
    size_t count = envelopes->item_count, items = 0;
    while (index % ENVELOPE_ITEMS == 0 && index < count &&
           (items = items_that_miss(envelopes, index, range)) != 0)
        index = (index | (items - 1)) + 1;
    return LESSER(index, count);
}

size_t envelopes_skip_back(const Envelopes *envelopes, size_t left, Interval range) {
    size_t items = 0;
    while (left % ENVELOPE_ITEMS == 0 && left != 0 &&
           (items = items_that_miss(envelopes, left - 1, range)) != 0)
        left = (left - 1) & ~(items - 1);
    return left;
}
