#include "runtime/query/reshape.h"

#include "runtime/base/sort.h"

/* Adds every figure but its own time. */
static void add_figures(TimelineProfile *tree, uint32_t node, const TreeNode *other) {
    const TimelineProfileNode *shown = &other->shown;
    tree_count(tree, node, shown->count, shown->total_ns, shown->self_ns, shown->max_ns);
    tree->nodes.items[node].open_count += other->open_count;
    tree->nodes.items[node].open_ns += LESSER(other->open_ns, shown->total_ns);
}

/* ---- The costliest ---- */

typedef struct RankedNode {
    uint64_t weight_ns;
    size_t index;
} RankedNode;

/* A parent weighs at least as much as its child and lies before it, so it comes first. */
static int compare_ranked(const void *left, const void *right) {
    const RankedNode *a = left;
    const RankedNode *b = right;
    return a->weight_ns != b->weight_ns ? COMPARE(b->weight_ns, a->weight_ns)
                                        : COMPARE(a->index, b->index);
}

bool tree_keep_costliest(TimelineProfile *tree, uint64_t limit) {
    size_t count = tree->nodes.count;
    if (count - 1 <= limit)
        return true;
    tree_weigh(tree);
    RankedNode *ranked = heap_allocate_zeroed(count, sizeof *ranked);
    uint32_t *copies = heap_allocate_zeroed(count, sizeof *copies);
    TreeNode *nodes = ranked && copies ? tree_take_nodes(tree) : NULL;
    bool ok = nodes != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ranked[i] = (RankedNode){nodes[i].weight_ns, i};
    sort_items(ranked, ok ? count : 0, sizeof *ranked, compare_ranked);
    for (size_t i = 1; ok && i <= limit; i++) {
        const TreeNode *node = &nodes[ranked[i].index];
        uint32_t copy = copies[ranked[i].index] =
            tree_child(tree, copies[node->parent], node->site);
        if (!(ok = copy != NO_NUMBER))
            break;
        add_figures(tree, copy, node);
        tree->nodes.items[copy].own_ns = node->weight_ns;
        if (node->parent != TREE_ROOT)
            tree->nodes.items[copies[node->parent]].own_ns -= node->weight_ns;
    }
    heap_free(nodes);
    heap_free(copies);
    heap_free(ranked);
    return ok;
}

/* ---- Inverting ---- */

/* One node on its way through its callers. */
typedef struct Climber {
    uint32_t start, caller; /* among the old nodes */
    uint32_t node;          /* among the new */
} Climber;

typedef ARRAY_OF(Climber) Climbers;

/* Gives each node that will be a root the time that is its own, and lists it. */
static bool start_climbers(const TimelineProfile *tree, const Filter *filter, TreeNode *nodes,
                           size_t count, Climbers *climbers) {
    uint32_t *owners = heap_allocate_zeroed(count, sizeof *owners);
    bool ok = owners != NULL;
    for (uint32_t i = 1; ok && i < count; i++) {
        TreeNode *node = &nodes[i];
        bool is_root = filter_takes_name(filter, tree->sites.all.items[node->site].name.bytes);
        owners[i] = is_root ? i : owners[node->parent];
        if (is_root) {
            node->shown.total_ns = node->weight_ns = 0;
            ok = ARRAY_PUSH(*climbers, (Climber){i, i, TREE_ROOT});
        }
        TreeNode *owner = &nodes[owners[i]];
        owner->shown.total_ns += node->shown.self_ns;
        owner->weight_ns += node->own_ns;
    }
    heap_free(owners);
    return ok;
}

/* Adds one level to the tree. A node's own time is that of the climbers that go no further. */
static bool climb(TimelineProfile *tree, const TreeNode *nodes, Climbers *climbers) {
    for (size_t i = 0; i < climbers->count; i++) {
        Climber *climber = &climbers->items[i];
        const TreeNode *start = &nodes[climber->start];
        uint32_t below = climber->node;
        climber->node = tree_child(tree, below, nodes[climber->caller].site);
        climber->caller = nodes[climber->caller].parent;
        if (climber->node == NO_NUMBER)
            return false;
        add_figures(tree, climber->node, start);
        tree->nodes.items[climber->node].own_ns += start->weight_ns;
        tree->nodes.items[below].own_ns -= below != TREE_ROOT ? start->weight_ns : 0;
    }
    if (tree->nodes.count <= MAX_INVERTED_NODES)
        return true;
    timeline_fail(TIMELINE_ERROR_LIMIT,
                  "the inverted tree has over %d nodes; choose a name or a depth",
                  MAX_INVERTED_NODES);
    return false;
}

bool tree_invert(TimelineProfile *tree, const Filter *filter, uint32_t depth) {
    size_t count = tree->nodes.count;
    TreeNode *nodes = tree_take_nodes(tree);
    Climbers climbers = {0};
    bool ok = nodes && start_climbers(tree, filter, nodes, count, &climbers);
    uint64_t whole_ns = 0;
    for (size_t i = 0; i < climbers.count; i++)
        whole_ns += nodes[climbers.items[i].start].weight_ns;
    depth = depth != 0 ? LESSER(depth, MAX_INVERTED_DEPTH) : MAX_INVERTED_DEPTH;
    for (; ok && depth != 0 && climbers.count != 0; depth--) {
        ok = climb(tree, nodes, &climbers);
        uint64_t least_ns =
            tree->nodes.count > WHOLE_INVERTED_NODES ? whole_ns / INVERTED_RESOLUTION + 1 : 0;
        size_t kept = 0;
        for (size_t i = 0; ok && i < climbers.count; i++) {
            Climber climber = climbers.items[i];
            if (climber.caller == TREE_ROOT)
                continue;
            if (tree->nodes.items[climber.node].own_ns >= least_ns)
                climbers.items[kept++] = climber;
            else
                tree->is_thinned = true;
        }
        climbers.count = kept;
    }
    heap_free(climbers.items);
    heap_free(nodes);
    return ok;
}
