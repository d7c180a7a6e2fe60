/* The call tree. Nodes are in one array, each after its parent, so nothing here recurses. */
#ifndef TIMELINE_RUNTIME_QUERY_TREE_H
#define TIMELINE_RUNTIME_QUERY_TREE_H

#include "runtime/query/sites.h"

#include <timeline/profile.h>

typedef struct TreeNode {
    TimelineProfileNode shown; /* timeline_profile_root sets its text and links */
    uint32_t parent, site;
    uint64_t open_count, open_ns; /* of the spans that were still running at the trace's moment */

    /* What a flame graph draws. `own_ns` is the self time of its spans, and of those
     * inside them that have no node. tree_weigh adds the weights of its children to that. */
    uint64_t own_ns, weight_ns;
} TreeNode;

enum {
    TREE_ROOT = 0
};

/* A node's first few children are a list, which is short and mostly lies near it in memory. */
typedef struct TreeLinks {
    uint32_t site, first_child, next_sibling; /* TREE_ROOT ends a list */
} TreeLinks;

struct TimelineProfile {
    Sites sites;
    ARRAY_OF(TreeLinks) links; /* by node */
    Numbering paths;           /* numbers the further children, by parent and site */
    ARRAY_OF(uint32_t) further_children;
    ARRAY_OF(TreeNode) nodes;
    size_t most_nodes;  /* past so many, adding one fails; 0 for no limit */
    bool is_full;       /* adding one has failed so */
    bool has_own_times; /* without them, a node weighs its total, or its children if that is more */
    bool is_thinned;    /* by tree_invert or widest_find */
    uint64_t left_out_ns; /* no stack that was left out for being thin weighs more */
};

TimelineProfile *tree_create(void);

/* Leaves only the root, and the sites. */
void tree_clear(TimelineProfile *profile);

/* Likewise, and returns the old nodes for the caller to free. NULL if out of memory. */
TreeNode *tree_take_nodes(TimelineProfile *profile);

/* Finds or adds a node. Returns NO_NUMBER if out of memory, or if `site` is that. */
uint32_t tree_child(TimelineProfile *profile, uint32_t parent, uint32_t site);

/* Adds all of `other`, or each outermost subtree whose root is called `name`. False if out of
 * memory. */
bool tree_merge(TimelineProfile *into, const TimelineProfile *other, const char *name);

void tree_weigh(TimelineProfile *profile);

static inline void tree_count(TimelineProfile *profile, uint32_t node, uint64_t count,
                              uint64_t total_ns, uint64_t self_ns, uint64_t max_ns) {
    TimelineProfileNode *shown = &profile->nodes.items[node].shown;
    shown->count += count;
    shown->total_ns += total_ns;
    shown->self_ns += self_ns;
    if (max_ns > shown->max_ns)
        shown->max_ns = max_ns;
}

static inline const TreeNode *tree_node_of(const TimelineProfileNode *shown) {
    return (const TreeNode *)shown;
}

static inline const Site *tree_site_of(const TimelineProfile *profile,
                                       const TimelineProfileNode *node) {
    return &profile->sites.all.items[tree_node_of(node)->site];
}

/* The next node in depth-first order that is not below `node`; NULL after the last. */
const TimelineProfileNode *tree_skip(const TimelineProfileNode *node, size_t *depth);

static inline const TimelineProfileNode *tree_next(const TimelineProfileNode *node, size_t *depth) {
    if (!node->first_child)
        return tree_skip(node, depth);
    ++*depth;
    return node->first_child;
}

#endif
