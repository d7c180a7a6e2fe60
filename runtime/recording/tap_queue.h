/* The side of a tap (tap.h) that recording threads fill. The queue has two halves: threads append
 * to one while the reader has the other. */
#ifndef TIMELINE_RUNTIME_TAP_QUEUE_H
#define TIMELINE_RUNTIME_TAP_QUEUE_H

#include "runtime/recording/isolate.h"
#include "runtime/recording/tap.h"
#include "runtime/recording/writer.h"

enum {
    TAP_ISOLATES = 1 << 14, /* in one half; more count as a full queue */
    TAP_INDEX_SIZE = 2 * TAP_ISOLATES
};

/* Mapped, so only what is used takes memory. */
typedef struct TapHalf {
    size_t used, isolate_count;
    ThreadRange threads;
    uint16_t index[TAP_INDEX_SIZE]; /* by isolate id: a place in `isolates`, plus one */
    TimelineIsolateInfo isolates[TAP_ISOLATES];
    Slot slots[] __attribute__((aligned(64)));
} TapHalf;

struct Tap {
    size_t capacity; /* of each half, in slots */
    TapHalf *taken;
    TapPolicy policy;
    uint32_t selector; /* the isolates that it was opened for; 0 after the final take */
    Bell for_reader, for_writers;
    bool in_use; /* under registry_mutex */
    bool inherited;
    bool must_retake; /* the last take failed after the halves were swapped */

    /* The lock guards the rest, and `taken->threads`. */
    bool worth_taking, woken, awaited;
    Lock lock;
    uint32_t isolate; /* or ANY_ISOLATE; 0 while it is detached */
    TapHalf *filling;
};

/* They are never freed, so a thread may lock one that was closed a moment ago. */
extern Tap all_taps[MAX_TAPS];

static inline uint64_t tap_bit(const Tap *tap) {
    return (uint64_t)1 << (tap - all_taps);
}

/* Changes which isolates a tap gets, under registry_mutex; 0 stops it. */
void tap_attach(Tap *tap, uint32_t isolate);

/* Gives every tap the writer's published events, waiting for those that ask it. Returns how many
 * slots those are, with the writer's lock held. */
size_t taps_feed_and_lock(Writer *writer);

/* The same for every thread, and with the recorder's own drops. */
void taps_flush(void);

/* Gives one tap what it has room for, from every thread. */
void tap_feed_staged(Tap *tap);

void taps_note_drops(void);

/* The threads whose names taps may still need. */
ThreadRange taps_thread_range(void);

void taps_after_fork(void);

#endif
