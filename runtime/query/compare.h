/* What changed between the answers for two runs, and whether they can show it. */
#ifndef TIMELINE_RUNTIME_QUERY_COMPARE_H
#define TIMELINE_RUNTIME_QUERY_COMPARE_H

#include "runtime/query/query.h"

/* Why a stream's figures are not comparable as they stand. */
typedef enum Caveat {
    CAVEAT_NONE,
    CAVEAT_UNEQUAL_COVERAGE, /* events were lost, so sums are scaled to the shorter coverage */
    CAVEAT_UNEQUAL_THRESHOLDS,
    CAVEAT_ONE_SIDED /* one run does not cover it at all */
} Caveat;

/* What brings one stream's sums in two traces to the same length of time. */
typedef struct Scaling {
    uint64_t old_ns, new_ns; /* the times that the sums rest on; both 0 if they are left alone */
    double old, new;
} Scaling;

/* The terms on which one stream is compared. */
typedef struct StreamTerms {
    StreamBasis old, new;
    Caveat caveat;
    Scaling scaling, self_scaling; /* of the comparison's measure, and of self time */
} StreamTerms;

typedef enum Verdict {
    VERDICT_WITHIN,
    VERDICT_NOISE, /* over the limit, but by too little time to tell */
    VERDICT_OVER
} Verdict;

typedef struct Change {
    const Row *old, *new; /* one may be a zeroed row */
    const Row *named;     /* one that is not */
    uint64_t before, after, size;
    Caveat caveat;
    Verdict verdict;
} Change;

/* A figure of the old run, for a node of a tree that holds both. */
typedef struct OldTimes {
    uint64_t own_ns, weight_ns;
} OldTimes;

typedef struct Comparison {
    /* Set these, and zero the rest. */
    Answer *old, *new;
    Measure measure;
    bool has_limit, has_noise;
    uint64_t limit_millionths; /* of growth */
    uint64_t noise_ns;         /* a smaller growth passes; without `has_noise`, a default is set */

    ARRAY_OF(StreamTerms) streams; /* as in the new answer's basis */
    uint32_t *partners;            /* as from sites_match */

    /* From compare_rows. */
    ARRAY_OF(Change) changes; /* the largest first */
    size_t unchanged, shared, verdicts[VERDICT_OVER + 1];
    uint64_t old_span_ns, new_span_ns; /* the self times of all spans */
    const Row *hung; /* it is open in the new run, as the old one gave no reason to expect */

    ARRAY_OF(OldTimes) old_times; /* from compare_trees, by node */
} Comparison;

/* Call one of these. They return false if out of memory; either way, free the comparison. */
bool compare_rows(Comparison *comparison);

/* Adds the old tree's paths and own times to the new one's. Other figures stay the new run's. */
bool compare_trees(Comparison *comparison);

void comparison_free(Comparison *comparison);

#endif
