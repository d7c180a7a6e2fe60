/* The longest operations of a trace, and where the time of each went. docs/cli.md gives the rules.
 */
#ifndef TIMELINE_RUNTIME_QUERY_SLOWEST_SLOWEST_H
#define TIMELINE_RUNTIME_QUERY_SLOWEST_SLOWEST_H

#include "runtime/query/hottest.h"
#include "runtime/query/summaries.h"

/* Each nanosecond goes to the first that applies. */
typedef enum TimePart {
    PART_SUSPENDED,
    PART_COLLECTOR,
    PART_RUNNING,
    PART_PREEMPTED,
    PART_BLOCKED,
    PART_UNKNOWN,
    TIME_PARTS
} TimePart;

/* What the stream GC of an operation's isolate tells of its time. */
typedef enum Collections {
    COLLECTIONS_UNSEEN,  /* it was off, or has no event to show that it is used */
    COLLECTIONS_UNTIMED, /* it has events, but no span */
    COLLECTIONS_TIMED
} Collections;

typedef struct SlowOperation {
    Highlight operation;
    uint64_t identity; /* as from operation_identity */
    bool is_abandoned;

    uint64_t parts_ns[TIME_PARTS]; /* they add up to its elapsed time */
    Collections collections;
    uint64_t minor_faults, major_faults;
    bool is_measured, has_faults; /* in some piece, by the stream Threads */

    /* CPU time that is among the unknown, since the collector's events of that time are lost. */
    uint64_t unclaimed_cpu_ns;
    Highlight longest_inside; /* a piece directly inside it; its event is NULL if there is none */
    ARRAY_OF(Stretch) stretches; /* its pieces, for sample_table_hottest */
} SlowOperation;

/* No time in the collector means something only if collections were timed. */
static inline bool slow_part_is_known(const SlowOperation *slow, TimePart part) {
    return part != PART_COLLECTOR || slow->parts_ns[part] != 0 ||
           slow->collections == COLLECTIONS_TIMED;
}

/* Whether a part worth showing is called running, though the collector may have had some of it. */
static inline bool slow_running_has_collections(const SlowOperation *slow) {
    return slow->collections == COLLECTIONS_UNTIMED &&
           slow->parts_ns[PART_RUNNING] > slow->operation.duration_ns / 100;
}

/* The longest first. */
typedef struct SlowList {
    ARRAY_OF(SlowOperation) longest;
    uint64_t count; /* with those past the limit */
} SlowList;

typedef struct Slowest {
    SlowList finished;
    SlowList unfinished; /* open or abandoned */
    SlowList left_out;   /* for spanning nearly the whole trace; their parts are not worked out */
} Slowest;

/* Fills a zeroed answer with up to `limit` operations in each list. False if out of memory. Either
 * way, free it. The model must outlive it. */
bool slowest_find(Slowest *slowest, const Model *model, const Filter *filter, TimeRange range,
                  uint64_t limit);

/* The same for one whole operation, which becomes the only one of `finished`. */
bool slowest_explain(Slowest *slowest, const Model *model, const Operation *operation);

void slowest_free(Slowest *slowest);

#endif
