/* Buckets divide time into stretches of about equally many events. What is worked out once for each
 * bucket then answers for any range, with a walk of only the two ends that no bucket fills. */
#ifndef TIMELINE_RUNTIME_MODEL_INDEX_BUCKETS_H
#define TIMELINE_RUNTIME_MODEL_INDEX_BUCKETS_H

#include "runtime/model/model.h"

enum {
    BUCKET_EVENTS = 1 << 14
};

/* Models of one process or file that are read as one. They have no isolate in common. */
typedef ARRAY_OF(const Model *) Models;

/* Rising times. Bucket N lies between edges N and N + 1, so a small trace has no bucket. */
typedef ARRAY_OF(uint64_t) BucketEdges;

/* Gives each bucket about `events` events, or more where a walk must read many just to find what
 * is under way. False if out of memory. */
bool bucket_edges_choose(BucketEdges *edges, const Models *models, size_t events);

/* The buckets from `first` up to `end`. */
typedef struct BucketRange {
    size_t first, end;
} BucketRange;

/* Those that lie wholly within the times, whose two ends are included. There may be none. */
BucketRange buckets_within(const BucketEdges *edges, Interval times);

#endif
