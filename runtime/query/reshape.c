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
    if (ok)
        tree->left_out_ns = GREATER(tree->left_out_ns, ranked[limit + 1].weight_ns);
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
    bool ok = owners && ARRAY_RESERVE(*climbers, count);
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
    bool ok = nodes && ARRAY_RESERVE(tree->nodes, count) &&
              start_climbers(tree, filter, nodes, count, &climbers);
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
            if (tree->nodes.items[climber.node].own_ns >= least_ns) {
                climbers.items[kept++] = climber;
            } else {
                tree->is_thinned = true;
                tree->left_out_ns = least_ns - 1;
            }
        }
        climbers.count = kept;
    }
    heap_free(climbers.items);
    heap_free(nodes);
    return ok;
}

/* ---- Adding to chosen nodes ---- */

/* NO_NUMBER if the tree has no such node. */
static uint32_t find_child(const TimelineProfile *tree, uint32_t parent, uint32_t site) {
    const TreeLinks *links = tree->links.items;
    for (uint32_t child = links[parent].first_child; child != TREE_ROOT;
         child = links[child].next_sibling) {
        if (links[child].site == site)
            return child;
    }
    uint32_t path = numbering_find(&tree->paths, parent, site);
    return path != NO_NUMBER ? tree->further_children.items[path] : NO_NUMBER;
}

/* Moves a weight from a node's own time to its child's, and gives the child the other figures.
 * Returns the child, or NO_NUMBER if there is none. */
static uint32_t pass_to_child(TimelineProfile *tree, uint32_t parent, uint32_t site,
                              const TreeNode *added) {
    uint32_t child = find_child(tree, parent, site);
    if (child != NO_NUMBER) {
        add_figures(tree, child, added);
        tree->nodes.items[child].own_ns += added->weight_ns;
        tree->nodes.items[parent].own_ns -= added->weight_ns;
    }
    return child;
}

static bool add_upright(TimelineProfile *into, const TimelineProfile *upright,
                        const uint32_t *sites) {
    const TreeNode *nodes = upright->nodes.items;
    uint32_t *places = heap_allocate_zeroed(upright->nodes.count, sizeof *places);
    for (size_t i = 1; places && i < upright->nodes.count; i++) {
        uint32_t parent = places[nodes[i].parent];
        places[i] = parent != NO_NUMBER
                        ? pass_to_child(into, parent, sites[nodes[i].site], &nodes[i])
                        : NO_NUMBER;
    }
    heap_free(places);
    return places != NULL;
}

static bool add_inverted(TimelineProfile *into, TimelineProfile *upright, const uint32_t *sites) {
    TreeNode *nodes = upright->nodes.items;
    Climbers climbers = {0};
    bool ok = start_climbers(upright, &(Filter){0}, nodes, upright->nodes.count, &climbers);
    for (size_t i = 0; ok && i < climbers.count; i++) {
        for (Climber at = climbers.items[i]; at.caller != TREE_ROOT && at.node != NO_NUMBER;
             at.caller = nodes[at.caller].parent)
            at.node = pass_to_child(into, at.node, sites[nodes[at.caller].site], &nodes[at.start]);
    }
    heap_free(climbers.items);
    return ok;
}

bool tree_add_within(TimelineProfile *into, TimelineProfile *upright, bool is_inverted) {
    uint32_t *sites = heap_allocate_zeroed(upright->sites.all.count, sizeof *sites);
    bool ok = sites != NULL;
    for (size_t i = 0; ok && i < upright->sites.all.count; i++)
        ok = (sites[i] = sites_add(&into->sites, &upright->sites.all.items[i])) != NO_NUMBER;
    tree_weigh(upright);
    into->nodes.items[TREE_ROOT].own_ns += upright->nodes.items[TREE_ROOT].weight_ns;
    ok = ok &&
         (is_inverted ? add_inverted(into, upright, sites) : add_upright(into, upright, sites));
    heap_free(sites);
    return ok;
}
