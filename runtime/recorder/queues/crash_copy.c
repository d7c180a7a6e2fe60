#include "runtime/recorder/queues/crash_copy.h"

#include "runtime/recorder/storage/arena.h"
#include "runtime/recorder/writer/handover.h"

void crash_copy_reset(CrashCopy *copy, size_t half_slots) {
    ring_free(&copy->ring);
    *copy = (CrashCopy){.whole_from = os_monotonic_ns()};
    /* A ring knows only roughly what it has overwritten, so it gets some slack. */
    ring_reset(&copy->ring, 2 * half_slots + half_slots / 8);
}

static void copy_is_whole_from(CrashCopy *copy, uint64_t stamp) {
    StoredRing *stored = copy->ring.stored;
    copy->whole_from = GREATER(copy->whole_from, stamp);
    if (stored)
        stored->overwritten_until = GREATER(stored->overwritten_until, copy->whole_from);
}

void crash_copy_skip(CrashCopy *copy, Batch batch) {
    copy_is_whole_from(copy, batch_stamps(batch).to);
}

void crash_copy_append(CrashCopy *copy, uint32_t selector, Batch batch) {
    if (copy->ring.capacity == 0)
        return;
    if (!arenas_file(ARENA_RINGS) || !ring_append(&copy->ring, RING_OF_QUEUE, batch, 0)) {
        crash_copy_skip(copy, batch);
        return;
    }
    copy_is_whole_from(copy, 0);
    FENCE_COMPILER();
    copy->ring.stored->queue_of = selector;
}

void crash_copy_swap(CrashCopy *copy) {
    StoredRing *stored = copy->ring.stored;
    if (!stored)
        return;
    copy_is_whole_from(copy, copy->half_from);
    FENCE_COMPILER();
    stored->cleared = copy->before_half;
    copy->before_half = stored->totals[stored->current];
    copy->half_from = stored->appended_until;
}
