#include "runtime/recorder/isolates/ring.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hints.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/isolates/overwrites.h"

#include <string.h>

enum {
    SMALLEST_RING_BYTES = 1024,
    LARGEST_SMALL_RING_BYTES = 16 * SMALLEST_RING_BYTES,
    RING_HEADER_BYTES = sizeof(RegionHeader) + sizeof(StoredRing),
    RESERVE_AHEAD_SLOTS = 8192
};

static RingTotals ring_totals(const Ring *ring) {
    return ring->stored ? ring->stored->totals[ring->stored->current] : (RingTotals){0, 0};
}

uint64_t ring_end(const Ring *ring) {
    return ring_totals(ring).slots;
}

uint64_t ring_oldest(const Ring *ring) {
    const StoredRing *stored = ring->stored;
    if (!stored)
        return 0;
    uint64_t end = ring_end(ring), first = GREATER(stored->oldest, stored->cleared.slots);
    return GREATER(end - LESSER(end, stored->capacity), first);
}

uint64_t ring_events_at(const Ring *ring, uint64_t checkpoint) {
    if (!ring->stored)
        return 0;
    return ring_totals(ring).events - ring->stored->cleared.events -
           (ring->late_checkpoint == checkpoint ? ring->late_events : 0);
}

void ring_reset(Ring *ring, size_t capacity) {
    STORE_RELAXED(ring->stored, NULL);
    ring->capacity = (uint32_t)capacity;
    ring->usable_until = ring->late_checkpoint = ring->late_events = 0;
}

void ring_free(Ring *ring) {
    overwrites_free(ring->stored);
    if (ring->stored)
        region_give(ring->stored);
}

static size_t bytes_for_slots(uint64_t slots) {
    return sizeof(StoredRing) + (size_t)slots * sizeof(Slot);
}

size_t ring_bytes(size_t capacity) {
    return os_page_round(sizeof(RegionHeader) + bytes_for_slots(capacity));
}

/* Only small rings are copied. At its full size, a ring takes its pages as they are touched. */
static size_t room_for_slots(const Ring *ring, uint64_t end) {
    for (size_t size = SMALLEST_RING_BYTES; size <= LARGEST_SMALL_RING_BYTES; size *= 16) {
        size_t room = (size - RING_HEADER_BYTES) / sizeof(Slot);
        if (end < room && room < ring->capacity / 2)
            return room;
    }
    return ring->capacity;
}

/* How many of its slots a ring has disk for, when it has reached the position `end`. */
static size_t slots_to_reserve(const Ring *ring, size_t room, uint64_t end) {
    uint64_t ahead = end + 1 + LESSER(end, RESERVE_AHEAD_SLOTS);
    return room != ring->capacity ? room : (size_t)LESSER(ahead, room);
}

static void ring_note_reserved(Ring *ring, size_t slots) {
    ring->usable_until = slots == ring->capacity ? UINT64_MAX : slots;
}

static uint32_t ring_stream(const Ring *ring, const TimelineIsolate *isolate) {
    for (uint32_t i = 0; i < TIMELINE_MAX_STREAMS && isolate && ring != isolate->rings; i++) {
        if (ring == &isolate->rings[isolate->streams[i].ring_])
            return i;
    }
    return EVERY_STREAM;
}

/* The copy becomes valid, by its isolate's id, before the old region stops being so. */
static void ring_fill_copy(const Ring *ring, uint32_t isolate, StoredRing *copy, size_t room) {
    static Word latest_serial; /* relaxed: it only hands out numbers */
    StoredRing header =
        ring->stored ? *ring->stored : (StoredRing){.serial = ADD_RELAXED(latest_serial, 1) + 1};
    header.isolate = 0;
    header.stream = ring_stream(ring, isolate_find(isolate));
    header.capacity = room;
    header.full_capacity = ring->capacity;
    header.oldest = ring_oldest(ring);
    *copy = header;
    for (uint64_t at = header.oldest, end = ring_end(ring), count; at != end; at += count) {
        count = LESSER(end - at, room - at % room);
        ring_copy(ring, at, (size_t)count, copy->slots + at % room);
    }
    FENCE_COMPILER();
    copy->isolate = isolate;
    FENCE_COMPILER();
}

