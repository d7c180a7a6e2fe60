/* A ring of slots, which starts small and grows to its capacity as events reach it. Its isolate's
 * lock guards it. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_RING_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_RING_H

#include "runtime/trace/crash_layout.h"

typedef struct Ring {
    StoredRing *stored; /* these two are stored relaxed, for isolate_prefetch */
    Slot *next;
    uint64_t usable_until; /* appending past this position needs more room, or more disk */
    uint32_t capacity;
    /* Events that came from threads which the checkpoint `late_checkpoint` had already passed
     * (checkpoint.h). */
    uint32_t late_events;
    uint64_t late_checkpoint;
} Ring;

/* Whole events from one thread, in order. */
typedef struct Batch {
    const Slot *slots;
    size_t count, events;
} Batch;

void ring_reset(Ring *ring, size_t capacity);
void ring_free(Ring *ring);

/* The most memory that a ring takes. */
size_t ring_bytes(size_t capacity);

/* For a ring that had events before the crash file was started. */
void ring_move_to_crash_file(Ring *ring, uint32_t isolate);

/* `checkpoint` is the latest one that passed the batch's thread. False if there is no memory. */
bool ring_append(Ring *ring, uint32_t isolate, Batch batch, uint64_t checkpoint);

/* The positions of the oldest slot, and of the one after the newest. */
uint64_t ring_oldest(const Ring *ring);
uint64_t ring_end(const Ring *ring);

/* The events that had been appended, since the last clear, as of this checkpoint. */
uint64_t ring_events_at(const Ring *ring, uint64_t checkpoint);

static inline const Slot *ring_slot(const Ring *ring, uint64_t position) {
    return &ring->stored->slots[position % ring->stored->capacity];
}

void ring_copy(const Ring *ring, uint64_t from, size_t count, Slot *copy);
void ring_clear(Ring *ring);

#endif
