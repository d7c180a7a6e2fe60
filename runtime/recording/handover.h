/* Moving events out of a thread's block: into their isolates' rings, and into taps. */
#ifndef TIMELINE_RUNTIME_HANDOVER_H
#define TIMELINE_RUNTIME_HANDOVER_H

#include "runtime/recording/ring.h"
#include "runtime/recording/writer.h"

/* Empties the block. Only the writer's own thread may. */
void writer_hand_over(Writer *writer);

/* Returns room for an event of so many slots, to be followed by block_publish. */
ALWAYS_INLINE Slot *writer_reserve(Writer *writer, size_t slots) {
    if (UNLIKELY(block_used(writer->block) + slots > BLOCK_SLOTS))
        writer_hand_over(writer);
    return &writer->block->slots[block_used(writer->block)];
}

/* The events from `slots` on that have the same isolate as the first, short of `end`. */
Batch batch_of_one_isolate(const Slot *slots, const Slot *end);

/* Those of a batch that were recorded by `stamp`. */
Batch batch_until(Batch batch, uint64_t stamp);

#endif