static COLD void count_left_out(uint32_t isolate, uint64_t events) {
    isolate_find(isolate)->record->stored.left_out += events;
}

static bool ring_move(Ring *ring, uint32_t isolate, uint64_t end) {
    size_t room = room_for_slots(ring, end), reserved = slots_to_reserve(ring, room, end);
    StoredRing *old = ring->stored,
               *copy = region_take_for_slots(REGION_RING, bytes_for_slots(room),
                                             bytes_for_slots(reserved));
    if (!copy)
        return false;
    ring_fill_copy(ring, isolate, copy, room);
    bool was_left_out = copy->is_left_out;
    copy->is_left_out = region_is_left_out(copy) && isolate != RING_OF_QUEUE;
    uint64_t events = copy->totals[copy->current].events - copy->cleared.events;
    if (copy->is_left_out != was_left_out)
        count_left_out(isolate, was_left_out ? 0 - events : events);
    STORE_RELAXED(ring->stored, copy);
    STORE_RELAXED(ring->next, copy->slots + ring_end(ring) % room);
    ring_note_reserved(ring, reserved);
    if (old)
        region_give(old);
    return true;
}

/* A small ring that finds no memory goes on in the room that it has, and tries again later. */
static NEVER_INLINE COLD bool ring_grow(Ring *ring, uint32_t isolate, uint64_t end) {
    if (!ring->stored || ring->stored->capacity != ring->capacity)
        return ring_move(ring, isolate, end) || ring->stored;
    size_t reserved = slots_to_reserve(ring, ring->capacity, end);
    if (!region_reserve(ring->stored, bytes_for_slots(ring->usable_until),
                        bytes_for_slots(reserved)))
        return ring_move(ring, isolate, end);
    ring_note_reserved(ring, reserved);
    return true;
}

void ring_move_to_crash_file(Ring *ring, uint32_t isolate) {
    if (ring->stored)
        ring_move(ring, isolate, ring_end(ring));
}

bool ring_append(Ring *ring, uint32_t isolate, Batch batch, uint64_t checkpoint) {
    RingTotals totals = ring_totals(ring);
    totals.slots += batch.count;
    totals.events += batch.events;
    if (UNLIKELY(totals.slots >= ring->usable_until) && !ring_grow(ring, isolate, totals.slots))
        return false;
    StoredRing *stored = ring->stored;
    overwrites_note(stored, totals.slots - batch.count, ring->next, batch);
    /* These three fences pair with the reads of another process, in process_rings.c. */
    FENCE_RELEASE();
    stored->reserved = totals.slots;
    FENCE_RELEASE();

    Slot *next = ring->next, *end = stored->slots + stored->capacity;
    while (batch.count != 0) {
        size_t count = LESSER(batch.count, (size_t)(end - next));
        memcpy(next, batch.slots, count * sizeof(Slot));
        next = next + count != end ? next + count : stored->slots;
        batch.slots += count;
        batch.count -= count;
    }
    STORE_RELAXED(ring->next, next);

    FENCE_RELEASE();
    stored->totals[!stored->current] = totals;
    FENCE_COMPILER();
    stored->current = !stored->current;
    if (UNLIKELY(stored->is_left_out))
        count_left_out(isolate, batch.events);

    if (checkpoint > ring->late_checkpoint) {
        ring->late_checkpoint = checkpoint;
        ring->late_events = 0;
    }
    if (checkpoint == ring->late_checkpoint)
        ring->late_events += (uint32_t)batch.events;
    return true;
}

void ring_copy(const Ring *ring, uint64_t from, size_t count, Slot *copy) {
    size_t at = (size_t)(from % ring->stored->capacity);
    size_t first = LESSER(count, (size_t)ring->stored->capacity - at);
    memcpy(copy, ring->stored->slots + at, first * sizeof(Slot));
    memcpy(copy + first, ring->stored->slots, (count - first) * sizeof(Slot));
}

void ring_clear(Ring *ring) {
    if (ring->stored)
        ring->stored->cleared = ring_totals(ring);
}
