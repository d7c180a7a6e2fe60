/* Envelopes let a walk of a short range pass over most of a long table. An envelope is the earliest
 * start and the latest end of 32 neighbouring items, or of 32 envelopes on the level below. */
#ifndef TIMELINE_RUNTIME_MODEL_ENVELOPES_H
#define TIMELINE_RUNTIME_MODEL_ENVELOPES_H

#include "runtime/trace/trace.h"

enum {
    ENVELOPE_BITS = 5,
    ENVELOPE_ITEMS = 1 << ENVELOPE_BITS,
    ENVELOPE_LEVELS = 4
};

/* Zeroed, it is empty. */
typedef struct Envelopes {
    ARRAY_OF(Interval) levels[ENVELOPE_LEVELS];
    size_t item_count;
} Envelopes;

/* Notes the times of the table's next item. False if out of memory. */
bool envelopes_add(Envelopes *envelopes, Interval time);
void envelopes_free(Envelopes *envelopes);

/* Moves forwards over items that cannot meet the range. Returns an index, or the count. It looks
 * only at the edge of an envelope, so that most steps of a walk cost nothing. */
size_t envelopes_skip(const Envelopes *envelopes, size_t index, Interval range);

/* The same backwards: it takes and returns how many items the walk has left. */
size_t envelopes_skip_back(const Envelopes *envelopes, size_t left, Interval range);

#endif
