/* Coverage: for each isolate and stream, the intervals in which nothing is missing. */
#ifndef TIMELINE_RUNTIME_MODEL_COVERAGE_H
#define TIMELINE_RUNTIME_MODEL_COVERAGE_H

#include "runtime/trace/intervals.h"

typedef struct StreamCoverage {
    uint32_t isolate, stream;
    Intervals covered;     /* it was on, and nothing was lost */
    Intervals lost;        /* its events are missing */
    uint64_t threshold_ns; /* the greatest that it had */
    bool is_inferred;      /* from the events and counts of a file that does not state it */
    bool has_events, has_spans;
} StreamCoverage;

typedef struct IsolateCoverage {
    uint32_t id;
    Intervals lost; /* by any of its streams */

    /* When what it has open ends: the trace's moment, unless it ended or crashed before that. */
    uint64_t moment;
} IsolateCoverage;

typedef struct Coverage {
    ARRAY_OF(StreamCoverage) streams;   /* by isolate, then stream; each that has events is here */
    ARRAY_OF(IsolateCoverage) isolates; /* by id */
} Coverage;

/* These return NULL for what the trace does not know. */
const StreamCoverage *coverage_of_stream(const Coverage *coverage, uint32_t isolate,
                                         uint32_t stream);
const IsolateCoverage *coverage_of_isolate(const Coverage *coverage, uint32_t isolate);

/* ---- For the model ---- */

/* What the events of one stream of one isolate say of it. */
typedef struct StreamEvents {
    uint32_t isolate, stream;
    uint64_t count;
    uint64_t first, last;  /* the earliest start and the latest end, which may be NO_END */
    uint64_t oldest_stamp; /* of the first finished one in the trace; NO_END if none is */
    bool has_spans;
} StreamEvents;

/* It reorders `streams`. False if out of memory; free the coverage either way. */
bool coverage_find(Coverage *coverage, const TimelineTrace *trace, uint64_t moment,
                   StreamEvents *streams, size_t count);
void coverage_free(Coverage *coverage);

#endif
