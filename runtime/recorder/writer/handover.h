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
    if (UNLIKELY(!block_has_room(writer->block, slots)))
        writer_hand_over(writer);
    return block_next(writer->block);
}

/* The block's events from the slot `from` on that have the same isolate as the first, short of
 * `end`. The caller holds the writer's lock. */
Batch block_batch(const Writer *writer, size_t from, size_t end);

/* The time in which the events of a batch, which is not empty, were recorded. */
Interval batch_stamps(Batch batch);

/* Those of a batch that were recorded by `stamp`. */
Batch batch_until(Batch batch, uint64_t stamp);

#endif
