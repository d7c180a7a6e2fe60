#include "tools/timeline/analysis/trim.h"

#include "tools/timeline/tool.h"

#include <stdlib.h>

/* A parent weighs at least as much as its child and lies before it, so it comes first. */
static int compare_nodes(const void *left, const void *right) {
    const TreeNode *a = *(const TreeNode *const *)left;
    const TreeNode *b = *(const TreeNode *const *)right;
    return a->weight_ns != b->weight_ns ? COMPARE(b->weight_ns, a->weight_ns) : COMPARE(a, b);
}

TimelineProfile *tree_costliest(TimelineProfile *whole, uint64_t limit) {
    timeline_profile_root(whole); /* which weighs the nodes */
    ARRAY_OF(const TreeNode *) ranked = {0};
    for (size_t i = TREE_ROOT + 1; i < whole->nodes.count; i++)
        PUSH(ranked, &whole->nodes.items[i]);
    SORT(ranked, compare_nodes);
    TimelineProfile *part = tree_create();
    uint32_t *copies = heap_allocate_zeroed(whole->nodes.count, sizeof *copies);
    need(part && copies);
    for (size_t i = 0; i < LESSER(ranked.count, limit); i++) {
        const TreeNode *node = ranked.items[i];
        const TimelineProfileNode *shown = &node->shown;
        uint32_t site = tree_site(part, tree_name_of(whole, shown), text_of(shown->stream),
                                  shown->file, shown->line);
        uint32_t copy = need_number(tree_child(part, copies[node->parent], site));
        tree_count(part, copy, shown->count, shown->total_ns, shown->self_ns, shown->max_ns);
        copies[node - whole->nodes.items] = copy;
    }
    heap_free(copies);
    heap_free(ranked.items);
    return part;
}
