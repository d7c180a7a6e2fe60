/* Samples a pool's allocations by bytes, and holds the sampled blocks until they are freed.
 *
 * Points fall on the bytes that are allocated as in a Poisson process, and a block that is hit is
 * sampled. It stands for its bytes after the first point, and for the mean interval between points.
 * That has the block's size as its expected value, whatever the interval. So the interval may
 * follow anything that is known before it is drawn, and each cap is kept by lengthening it. */
#ifndef TIMELINE_RUNTIME_RECORDER_SAMPLING_HEAP_SAMPLES_H
#define TIMELINE_RUNTIME_RECORDER_SAMPLING_HEAP_SAMPLES_H

#include <timeline/memory.h>
#include <timeline/samples.h>

enum {
    /* A pool starts with the shortest interval, so that a small program gets enough samples. */
    HEAP_FIRST_INTERVAL = 4 << 10,
    HEAP_SETTLED_INTERVAL = 256 << 10,
    HEAP_SAMPLES_PER_DOUBLING = 256,

    /* It doubles further as the process's live samples pass the first number, by each second. */
    HEAP_LIVE_UNTHINNED = 4096,
    HEAP_LIVE_PER_DOUBLING = 1024,

    /* And likewise as a thread's samples wait for their stack, in one long call of a C function. */
    HEAP_WAITING_UNTHINNED = 32,
    HEAP_WAITING_PER_DOUBLING = 8,
    HEAP_MAX_WAITING = 160
};

/* Part of a pool. */
typedef struct HeapSampler {
    TimelineSampler taken; /* unless the VM takes it, each thread has its own countdown */
    TimelineIsolate *isolate;
    TimelineLabel label;
    uint32_t number;
    uint32_t samples, live; /* relaxed: they are counts */
} HeapSampler;

typedef struct SampledBlock {
    uint32_t isolate;
    TimelineLabel pool;
    uint64_t address, time, bytes;
} SampledBlock;

/* Part of a writer. */
typedef struct ThreadHeapSamples {
    TimelineSampler countdown;
    uint64_t random; /* 0 until it is seeded */
    uint32_t waiting_count;
    SampledBlock waiting[HEAP_MAX_WAITING]; /* for the script's stack */
} ThreadHeapSamples;

/* What a sampler holds when it stops stays live, so that a trace written at shutdown names the
 * leaks. It is freed when the isolate starts another. A zeroed sampler may be stopped. */
void heap_sampler_start(HeapSampler *sampler, TimelineIsolate *isolate, TimelineLabel pool);
void heap_sampler_stop(HeapSampler *sampler);

/* Counts an allocation on this thread's countdown, and samples it if it is due.
 * It does nothing while the stream is off. */
void heap_sampler_allocate(HeapSampler *sampler, const void *address, size_t size);

/* A free is recorded even while the stream is off, or the block would seem to have leaked. */
void heap_sampler_free(HeapSampler *sampler, const void *address);

/* Gives an isolate's stack to this thread's blocks that wait for it. 0 stands for the isolate of
 * the latest. */
void heap_samples_give_stack(uint32_t isolate, const TimelineScriptFrame *frames, size_t count);

#endif
