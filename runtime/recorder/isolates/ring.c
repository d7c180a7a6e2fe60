#include "runtime/recorder/isolates/ring.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/recorder/storage/region.h"

#include <string.h>

static RingTotals ring_totals(const Ring *ring) {
    return ring->stored ? ring->stored->totals[ring->stored->current] : (RingTotals){0, 0};
}

uint64_t ring_end(const Ring *ring) {
    return ring_totals(ring).slots;
}

uint64_t ring_oldest(const Ring *ring) {
    uint64_t end = ring_end(ring);
    return ring->stored ? GREATER(end - LESSER(end, ring->capacity), ring->stored->cleared.slots)
                        : 0;
}

uint64_t ring_events_at(const Ring *ring, uint64_t checkpoint) {
    if (!ring->stored)
        return 0;
    return ring_totals(ring).events - ring->stored->cleared.events -
           (ring->late_checkpoint == checkpoint ? ring->late_events : 0);
}

void ring_reset(Ring *ring, size_t capacity) {
    STORE_RELAXED(ring->stored, NULL);
    ring->capacity = capacity;
    ring->late_checkpoint = ring->late_events = 0;
}

NEVER_INLINE bool ring_map(Ring *ring, uint32_t isolate) {
    StoredRing *stored = region_map_ring(ring->capacity);
    if (!stored)
        return false;
    FENCE_COMPILER();
    stored->isolate = isolate;
    STORE_RELAXED(ring->stored, stored);
    STORE_RELAXED(ring->next, stored->slots);
    return true;
}

bool ring_append(Ring *ring, uint32_t isolate, Batch batch, uint64_t checkpoint) {
    if (UNLIKELY(!ring->stored) && !ring_map(ring, isolate))
        return false;
    StoredRing *stored = ring->stored;
    RingTotals totals = ring_totals(ring);
    totals.slots += batch.count;
    totals.events += batch.events;
    stored->reserved = totals.slots;
    FENCE_COMPILER();

    Slot *next = ring->next, *end = stored->slots + ring->capacity;
    while (batch.count != 0) {
        size_t count = LESSER(batch.count, (size_t)(end - next));
        memcpy(next, batch.slots, count * sizeof(Slot));
        next = next + count != end ? next + count : stored->slots;
        batch.slots += count;
        batch.count -= count;
    }
    STORE_RELAXED(ring->next, next);

    FENCE_COMPILER();
    stored->totals[!stored->current] = totals;
    FENCE_COMPILER();
    stored->current = !stored->current;

    if (checkpoint > ring->late_checkpoint) {
        ring->late_checkpoint = checkpoint;
        ring->late_events = 0;
    }
    if (checkpoint == ring->late_checkpoint)
        ring->late_events += batch.events;
    return true;
}

void ring_copy(const Ring *ring, uint64_t from, size_t count, Slot *copy) {
    size_t at = (size_t)(from % ring->capacity);
    size_t first = LESSER(count, ring->capacity - at);
    memcpy(copy, ring->stored->slots + at, first * sizeof(Slot));
    memcpy(copy + first, ring->stored->slots, (count - first) * sizeof(Slot));
}

void ring_clear(Ring *ring) {
    if (ring->stored)
        ring->stored->cleared = ring_totals(ring);
}
