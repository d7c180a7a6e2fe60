/* The record of an open span.
 *
 * Its generation is odd while it is open or suspended, and a TimelineEvent is valid while the two
 * match. Snapshots read records as they are reused: the generation says afterwards
 * whether what they read belongs together. A free record has no cells and no
 * features, so that beginning a span has little to store. */
#ifndef TIMELINE_RUNTIME_RECORDER_WRITER_SPAN_H
#define TIMELINE_RUNTIME_RECORDER_WRITER_SPAN_H

#include "runtime/base/atomic.h"
#include "runtime/recorder/storage/slab.h"
#include "runtime/trace/cells.h"

/* In Span.features, beside its stream's. */
enum {
    SPAN_SPILLED = 0x10,
    SPAN_RESUMED = 0x20, /* an earlier piece has been counted */
    SPAN_SHOWN = 0x40    /* and one was kept, so no threshold leaves out the rest */
};

enum {
    /* What closing a span may add: a slot for its lane, one for its pieces, and a flow in and out.
     * One that is abandoned has no flow out, and says so in its place. */
    SPAN_LINK_WORDS = 2 * SLOT_WORDS + 2 * CELL_WORDS,
    SPAN_MAX_WORDS = SLOT_MAX_CELL_WORDS - SPAN_LINK_WORDS
};

/* Holds the cells of a span that has more than fit in its record. */
typedef struct Spill {
    StoredSpill stored;
    struct Spill *next_spare;
    SlabLinks links;
} Spill;

typedef struct TimelineSpan {
    StoredSpan stored;
    union {
        struct {
            uint8_t features;
            /* It has been open at a reading (metering.h). Only the thread on whose stack it is
             * touches this, and with no lock. */
            bool is_metered;
        };
        uint16_t extras; /* both, for one test */
    };
    uint16_t staged_from; /* where its thread's block stood when it began; for a threshold */
    /* Taken to change the span from another thread, and by its own to close it unasked. */
    Lock lock;
    /* The low half of the latest generation in which it left its thread's stack while it was open.
     * Relaxed: the owner or the generation, which is stored next, orders it for span_has_left. */
    uint32_t left_generation;
    Spill *spill;
    union {
        Word threshold;
        Word key; /* of a begin: its async id, its set of frames, or its block's address */
    };
    Word watched_generation; /* the latest in which it had one */
    Word inside_stamp; /* of its latest content that has left the block; relaxed, for a threshold */
    uint32_t staged_block; /* which filling of the block `staged_from` is about */
    TimelineLabel counted_label;

    Word flow_in; /* from its latest piece that was kept, or 0 */

    struct LiveProfile *profile; /* these four, and `counted_label`, with FEATURE_PROFILE */
    union {
        uint32_t node;
        uint32_t sampler; /* of a sampled block: see begins.h */
    };
    bool is_in_profile; /* a piece is running, which a reader of the profile adds in */
    Word child_ns;

    struct TimelineSpan *inner; /* the next span of a sleeping coroutine, or begin of a bucket */
    Word ticket;                /* of the suspension that it is the outermost span of, or 0 */
    SlabLinks links;
} __attribute__((aligned(64))) Span;

extern Slab span_slab;

static inline bool generation_is_open(uint64_t generation) {
    return (generation & 1) != 0;
}

/* Acquire: pairs with span_open and span_retire. */
static inline uint64_t span_generation(const Span *span) {
    return LOAD_ACQUIRE(span->stored.generation);
}

static inline bool span_is_open(const Span *span) {
    return generation_is_open(span_generation(span));
}

static inline bool event_is_valid(TimelineEvent event) {
    return event.span_ && span_generation(event.span_) == event.generation_;
}

static inline TimelineEvent span_event(Span *span) {
    return (TimelineEvent){span, span ? span_generation(span) : 0};
}

/* Isolate and thread; the thread is 0 while suspended. Acquire: pairs with span_set_owner. */
static inline Slot span_slot(const Span *span) {
    const Slot *slot = &span->stored.slot;
    uint64_t owner = LOAD_ACQUIRE(slot->owner);
    return (Slot){LOAD_RELAXED(slot->head), owner, LOAD_RELAXED(slot->start),
                  LOAD_RELAXED(slot->value)};
}

/* Relaxed: they change while the span has no thread, so its owner orders them. */
static inline SpanPieces span_pieces(const Span *span) {
    const SpanPieces *pieces = &span->stored.pieces;
    return (SpanPieces){LOAD_RELAXED(pieces->first_start), LOAD_RELAXED(pieces->earlier_ns),
                        LOAD_RELAXED(pieces->latest_thread)};
}

static inline void span_note_leaving(Span *span) {
    STORE_RELAXED(span->left_generation, (uint32_t)span->stored.generation);
}

/* Whether a span that was seen on its thread's stack has since been suspended, or ended by another
 * thread. */
static inline bool span_has_left(TimelineEvent seen) {
    uint32_t since = LOAD_RELAXED(seen.span_->left_generation) - (uint32_t)seen.generation_;
    return since <= span_generation(seen.span_) - seen.generation_;
}

static inline uint32_t span_isolate(const Span *span) {
    return (uint32_t)LOAD_RELAXED(span->stored.slot.owner);
}

/* The start of its first piece. Only for a thread that may change the span. */
static inline uint64_t span_first_start(const Span *span) {
    return span->features & SPAN_RESUMED ? span->stored.pieces.first_start
                                         : span->stored.slot.start;
}

static inline void span_set_owner(Span *span, uint64_t owner) {
    STORE_RELEASE(span->stored.slot.owner, owner); /* pairs with span_slot */
}

ALWAYS_INLINE TimelineEvent span_open(Span *span, uint64_t head, uint64_t owner, uint64_t start) {
    uint64_t generation = LOAD_RELAXED(span->stored.generation) + 1;
    STORE_RELAXED(span->stored.slot.head, head);
    STORE_RELAXED(span->stored.slot.start, start);
    STORE_RELAXED(span->stored.slot.owner, owner);
    STORE_RELEASE(span->stored.generation, generation); /* pairs with span_generation */
    return (TimelineEvent){span, generation};
}

/* After this, the record's words may be written anew. */
ALWAYS_INLINE void span_retire(Span *span, uint64_t generation) {
    STORE_RELEASE(span->stored.generation, generation + 1); /* pairs with span_generation */
    FENCE_RELEASE();                                        /* pairs with the fence in span_read */
}

static inline Word *span_cells(Span *span) {
    return span->spill ? span->spill->stored.cells : span->stored.cells;
}

static inline void span_set_cell_words(Span *span, size_t words) {
    STORE_RELEASE(span->stored.cell_words, (uint32_t)words); /* pairs with span_read */
}

/* Moves its cells to a spill. False if out of memory. */
bool span_spill(Span *span, Spill **spares);

/* Adds a copied name, unless it is null, and arguments. `spares` is the thread's list of spills. */
void span_add_cells(Span *span, Spill **spares, TimelineValue name, const TimelineArg *args,
                    size_t count);

/* Makes a retired record fit for reuse. `spares` may be NULL. */
void span_clean(Span *span, Spill **spares);

/* Ends an open span with no event, from any thread. Its own may reuse the record at once. */
void span_dispose(Span *span);

void spills_free(Spill **spares);

/* Copies an open span, from any thread, as restore_finish_copy says. Returns its size in slots,
 * or 0 if it is not open. `event` has room for the largest. */
size_t span_read(const Span *span, Slot *event);

#endif
