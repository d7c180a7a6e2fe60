/* The traces of isolates that have ended, up to a cap in bytes. The oldest go first. */
#ifndef TIMELINE_SERVICE_ENDED_H
#define TIMELINE_SERVICE_ENDED_H

#include "runtime/platform/waiting.h"

#include <timeline.h>

#include <stdatomic.h>

typedef struct EndedTrace {
    struct EndedTrace *newer;
    atomic_uint references; /* a reply may still be reading one that has been forgotten */
    uint32_t isolate;
    TimelineTrace *trace;
} EndedTrace;

typedef struct EndedUsage {
    size_t count, bytes, max_bytes;
    uint64_t forgotten; /* isolates whose traces did not fit, or made room for others */
} EndedUsage;

typedef struct EndedIsolates {
    OsMutex lock;
    EndedTrace *oldest, **end;
    EndedUsage usage;
} EndedIsolates;

void ended_init(EndedIsolates *ended, size_t max_bytes);
void ended_destroy(EndedIsolates *ended);

/* Keeps the isolate's trace, unless it recorded nothing. */
void ended_keep(EndedIsolates *ended, TimelineIsolate *isolate);

/* In these three, isolate 0 means all. */
void ended_clear(EndedIsolates *ended, uint32_t isolate);
bool ended_has(EndedIsolates *ended, uint32_t isolate);

/* An array to free, of traces to release; NULL if memory runs out. */
EndedTrace **ended_retain(EndedIsolates *ended, uint32_t isolate, size_t *count);
void ended_release(EndedTrace *trace);

EndedUsage ended_usage(EndedIsolates *ended);

#endif
