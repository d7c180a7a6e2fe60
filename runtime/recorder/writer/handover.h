/* Moving events out of a thread's block: into their isolates' rings, and into queues. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_HANDOVER_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_HANDOVER_H

#include "runtime/recorder/isolates/ring.h"
#include "runtime/recorder/writer/writer.h"
#include "runtime/trace/restore.h"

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

/* The time in which the events of a batch, which is not empty, were recorded. */
Interval batch_stamps(Batch batch);

/* Those of a batch that were recorded by `stamp`. */
Batch batch_until(Batch batch, uint64_t stamp);

#endif
