#include "runtime/recorder/isolates/overwrites.h"

#include "runtime/base/hints.h"
#include "runtime/recorder/storage/slab.h"

#include <string.h>

enum {
    RING_SEGMENTS = 64,
    SEGMENTS_KEPT = RING_SEGMENTS + 2 /* a ring's oldest and newest are both partly there */
};

/* The ring's `appended_until` as each segment of its positions became full. */
typedef struct SegmentStamps {
    uint64_t until[SEGMENTS_KEPT];
    SlabLinks links;
} SegmentStamps;

static Slab segment_slab = SLAB_OF(SegmentStamps, REGION_PRIVATE, 30);

static SegmentStamps *segments_of(const StoredRing *ring) {
    return (SegmentStamps *)(uintptr_t)ring->segments; /* NOLINT(performance-no-int-to-ptr) */
}

/* Just after the stamp of the last event that starts in `count` slots, which end at `end` and wrap
 * within `size` slots from `first`. 0 if none does. */
ALWAYS_INLINE uint64_t after_last_stamp(const Slot *first, size_t size, const Slot *end,
                                        size_t count) {
    for (const Slot *slot = end; count != 0; count--) {
        const Slot *following = slot != first + size ? slot : first;
        slot = (slot != first ? slot : first + size) - 1;
        if (!slot_is_head(slot))
            continue;
        bool timed = slot_flags(slot) & TIMELINE_RECORD_TIMED;
        return 1 + (UNLIKELY(timed) ? slot_stamp((Slot[]){*slot, *following}) : slot_stamp(slot));
    }
    return 0;
}

/* Returns a stamp after those of the events before position `oldest`, and notes the segments that
 * the new positions fill. Without memory for that, every earlier event counts as overwritten. */
static NEVER_INLINE uint64_t overwrites_out_of_order(StoredRing *ring, uint64_t oldest,
                                                     Interval positions, uint64_t until) {
    SegmentStamps *segments = segments_of(ring);
    if (!segments && (segments = slab_take(&segment_slab))) {
        memset(segments->until, 0, sizeof segments->until);
        ring->segments = (uintptr_t)segments;
    }
    if (!segments)
        return ring->appended_until;
    uint64_t size = (ring->full_capacity + RING_SEGMENTS - 1) / RING_SEGMENTS;
    uint64_t overwritten = segments->until[(oldest - 1) / size % SEGMENTS_KEPT];
    for (uint64_t segment = positions.from / size; segment < positions.to / size; segment++)
        segments->until[segment % SEGMENTS_KEPT] = until;
    return overwritten;
}

void overwrites_note(StoredRing *ring, uint64_t end, const Slot *next, Batch batch) {
    size_t capacity = (size_t)ring->capacity;
    const Slot *batch_end = batch.slots + batch.count;
    uint64_t until = after_last_stamp(batch.slots, batch.count, batch_end, batch.count);
    until = GREATER(until, ring->appended_until);
    if (UNLIKELY(slot_stamp(batch.slots) + 1 < ring->appended_until))
        ring->out_of_order_end = end + ring->full_capacity;

    uint64_t new_end = end + batch.count;
    uint64_t oldest = new_end - LESSER(new_end, capacity), overwritten = 0;
    if (UNLIKELY(end < ring->out_of_order_end))
        overwritten = overwrites_out_of_order(ring, oldest, (Interval){end, new_end}, until);
    if (UNLIKELY(batch.count > capacity)) {
        size_t excess = batch.count - capacity;
        overwritten = after_last_stamp(batch.slots, batch.count, batch.slots + excess, excess);
        overwritten = GREATER(overwritten, ring->appended_until);
    } else if (oldest != 0) {
        size_t at = (size_t)(next - ring->slots) + batch.count;
        uint64_t last =
            after_last_stamp(ring->slots, capacity, ring->slots + at - (at > capacity) * capacity,
                             (size_t)LESSER(batch.count, oldest));
        overwritten = GREATER(overwritten, last);
    }
    if (oldest != 0)
        ring->overwritten_until = GREATER(ring->overwritten_until, overwritten);
    ring->appended_until = until;
}

void overwrites_free(StoredRing *ring) {
    if (ring && ring->segments != 0)
        slab_give(&segment_slab, segments_of(ring));
}
