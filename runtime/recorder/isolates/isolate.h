/* Isolates, and the registry of them. Events name an isolate by id, never by pointer. */
#ifndef TIMELINE_RUNTIME_RECORDER_ISOLATES_ISOLATE_H
#define TIMELINE_RUNTIME_RECORDER_ISOLATES_ISOLATE_H

#include "runtime/base/atomic.h"
#include "runtime/recorder/isolates/history.h"
#include "runtime/recorder/isolates/ring.h"
#include "runtime/recorder/metrics/hooks.h"
#include "runtime/recorder/storage/slab.h"

enum {
    MAX_ISOLATES = 100000,
    ISOLATE_RINGS = 13 /* the shared one, then those of streams */
};

/* Where an id selects isolates. */
#define ANY_ISOLATE UINT32_MAX

#define STILL_RUNNING UINT64_MAX

typedef struct IsolateRecord {
    StoredIsolate stored;
    IsolateMetrics metrics; /* here, as the isolate itself would grow by a cache line */
    SlabLinks links;
} IsolateRecord;

struct TimelineIsolate {
    TimelineStream streams[TIMELINE_MAX_STREAMS];

    /* One cache line holds all that a hand-over needs. */
    Lock lock; /* guards the rings, and changes of `id` */
    uint32_t id;
    uint32_t ring_count;
    Word closed_at; /* an event with a later stamp came after shutdown, and is left out */
    Ring rings[ISOLATE_RINGS];

    uint32_t suspended; /* its open spans that have been suspended; see operations/open.h */
    uint32_t held;      /* the room that its begins take; see operations/begins.h */

    IsolateRecord *record;
    History history;
    uint64_t created;
    Word unqueued_drops; /* drops that queues have not yet been told of */
    struct LiveProfile *profile;
    struct ObjectTable *objects;

    uint32_t references; /* the last one shuts it down */
    uint32_t borrows;    /* the last one frees it; the references together hold one */

    /* Under registry_mutex. */
    TimelineIsolate *older, *newer;
    bool listed;  /* until its observers have heard that it ended */
    bool running; /* its streams can be switched on */
    bool ever_enabled;
    bool wants_new_streams; /* it was given "all" */

    bool
        has_orphaned_blocks; /* sampled ones, of a pool that is gone; see sampling/heap_samples.c */
    bool queues_know_open;   /* what it had open at its shutdown; see queues/open_events.c */

    /* For embedder_api/isolates.c. */
    bool shut_down, directory_is_default; /* then it is a pattern, which may hold %p */
    Mutex shutdown_mutex;
    const ThreadState *shutting_down; /* the thread that holds that mutex; relaxed */
    char *directory, *file;

    SlabLinks links;
} __attribute__((aligned(64)));

/* Guards the list of running isolates, the declared streams and all switches. */
extern Mutex registry_mutex;

/* Under registry_mutex. Follow `newer` for the rest. */
TimelineIsolate *isolates_oldest(void);

/* Neither NULL nor TIMELINE_ALL_ISOLATES. */
static inline bool isolate_is_one(const TimelineIsolate *isolate) {
    return (uintptr_t)isolate > (uintptr_t)TIMELINE_ALL_ISOLATES;
}

/* The id that selects one isolate or all. For NULL it is 0, and the last error says why. */
uint32_t isolate_selector(const TimelineIsolate *isolate);

static inline bool selector_matches(uint32_t selector, uint32_t id) {
    return selector == id || (selector == ANY_ISOLATE && id != 0);
}

/* Adds a running isolate with its streams off, under registry_mutex. NULL on failure. */
TimelineIsolate *isolate_add(const char *name, size_t capacity);

/* Takes it off the list, under registry_mutex. It can still be found by id until it is freed. */
void isolate_unlist(TimelineIsolate *isolate);

/* With no lock, the result may be freed and reused at any moment: read only its atomic words. */
TimelineIsolate *isolate_find(uint32_t id);

/* Finds it and takes its lock, which keeps it from being freed. */
TimelineIsolate *isolate_find_and_lock(uint32_t id);

/* Starts to fetch what a hand-over will need: the isolate, or, once that is here, its ring. */
void isolate_prefetch(uint32_t id, bool ring);

/* 0 for an isolate that is gone, so that none of its events count. */
uint64_t isolate_closed_at(uint32_t id);

/* Its id and name, with no counts. */
TimelineIsolateInfo isolate_info(const TimelineIsolate *isolate);

/* Safe anywhere: it takes no lock. */
void isolate_count_drop(uint32_t id, uint32_t stream);
void isolate_count_drops(uint32_t id, uint32_t stream, uint64_t events);

/* Whether any were counted since the last call. */
bool isolates_have_new_drops(void);

typedef ARRAY_OF(TimelineIsolate *) BorrowedIsolates;

/* Borrows one isolate, or all running ones, oldest first. Give them back even on failure. */
TimelineStatus isolates_borrow(TimelineIsolate *which, BorrowedIsolates *borrowed);
void isolates_give_back(BorrowedIsolates *borrowed);

/* Also walks those that are stopped, and free ones, whose id is 0. Start from NULL. */
TimelineIsolate *isolates_next_ever_made(TimelineIsolate *isolate);

#endif
