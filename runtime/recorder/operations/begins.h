/* Holds a copy of each async begin until its end, and of each frame mark until the next, so that no
 * ring can lose the beginning of what is open. The event that ends an operation then carries the
 * copy (restore.h), so the operation is whole for as long as that event is kept.
 *
 * A copy lives in a span's record, where snapshots and crash files find it. Ends are matched as
 * they are recorded, so it does not matter in which order threads hand their blocks over. */
#ifndef TIMELINE_RUNTIME_RECORDER_OPERATIONS_BEGINS_H
#define TIMELINE_RUNTIME_RECORDER_OPERATIONS_BEGINS_H

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/writer/writer.h"

/* Room is counted in records. An isolate takes of the shared room no more than it leaves free, so
 * one alone gets half. */
enum {
    BEGINS_OWN_ROOM = 256,
    BEGINS_SHARED_ROOM = 204800,
    BEGINS_SPILLED_SIZE = 1 + (sizeof(Spill) + sizeof(Span) - 1) / sizeof(Span)
};

ALWAYS_INLINE bool kind_bounds_operation(uint32_t kind) {
    return kind == TIMELINE_KIND_ASYNC_BEGIN || kind == TIMELINE_KIND_ASYNC_END ||
           kind == TIMELINE_KIND_FRAME;
}

/* Publishes an event of such a kind, which lies whole in the first free slots of the block. */
void begins_publish(Writer *writer, TimelineStream *stream);

/* A sampled block is held in the same way until its free, and takes the room of one record. It is
 * known by its address and by the number of its sampler, which is 0 once that is gone. */

/* Publishes the block's next event, a sampled block. Returns whether it is held. */
bool begins_publish_block(Writer *writer, TimelineStream *stream, uint32_t sampler);

/* The same for one that states a block again. It takes the place of the first, if that is held. */
void begins_publish_block_again(Writer *writer, TimelineStream *stream);

/* Records the free of a block, if it is held, and returns whether it was. */
bool begins_free_block(Writer *writer, TimelineStream *stream, uint32_t sampler, uint64_t address);

/* Gives a sampler's blocks the number 0; and records the free of all that have it in an isolate. */
void begins_orphan_blocks(uint32_t sampler);
void begins_free_orphans(Writer *writer, TimelineStream *stream);

/* Whether any has been held in this process: if not, no event needs restore_begins. */
bool begins_were_held(void);

/* For a thread that exits. */
void begins_free_spares(Writer *writer);

/* For an isolate that has lost its id. Its records are freed now, or with those of later ones. */
void begins_release(TimelineIsolate *isolate);

/* In a forked child, once other threads' records are retired: holds just the rest. */
void begins_after_fork(void);

#endif
