/* Totals by name for any range, at a cost that does not grow with the number of events in it. They
 * are query_run's own rows, kept for each stretch of buckets and added up. */
#ifndef TIMELINE_RUNTIME_QUERY_TOTALS_H
#define TIMELINE_RUNTIME_QUERY_TOTALS_H

#include "runtime/model/index/buckets.h"
#include "runtime/query/rows.h"

/* The figures of a Row that add up over adjoining ranges. */
typedef struct Total {
    uint64_t total_ns, self_ns, open_ns, count, max_ns, max_start;
    uint32_t site; /* among the index's */
    RowKind kind;
} Total;

typedef ARRAY_OF(Total) Totals;

enum {
    TOTALS_LEVELS = 12
};

/* Zeroed but for `models`, it keeps nothing, and walks each range whole. One thread at a time may
 * use it. */
typedef struct TotalsIndex {
    const Models *models;
    Sites sites;
    BucketEdges edges;

    /* Level 0 has the totals between each edge and the next. Each level above adds up eight. */
    ARRAY_OF(Totals) levels[TOTALS_LEVELS];
    ARRAY_OF(uint32_t) places; /* by site and kind: a guess at an index in the sum under way */
} TotalsIndex;

/* Keeps totals for these buckets, or for several together where they have many names. False if out
 * of memory, and it then keeps none. */
bool totals_index_build(TotalsIndex *index, const BucketEdges *edges);
void totals_index_free(TotalsIndex *index);

/* Fills an empty array with the rows that a table would list for the range, by kind and then most
 * self time first. False if out of memory. */
bool totals_find(TotalsIndex *index, TimeRange range, Totals *totals);

#endif
