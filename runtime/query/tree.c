#include "runtime/query/tree.h"

#include "runtime/base/hints.h"

enum {
    LISTED_CHILDREN = 8
};

TimelineProfile *tree_create(void) {
    TimelineProfile *profile = heap_allocate_zeroed(1, sizeof *profile);
    if (profile && sites_add(&profile->sites, &(Site){0}) != NO_NUMBER &&
        ARRAY_REACH(profile->nodes, TREE_ROOT) && ARRAY_REACH(profile->links, TREE_ROOT))
        return profile;
    timeline_profile_free(profile);
    return NULL;
}

void timeline_profile_free(TimelineProfile *profile) {
    if (!profile)
        return;
    sites_free(&profile->sites);
    heap_free(profile->paths.keys);
    heap_free(profile->further_children.items);
    heap_free(profile->links.items);
    heap_free(profile->nodes.items);
    heap_free(profile);
}

void tree_clear(TimelineProfile *profile) {
    heap_free(profile->paths.keys);
    profile->paths = (Numbering){0};
    profile->further_children.count = 0;
    profile->links.items[TREE_ROOT].first_child = TREE_ROOT;
    profile->nodes.items[TREE_ROOT] = (TreeNode){.parent = TREE_ROOT};
    profile->links.count = profile->nodes.count = 1;
    profile->is_full = false;
}

TreeNode *tree_take_nodes(TimelineProfile *profile) {
    TreeNode *nodes = profile->nodes.items;
    TreeNode *root = heap_allocate(sizeof *root);
    if (!root)
        return NULL;
    profile->nodes.items = root;
    profile->nodes.room = 1;
    tree_clear(profile);
    return nodes;
}

uint32_t tree_child(TimelineProfile *profile, uint32_t parent, uint32_t site) {
    const TreeLinks *links = profile->links.items;
    uint32_t first = links[parent].first_child;
    size_t listed = 0;
    for (uint32_t child = first; child != TREE_ROOT; child = links[child].next_sibling, listed++) {
        if (links[child].site == site)
            return child;
    }
    if (profile->nodes.count == profile->most_nodes) {
        profile->is_full = true;
        timeline_fail(TIMELINE_ERROR_LIMIT, "one moment has over %zu different stacks",
                      profile->most_nodes);
        return NO_NUMBER;
    }
    if (site == NO_NUMBER || !ARRAY_RESERVE(profile->nodes, 1) ||
        !ARRAY_RESERVE(profile->links, 1) || !ARRAY_RESERVE(profile->further_children, 1))
        return NO_NUMBER;
    uint32_t node = (uint32_t)profile->nodes.count;
    if (listed < LISTED_CHILDREN) {
        profile->links.items[parent].first_child = node;
    } else {
        uint32_t path = numbering_add(&profile->paths, parent, site);
        if (path != profile->further_children.count)
            return path == NO_NUMBER ? NO_NUMBER : profile->further_children.items[path];
        profile->further_children.items[profile->further_children.count++] = node;
    }
    profile->links.items[profile->links.count++] = (TreeLinks){site, TREE_ROOT, first};
    profile->nodes.items[profile->nodes.count++] = (TreeNode){.parent = parent, .site = site};
    return node;
}

/* ---- Linking ---- */

void tree_weigh(TimelineProfile *profile) {
    TreeNode *nodes = profile->nodes.items;
    for (size_t i = 0; i < profile->nodes.count; i++)
        nodes[i].weight_ns = nodes[i].own_ns;
    for (size_t i = profile->nodes.count; --i != TREE_ROOT;) {
        if (!profile->has_own_times)
            nodes[i].weight_ns = GREATER(nodes[i].weight_ns, nodes[i].shown.total_ns);
        nodes[nodes[i].parent].weight_ns += nodes[i].weight_ns;
    }
    nodes[TREE_ROOT].shown.total_ns = nodes[TREE_ROOT].weight_ns;
}

/* Sites break ties, so that the order does not depend on the order of the input. */
static bool node_comes_first(const TimelineProfile *profile, const TimelineProfileNode *a,
                             const TimelineProfileNode *b) {
    uint64_t weight = tree_node_of(a)->weight_ns;
    uint64_t other = tree_node_of(b)->weight_ns;
    if (weight != other)
        return weight > other;
    return site_compare(tree_site_of(profile, a), tree_site_of(profile, b)) < 0;
}

static NEVER_INLINE TimelineProfileNode *
merge_node_lists(const TimelineProfile *profile, TimelineProfileNode *a, TimelineProfileNode *b) {
    TimelineProfileNode head = {0};
    TimelineProfileNode *last = &head;
    while (a && b) {
        TimelineProfileNode **first = node_comes_first(profile, a, b) ? &a : &b;
        last->next_sibling = *first;
        last = *first;
        *first = (TimelineProfileNode *)last->next_sibling;
    }
    last->next_sibling = a ? a : b;
    return (TimelineProfileNode *)head.next_sibling;
}

/* Sorts a list by merging, which takes no memory and so cannot fail. Costliest comes first. */
static TimelineProfileNode *sort_siblings(const TimelineProfile *profile,
                                          TimelineProfileNode *unsorted) {
    if (!unsorted || !unsorted->next_sibling)
        return unsorted;
    size_t sizes = 0;
    TimelineProfileNode *lists[33] = {0}; /* lists[i] has 2^i nodes, or none */
    TimelineProfileNode *list;
    while ((list = unsorted)) {
        unsorted = (TimelineProfileNode *)list->next_sibling;
        list->next_sibling = NULL;
        size_t size = 0;
        for (; lists[size]; lists[size++] = NULL)
            list = merge_node_lists(profile, lists[size], list);
        lists[size] = list;
        sizes = GREATER(sizes, size + 1);
    }
    for (size_t size = 0; size < sizes; size++)
        list = lists[size] ? merge_node_lists(profile, lists[size], list) : list;
    return list;
}

const TimelineProfileNode *timeline_profile_root(TimelineProfile *profile) {
    if (!profile)
        return NULL;
    tree_weigh(profile);
    TreeNode *nodes = profile->nodes.items;
    for (size_t i = 0; i < profile->nodes.count; i++)
        nodes[i].shown.first_child = NULL;
    for (size_t i = profile->nodes.count; i-- > 0;) {
        TimelineProfileNode *node = &nodes[i].shown;
        const Site *site = tree_site_of(profile, node);
        node->name = site->name.bytes;
        node->stream = site->stream.bytes;
        node->file = site->file.bytes;
        node->line = site->line;
        node->first_child = sort_siblings(profile, (TimelineProfileNode *)node->first_child);
        if (i == TREE_ROOT)
            break;
        TimelineProfileNode *parent = &nodes[nodes[i].parent].shown;
        node->parent = parent;
        node->next_sibling = parent->first_child;
        parent->first_child = node;
    }
    return &nodes[TREE_ROOT].shown;
}

const TimelineProfileNode *tree_skip(const TimelineProfileNode *node, size_t *depth) {
    for (; !node->next_sibling && node->parent; node = node->parent)
        --*depth;
    return node->next_sibling;
}
