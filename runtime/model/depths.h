/* Finds the threads whose recorded spans may nest too deep for one row, without sorting them.
 * A ring's spans lie in the order they ended, so a nest is a series of ever earlier starts. One
 * nest can have spans in several rings, so their depths are added up. */
#ifndef TIMELINE_RUNTIME_MODEL_DEPTHS_H
#define TIMELINE_RUNTIME_MODEL_DEPTHS_H

#include "runtime/base/numbering.h"
#include "runtime/trace/rows.h"

typedef struct ThreadDepth {
    ARRAY_OF(uint64_t) starts; /* item i: the latest start that ends a series of i + 1 */
    uint64_t last_end;
    size_t elsewhere; /* open spans, and the depths of earlier rings */
} ThreadDepth;

/* Zeroed, it has seen nothing. */
typedef struct Depths {
    Numbering owners;
    ARRAY_OF(ThreadDepth) threads;
    ThreadDepth *current; /* that of `owner`, or NULL */
    uint64_t owner;
    bool any_suspect;
} Depths;

bool depths_add_slowly(Depths *depths, const Slot *span);

/* False if out of memory. */
static inline bool depths_add(Depths *depths, const Slot *span) {
    ThreadDepth *thread = depths->current;
    if (!thread || span->owner != depths->owner || slot_flags(span) != 0 ||
        thread->starts.count == 0 || span->start < thread->starts.items[0] ||
        span->value < thread->last_end)
        return depths_add_slowly(depths, span);
    thread->last_end = span->value;
    thread->starts.items[0] = span->start;
    return true;
}

/* Sets `*suspect` for an event's thread. False if out of memory. */
bool depths_judge(Depths *depths, const Slot *event, bool *suspect);

void depths_free(Depths *depths);

#endif
