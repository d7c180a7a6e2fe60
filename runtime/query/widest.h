/* The widest nodes of a flame graph, in bounded memory however many stacks the range has. */
#ifndef TIMELINE_RUNTIME_QUERY_WIDEST_H
#define TIMELINE_RUNTIME_QUERY_WIDEST_H

#include "runtime/query/query.h"

typedef struct WidestQuery {
    TimeRange range;
    Quantity of;
    bool is_inverted;
    size_t limit;       /* of the nodes in the answer */
    size_t most_stacks; /* in memory at once */

    /* Hears that the range has more stacks than that, and will now be read twice. It may be NULL.
     */
    void (*starts_again)(const struct WidestQuery *self);
} WidestQuery;

/* Each node has exactly the figures that it has in query_run's tree, and no stack that is left out
 * weighs more than the tree's `left_out_ns`. The tree is weighed. Returns NULL on failure. */
TimelineProfile *widest_find(const WidestQuery *query, const Model *const *models, size_t count);

#endif
