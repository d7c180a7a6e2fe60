/* A thread's writer: its clock, its stack of open spans, and its block of finished events.
 *
 * The block is staging. The thread fills it with plain stores and publishes each event with one
 * release store; hand-over (handover.h) empties it into rings. Other threads read what is
 * published under the writer's lock, which the thread itself needs only to hand over. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_WRITER_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_WRITER_H

#include "runtime/recorder/sampling/heap_samples.h"
#include "runtime/recorder/writer/awake.h"
#include "runtime/recorder/writer/clock.h"
#include "runtime/recorder/writer/span.h"
#include "runtime/recorder/writer/thread_names.h"
#include "runtime/trace/meter.h"

enum {
    MAX_QUEUES = 64,
    WRITER_OUTER_TURNS = 16,
    WRITER_INLINE_STACK = 64,
    WRITER_SPARE_RECORDS = 32
};

typedef struct Block {
    StoredBlock stored;
    SlabLinks links;
} __attribute__((aligned(64))) Block;

struct Writer {
    Clock clock;
    StoredBlock *block;
    Word thread; /* as in Slot.owner */

    /* The isolate of the latest event, and where in the block it last changed: at 0, the block has
     * no other. The place is relaxed, and ordered by block_publish or by the lock. */
    uint32_t latest_isolate, isolate_changed_at;

    /* Open spans, outermost first, up to `depth`; then free records, up to `stocked`. */
    Span **stack;
    size_t depth, stocked, stack_room;

    uint64_t next_id;
    Spill *spare_spills;
    uint32_t moved_ends_seen;
    uint32_t number; /* passes to the next thread that gets this writer, with its profile nodes */
    struct RecentSpans *recent_spans; /* likewise; NULL until a profile has counted one */
    NamedThread *name;

    size_t lowest_watched; /* no span below this place on the stack has a threshold */
    uint32_t hand_overs;

    /* The latest turns that a resume has interrupted, innermost last. */
    uint32_t outer_turn_count;
    Turn outer_turns[WRITER_OUTER_TURNS];

    /* Free Spans, for the begins that it holds (begins.h). Their type is that of a slab's items. */
    size_t spare_record_count;
    void *spare_records[WRITER_SPARE_RECORDS];
    uint32_t keeps_room_of; /* the isolate that still counts one of them as held, or 0 */
    uint32_t ends_while_keeping;
    TimelineLabel frame_label; /* of its latest frame mark, so that the set is not hashed again */
    uint64_t frame_set;

    /* Guards the following, the emptying of the block, and moving the stack. */
    Lock lock;
    bool active;
    uint64_t handed_stamp;       /* of the latest event that was handed over */
    uint32_t handed_isolate;     /* and its isolate */
    uint64_t checkpoint;         /* the latest checkpoint that passed it */
    uint64_t finished_queues;    /* these get nothing more from it */
    uint16_t queued[MAX_QUEUES]; /* how much of the block each queue has had */

    Span *inline_stack[WRITER_INLINE_STACK];
    Awake awake;
    SlabLinks links;
    ThreadHeapSamples heap_samples;
    Slot scratch[BLOCK_SLOTS]; /* touched only by a thread that alternates between isolates */
    Meter meter;
} __attribute__((aligned(64)));

/* Makes this thread's writer busy; NULL if it has none that is ready. */
ALWAYS_INLINE Writer *writer_try_enter(void) {
    Writer *writer = this_thread.ready;
    if (LIKELY(writer))
        this_thread.ready = NULL;
    FENCE_COMPILER();
    return writer;
}

/* The same, but gives the thread a writer if need be. NULL if it is busy, or out of memory. */
Writer *writer_enter(void);

/* For calls that have nothing to do on a thread that has never recorded. */
ALWAYS_INLINE Writer *writer_enter_if_any(void) {
    Writer *writer = writer_try_enter();
    return LIKELY(writer) || !this_thread.has_forked ? writer : writer_enter();
}

ALWAYS_INLINE void writer_leave(Writer *writer) {
    FENCE_COMPILER();
    this_thread.ready = writer;
}

static inline uint32_t writer_thread(const Writer *writer) {
    return (uint32_t)(writer->thread >> 32);
}

/* For its own thread: the slots in use. */
ALWAYS_INLINE size_t block_used(const StoredBlock *block) {
    return (uint32_t)block->published;
}

/* For other threads, under the writer's lock. Acquire: pairs with block_publish. */
static inline size_t block_published(const StoredBlock *block) {
    return (uint32_t)LOAD_ACQUIRE(block->published);
}

/* For its own thread: the first free slot. */
ALWAYS_INLINE Slot *block_next(StoredBlock *block) {
    return &block->slots[block_used(block)];
}

ALWAYS_INLINE bool block_has_room(const StoredBlock *block, size_t slots) {
    return block_used(block) <= BLOCK_SLOTS - slots;
}

/* Publishes the event in the first free slots of the writer's block. The caller has just read the
 * block's count, which the compiler would else have to read again. */
ALWAYS_INLINE void block_publish(Writer *writer, StoredBlock *block, uint64_t published,
                                 uint32_t isolate, size_t slots) {
    if (UNLIKELY(isolate != writer->latest_isolate)) {
        writer->latest_isolate = isolate;
        STORE_RELAXED(writer->isolate_changed_at, (uint32_t)published);
    }
    /* Release: pairs with block_published. */
    STORE_RELEASE(block->published, published + slots + ((uint64_t)1 << 32));
}

/* The same, by what the event says of itself. */
ALWAYS_INLINE void block_publish_next(Writer *writer) {
    const Slot *event = block_next(writer->block);
    block_publish(writer, writer->block, writer->block->published, slot_isolate(event),
                  slot_size(event));
}

/* Notes where the block stands as a span with a threshold, or a piece of one, begins. */
static inline void writer_watch_contents(Writer *writer, Span *span, size_t index) {
    writer->lowest_watched = LESSER(writer->lowest_watched, index);
    span->watched_generation = span_generation(span) | 1;
    span->staged_from = (uint16_t)block_used(writer->block);
    span->staged_block = writer->hand_overs;
}

/* timeline_new_id, for a thread that has entered its writer. */
uint64_t writer_new_id(Writer *writer);

/* Has this thread's writer and timer retired when it exits. False on failure. */
bool thread_watch_exit(void);

/* Walks the writers of all threads, and idle ones, with no lock. Start from NULL. */
Writer *writers_next(Writer *writer);

/* In a forked child: empties this thread's block, and retires the other threads' writers. */
void writers_after_fork(void);

#endif
