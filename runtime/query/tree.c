#include "runtime/query/tree.h"

#include "runtime/base/hints.h"

TimelineProfile *tree_create(void) {
    TimelineProfile *profile = heap_allocate_zeroed(1, sizeof *profile);
    if (profile && sites_add(&profile->sites, &(Site){0}) != NO_NUMBER &&
        ARRAY_PUSH(profile->nodes, (TreeNode){0}))
        return profile;
    timeline_profile_free(profile);
    return NULL;
}

void timeline_profile_free(TimelineProfile *profile) {
    if (!profile)
        return;
    sites_free(&profile->sites);
    heap_free(profile->paths.keys);
    heap_free(profile->nodes.items);
    heap_free(profile);
}

uint32_t tree_child(TimelineProfile *profile, uint32_t parent, uint32_t site) {
    if (site == NO_NUMBER || !ARRAY_RESERVE(profile->nodes, 1))
        return NO_NUMBER;
    uint32_t path = numbering_add(&profile->paths, parent, site);
    if (path == NO_NUMBER)
        return path;
    if (path + 1 == profile->nodes.count) /* the root has no path */
        profile->nodes.items[profile->nodes.count++] = (TreeNode){.parent = parent, .site = site};
    return path + 1;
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
    TimelineProfileNode *lists[33] = {0}; /* lists[i] has 2^i nodes, or none */
    TimelineProfileNode *list;
    while ((list = unsorted)) {
        unsorted = (TimelineProfileNode *)list->next_sibling;
        list->next_sibling = NULL;
        size_t size = 0;
        for (; lists[size]; lists[size++] = NULL)
            list = merge_node_lists(profile, lists[size], list);
        lists[size] = list;
    }
    for (size_t size = 0; size < COUNT_OF(lists); size++)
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
