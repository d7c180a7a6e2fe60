/* Finds what the regions of a crash file hold (runtime/trace/crash_layout.h). */
#ifndef TIMELINE_RUNTIME_FORMATS_NATIVE_CRASH_REGIONS_H
#define TIMELINE_RUNTIME_FORMATS_NATIVE_CRASH_REGIONS_H

#include "runtime/formats/native/reading.h"
#include "runtime/trace/crash_layout.h"
#include "runtime/trace/metrics.h"

typedef struct FoundRing {
    const StoredRing *stored;
    const Slot *slots;
    size_t present; /* how many of its slots may be read */
    /* As in StoredRing, for either version. */
    uint64_t serial, full_capacity, oldest;
    uint32_t queue_of;
} FoundRing;

typedef struct CrashRegions {
    Reading *reading;
    uint32_t version;
    size_t event_bytes;        /* the most that the events of all rings and blocks can take */
    ARRAY_OF(FoundRing) rings; /* each once */
    RecordIndex blocks, spans;
    RecordIndex spills; /* by id */

    /* Version 1 has none of these, or only their start. */
    const StoredFile *file;
    const StoredProcess *process;
    RecordIndex isolates;      /* by id */
    RecordIndex periods;       /* by isolate */
    RecordIndex isolate_rings; /* StoredRings, by isolate */

    /* A process that has started metrics has these. */
    const StoredMetrics *metrics;
    RecordIndex series;     /* by number */
    RecordIndex histograms; /* with their series as keys, in no order */
    RecordIndex counters;
} CrashRegions;

/* Also gives the trace its process, labels, threads and isolates. Failures go to the reading. */
void crash_regions_find(CrashRegions *found, Reading *reading);
void crash_regions_free(CrashRegions *found);

/* Copies an open record as restore_finish_copy does. False if it is of no isolate, or is torn. */
bool crash_regions_copy_span(CrashRegions *found, const StoredSpan *span, Slot *event);

#endif
