/* Changes the shape of a query's tree, in place. Each call that returns false has set the last
 * error, and left a tree that can only be freed. */
#ifndef TIMELINE_RUNTIME_QUERY_RESHAPE_H
#define TIMELINE_RUNTIME_QUERY_RESHAPE_H

#include "runtime/query/filter.h"
#include "runtime/query/tree.h"

enum {
    MAX_INVERTED_DEPTH = 1000,
    WHOLE_INVERTED_NODES = 1 << 16,
    INVERTED_RESOLUTION = 20000,
    MAX_INVERTED_NODES = 1 << 22
};

/* Keeps the `limit` costliest nodes, which include the ones above them, with their figures. */
bool tree_keep_costliest(TimelineProfile *tree, uint64_t limit);

/* Adds an upright tree, or else what inverting it would give, to the nodes that
 * `into` has, and makes none. A stack that goes further adds to the own time of its last node. */
bool tree_add_within(TimelineProfile *into, TimelineProfile *upright, bool is_inverted);

/* Makes roots of the spans whose names the filter takes, with their callers below them, to `depth`
 * levels unless that is 0. A node has the figures of its root, as called by that path, and each
 * nanosecond belongs to the innermost span that is a root. A real program has millions of such
 * paths. So past WHOLE_INVERTED_NODES, a node with less than one part in INVERTED_RESOLUTION of the
 * time is given no callers, and the tree is marked as thinned. */
bool tree_invert(TimelineProfile *tree, const Filter *filter, uint32_t depth);

#endif
