#include "runtime/query/tree.h"

#include "runtime/base/hints.h"

#include <string.h>

COLD TimelineProfile *tree_create(void) {
    static const TimelineText nameless = {"", 0, false};
    TimelineProfile *profile = heap_allocate_zeroed(1, sizeof *profile);
    if (profile && tree_site(profile, nameless, nameless, "", 0) != NO_NUMBER &&
        ARRAY_PUSH(profile->nodes, (TreeNode){0}))
        return profile;
    timeline_profile_free(profile);
    return NULL;
}

COLD void timeline_profile_free(TimelineProfile *profile) {
    if (!profile)
        return;
    text_numbering_free(&profile->texts);
    heap_free(profile->site_numbers.keys);
    heap_free(profile->paths.keys);
    heap_free(profile->sites.items);
    heap_free(profile->nodes.items);
    heap_free(profile);
}

uint32_t tree_site(TimelineProfile *profile, TimelineText name, TimelineText stream,
                   const char *file, uint32_t line) {
    ProfileSite site = {text_numbering_add(&profile->texts, name.bytes, name.length),
                        text_numbering_add(&profile->texts, stream.bytes, stream.length),
                        text_numbering_add(&profile->texts, file, strlen(file)), line};
    if (site.name == NO_NUMBER || site.stream == NO_NUMBER || site.file == NO_NUMBER ||
        !ARRAY_RESERVE(profile->sites, 1))
        return NO_NUMBER;
    /* Four numbers are more than a key holds: the file and line share 32 bits, and may collide. */
    for (uint64_t key = site.name | (uint64_t)(site.file + line * 0x9e3779b1U) << 32;;
         key += UINT64_C(1) << 32) {
        uint32_t number = numbering_add(&profile->site_numbers, key, site.stream);
        if (number == profile->sites.count)
            profile->sites.items[profile->sites.count++] = site;
        if (number == NO_NUMBER || memcmp(&profile->sites.items[number], &site, sizeof site) == 0)
            return number;
    }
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

/* Names break ties, so that the order does not depend on the order of the input. */
static bool node_comes_first(const TimelineProfileNode *a, const TimelineProfileNode *b) {
    uint64_t weight = tree_node_of(a)->weight_ns;
    uint64_t other = tree_node_of(b)->weight_ns;
    if (weight != other)
        return weight > other;
    int order = strcmp(a->name, b->name);
    return (order != 0 ? order : strcmp(a->stream, b->stream)) < 0;
}

static NEVER_INLINE TimelineProfileNode *merge_node_lists(TimelineProfileNode *a,
                                                          TimelineProfileNode *b) {
    TimelineProfileNode head = {0};
    TimelineProfileNode *last = &head;
    while (a && b) {
        TimelineProfileNode **first = node_comes_first(a, b) ? &a : &b;
        last->next_sibling = *first;
        last = *first;
        *first = (TimelineProfileNode *)last->next_sibling;
    }
    last->next_sibling = a ? a : b;
    return (TimelineProfileNode *)head.next_sibling;
}

/* Sorts a list by merging, which takes no memory and so cannot fail. Costliest comes first. */
static TimelineProfileNode *sort_siblings(TimelineProfileNode *unsorted) {
    TimelineProfileNode *lists[33] = {0}; /* lists[i] has 2^i nodes, or none */
    TimelineProfileNode *list;
    while ((list = unsorted)) {
        unsorted = (TimelineProfileNode *)list->next_sibling;
        list->next_sibling = NULL;
        size_t size = 0;
        for (; lists[size]; lists[size++] = NULL)
            list = merge_node_lists(lists[size], list);
        lists[size] = list;
    }
    for (size_t size = 0; size < COUNT_OF(lists); size++)
        list = lists[size] ? merge_node_lists(lists[size], list) : list;
    return list;
}

const TimelineProfileNode *timeline_profile_root(TimelineProfile *profile) {
    if (!profile)
        return NULL;
    TreeNode *nodes = profile->nodes.items;
    for (size_t i = 0; i < profile->nodes.count; i++) {
        nodes[i].shown.first_child = NULL;
        nodes[i].children_weight_ns = 0;
    }
    for (size_t i = profile->nodes.count; i-- > 0;) {
        TreeNode *node = &nodes[i];
        ProfileSite site = profile->sites.items[node->site];
        node->shown.name = tree_text(profile, site.name).bytes;
        node->shown.stream = tree_text(profile, site.stream).bytes;
        node->shown.file = tree_text(profile, site.file).bytes;
        node->shown.line = site.line;
        node->shown.first_child = sort_siblings((TimelineProfileNode *)node->shown.first_child);
        node->weight_ns = GREATER(node->shown.total_ns, node->children_weight_ns);
        if (i == TREE_ROOT)
            break;
        TreeNode *parent = &nodes[node->parent];
        parent->children_weight_ns += node->weight_ns;
        node->shown.parent = &parent->shown;
        node->shown.next_sibling = parent->shown.first_child;
        parent->shown.first_child = &node->shown;
    }
    nodes[TREE_ROOT].shown.total_ns = nodes[TREE_ROOT].weight_ns;
    return &nodes[TREE_ROOT].shown;
}

const TimelineProfileNode *tree_skip(const TimelineProfileNode *node, size_t *depth) {
    for (; !node->next_sibling && node->parent; node = node->parent)
        --*depth;
    return node->next_sibling;
}
