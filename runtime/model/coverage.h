/* Coverage: for each isolate and stream, the intervals in which nothing is missing. */
#ifndef TIMELINE_RUNTIME_MODEL_COVERAGE_H
#define TIMELINE_RUNTIME_MODEL_COVERAGE_H

#include "runtime/model/intervals.h"

typedef struct StreamCoverage {
    uint32_t isolate, stream;
    Intervals covered;     /* it was on, and nothing was lost */
    Intervals lost;        /* its events are missing; these reach back to 0 from a ring's oldest */
    uint64_t threshold_ns; /* the greatest that it had */
    bool is_inferred;      /* from the events and counts of a file that does not state it */
} StreamCoverage;

typedef struct IsolateCoverage {
    uint32_t id;
    Intervals lost; /* by any of its streams */
} IsolateCoverage;

typedef struct Coverage {
    ARRAY_OF(StreamCoverage) streams;   /* by isolate, then stream; each that has events is here */
    ARRAY_OF(IsolateCoverage) isolates; /* by id */
} Coverage;

/* These return NULL for what the trace does not know. */
const StreamCoverage *coverage_of_stream(const Coverage *coverage, uint32_t isolate,
                                         uint32_t stream);
const IsolateCoverage *coverage_of_isolate(const Coverage *coverage, uint32_t isolate);

#endif
