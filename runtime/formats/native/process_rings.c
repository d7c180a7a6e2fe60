#include "runtime/formats/native/process_rings.h"

#include "runtime/base/hints.h"
#include "runtime/base/numbering.h"
#include "runtime/base/sort.h"

enum {
    PIECE_SLOTS = 4096, /* what is copied between two looks at the ring's positions */
    MOST_ROUNDS = 5     /* a ring moves twice as it grows, and once into a crash file */
};

static uint64_t ring_oldest_position(const StoredRing *ring) {
    uint64_t overwritten = ring->reserved - LESSER(ring->reserved, ring->capacity);
    return GREATER(overwritten, GREATER(ring->oldest, ring->cleared.slots));
}

/* `current` may flip while it is read. Both totals are written after their slots, so either holds.
 */
static RingTotals ring_latest_totals(const StoredRing *ring) {
    return ring->totals[ring->totals[1].slots > ring->totals[0].slots];
}

static int compare_latest_use(const void *one, const void *other) {
    return COMPARE(((const LiveRing *)other)->appended_until,
                   ((const LiveRing *)one)->appended_until);
}

uint64_t rings_plan(ProcessImage *image, LiveRings *rings) {
    LiveRegions regions = {0};
    image_list_rings(image, &regions);
    uint64_t bytes = 0;
    rings->count = 0;
    for (size_t i = 0; i < regions.count; i++) {
        const LiveRegion *region = &regions.items[i];
        StoredRing ring;
        if (region->size < sizeof ring ||
            !image_read(image, &(Stretch){region->address, sizeof ring, &ring}, 1) ||
            ring.isolate == 0 || ring.isolate == RING_OF_QUEUE || ring.capacity == 0 ||
            ring.capacity > (region->size - sizeof ring) / sizeof(Slot))
            continue;
        bytes +=
            sizeof(RegionHeader) + sizeof ring +
            (ring.reserved - LESSER(ring_oldest_position(&ring), ring.reserved)) * sizeof(Slot);
        if (!ARRAY_PUSH(*rings, (LiveRing){region->address, ring.serial, ring.capacity,
                                           ring.appended_until, ring.isolate}))
            image->status = TIMELINE_ERROR_MEMORY;
    }
    heap_free(regions.items);
    sort_items(rings->items, rings->count, sizeof *rings->items, compare_latest_use);
    return bytes;
}

/* Copies `count` slots, and then reads how the ring stands. False if its region has been given up.
 * The recorder writes these fields in the opposite order, in ring_append and region_give. */
static bool ring_read(ProcessImage *image, const LiveRing *ring, uint64_t position, size_t count,
                      Slot *slots, StoredRing *now) {
    uint32_t type;
    const Stretch stretches[] = {
        {ring->address + sizeof *now + position % ring->capacity * sizeof(Slot),
         count * sizeof(Slot), slots},
        {ring->address - sizeof(RegionHeader) + offsetof(RegionHeader, type), sizeof type, &type},
        {ring->address, sizeof *now, now},
        {ring->address + offsetof(StoredRing, overwritten_until), sizeof(Word),
         &now->overwritten_until}};
    return image_read(image, stretches, COUNT_OF(stretches)) && type == REGION_RING &&
           now->isolate == ring->isolate && now->serial == ring->serial &&
           now->capacity == ring->capacity;
}

/* Copies oldest first, ahead of the writers. Where they catch up, the copy starts again after them,
 * so it has no hole. Its slots lie in a row from position 0. */
static StoredRing *ring_copy_in_order(ProcessImage *image, const LiveRing *ring, StoredRing *now) {
    RingTotals end = ring_latest_totals(now);
    uint64_t from =
        GREATER(ring_oldest_position(now), end.slots - LESSER(end.slots, ring->capacity));
    uint64_t count = end.slots - LESSER(from, end.slots);
    StoredRing *copy = image_add_region(image, REGION_RING, 0, sizeof *copy + count * sizeof(Slot));
    if (!copy)
        return NULL;
    *copy = *now;
    copy->capacity = copy->reserved = count;
    copy->totals[0] = copy->totals[1] = (RingTotals){count, end.events};
    copy->oldest = 0;
    for (uint64_t at = 0; at < count;) {
        uint64_t before_wrap = ring->capacity - (from + at) % ring->capacity;
        size_t piece = (size_t)LESSER(LESSER(count - at, before_wrap), PIECE_SLOTS);
        if (!ring_read(image, ring, from + at, piece, copy->slots + at, now))
            return NULL;
        if (ring_oldest_position(now) > from + at) {
            copy->oldest = ring_oldest_position(now) - from;
            copy->overwritten_until = now->overwritten_until;
            copy->cleared = now->cleared;
        }
        at = GREATER(at + piece, copy->oldest);
    }
    copy->cleared.slots = 0;
    return copy;
}

/* False if the ring has moved, or gone with its isolate. */
static bool ring_add(ProcessImage *image, const LiveRing *ring, uint64_t moment, Overtaken *worst) {
    size_t used = image->pages.used;
    StoredRing now;
    if (!ring_read(image, ring, 0, 0, NULL, &now))
        return false;
    uint64_t held_ns = now.appended_until - LESSER(now.overwritten_until, now.appended_until);
    const StoredRing *copy = ring_copy_in_order(image, ring, &now);
    if (!copy)
        image->pages.used = used;
    else if (copy->overwritten_until >= moment)
        *worst = OVERTAKEN_WHOLLY;
    else if (moment - copy->overwritten_until < held_ns / 2)
        *worst = GREATER(*worst, OVERTAKEN_MOSTLY);
    return copy != NULL;
}

Overtaken rings_copy(ProcessImage *image, LiveRings *planned, uint64_t moment) {
    Overtaken worst = OVERTAKEN_LITTLE;
    Numbering copied = {0};
    bool any_moved = true;
    for (int round = 0; round < MOST_ROUNDS && (round < 2 || any_moved); round++) {
        if (round != 0)
            rings_plan(image, planned);
        any_moved = false;
        for (size_t i = 0; i < planned->count; i++) {
            const LiveRing *ring = &planned->items[i];
            if (numbering_find(&copied, ring->serial, 0) != NO_NUMBER)
                continue;
            if (!ring_add(image, ring, moment, &worst))
                any_moved = true;
            else if (numbering_add(&copied, ring->serial, 0) == NO_NUMBER)
                image->status = TIMELINE_ERROR_MEMORY;
        }
    }
    heap_free(copied.keys);
    return worst;
}
