/* The hottest stack of an operation. */
#ifndef TIMELINE_RUNTIME_QUERY_HOTTEST_H
#define TIMELINE_RUNTIME_QUERY_HOTTEST_H

#include "runtime/model/samples.h"

/* A time in which one thread ran one isolate. */
typedef struct Stretch {
    uint32_t isolate, thread;
    Interval time;
} Stretch;

typedef struct HotPath {
    uint32_t path; /* 0 if there are no samples */
    uint64_t samples, all_samples;
} HotPath;

/* Finds the heaviest series of functions in these stretches, and the heaviest path through those.
 * Where none has half the samples, native frames below a script's are left out. If memory runs out
 * it finds none. */
HotPath sample_table_hottest(const SampleTable *table, const Stretch *stretches, size_t count);

#endif
