/* The VM's memory: allocations, and references to its objects. Include <timeline.h>. */
#ifndef TIMELINE_MEMORY_H
#define TIMELINE_MEMORY_H

#include "value.h"

/* ---- Pools ---- */

typedef struct TimelinePool TimelinePool;

#define TIMELINE_UNKNOWN_SIZE SIZE_MAX

/* A named pool of allocations, whose live bytes show as a counter. For frees that do not know
 * their size, it starts with room to remember `remembered` live allocations, in at most 64 bytes
 * each, and takes more as it needs it. With 0 it remembers none. Once it cannot tell the size of a
 * free, its bytes are an upper bound, and its events are named "NAME (inexact)". While the
 * isolate's stream "HeapSamples" is on, its allocations are sampled too. Destroy it before its
 * isolate. [blocks] */
TIMELINE_API TimelinePool *timeline_pool_create(TimelineStream *stream, const char *name,
                                                size_t remembered);
TIMELINE_API void timeline_pool_destroy(TimelinePool *pool);

/* These count bytes even while the stream is off, so that the counter is right whenever it comes
 * on. Report a free before the memory can be reused. A NULL pool or address does nothing.
 * [records] */
TIMELINE_API void timeline_pool_allocate(TimelinePool *pool, const void *address, size_t size);
TIMELINE_API void timeline_pool_free(TimelinePool *pool, const void *address, size_t size);

TIMELINE_API int64_t timeline_pool_live_bytes(const TimelinePool *pool); /* [pure] */

/* ---- Sampling with no call for each block ---- */

typedef struct TimelineSampler {
    uint64_t countdown_, interval_;
    uint8_t *marks_;
} TimelineSampler;

/* For an allocator that one thread uses at a time. From now on the pool's own calls only count
 * bytes, and the caller samples with the two below. Take it before the pool is used; it goes with
 * the pool. [pure] */
TIMELINE_API TimelineSampler *timeline_pool_take_sampler(TimelinePool *pool);

/* Call it for each block `old` that is freed, or NULL, and `size` that is allocated, or 0. It is
 * nearly always true. If not, it has changed nothing: report the two once they are done. [pure] */
TIMELINE_INLINE_API bool timeline_sampler_skips(TimelineSampler *sampler, const void *old,
                                                size_t size) {
    if (!sampler)
        return true;
    if ((old && sampler->marks_[(uintptr_t)old >> 4 & 0xffff] != 0) || size > sampler->countdown_)
        return false;
    sampler->countdown_ -= size;
    return true;
}

/* Returns whether the block is sampled. If so, ask for the script's stack in the VM's own way; and
 * if that cannot be had, call timeline_give_stack at once with none. [records] */
TIMELINE_API bool timeline_sampler_report(TimelineSampler *sampler, const void *old,
                                          const void *block, size_t size);

/* ---- Objects ---- */

/* Writes up to `room` bytes about a live object, and returns how many. It runs on the thread that
 * takes a snapshot, and another thread's timeline_visit_objects waits for it. So it must not wait
 * for a lock that the collector holds: try the lock, and describe the address alone if that fails.
 */
typedef size_t (*TimelineDescribeFn)(void *object, char *text, size_t room, void *context);

/* Returns where the object is now, or NULL if it is dead. */
typedef void *(*TimelineVisitFn)(void *object, void *context);

/* Lets the isolate's events refer to objects, once. It keeps the latest `capacity` references
 * (0 means 4,096), in 16 bytes each; older ones show as forgotten. [blocks] */
TIMELINE_API TimelineStatus timeline_track_objects(TimelineIsolate *isolate, size_t capacity,
                                                   TimelineDescribeFn describe, void *context);

/* An argument for an event of this stream; only the address if objects are not tracked. [pure] */
TIMELINE_API TimelineValue timeline_object(TimelineStream *stream, void *object);

/* For the collector: visits each reference. Call it when the new places are valid, and before the
 * old ones stop being so. It waits for at most one description. [blocks] */
TIMELINE_API void timeline_visit_objects(TimelineIsolate *isolate, TimelineVisitFn visit,
                                         void *context);

#endif
