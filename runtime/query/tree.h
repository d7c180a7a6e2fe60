/* The call tree. Nodes are in one array, each after its parent, so nothing here recurses. */
#ifndef TIMELINE_RUNTIME_QUERY_TREE_H
#define TIMELINE_RUNTIME_QUERY_TREE_H

#include "runtime/base/numbering.h"

#include <timeline/profile.h>

/* What a node is called. The first three are numbers among the profile's texts. */
typedef struct ProfileSite {
    uint32_t name, stream, file, line;
} ProfileSite;

typedef struct TreeNode {
    TimelineProfileNode shown; /* its text and links are set by timeline_profile_root */
    uint32_t parent, site;

    /* Also set by timeline_profile_root. A span that is still open has no total, so the weight is
     * the greater of the total and the children's weights. */
    uint64_t weight_ns, children_weight_ns;
} TreeNode;

enum {
    TREE_ROOT = 0
};

struct TimelineProfile {
    TextNumbering texts;
    Numbering site_numbers, paths;
    ARRAY_OF(ProfileSite) sites;
    ARRAY_OF(TreeNode) nodes;
};

TimelineProfile *tree_create(void);

/* These return NO_NUMBER if out of memory, or if they are given it. */
uint32_t tree_site(TimelineProfile *profile, TimelineText name, TimelineText stream,
                   const char *file, uint32_t line);
uint32_t tree_child(TimelineProfile *profile, uint32_t parent, uint32_t site);

static inline void tree_count(TimelineProfile *profile, uint32_t node, uint64_t count,
                              uint64_t total_ns, uint64_t self_ns, uint64_t max_ns) {
    TimelineProfileNode *shown = &profile->nodes.items[node].shown;
    shown->count += count;
    shown->total_ns += total_ns;
    shown->self_ns += self_ns;
    if (max_ns > shown->max_ns)
        shown->max_ns = max_ns;
}

static inline TimelineText tree_text(const TimelineProfile *profile, uint32_t number) {
    NumberedText text = profile->texts.texts.items[number];
    return (TimelineText){text.bytes, text.length, false};
}

static inline const TreeNode *tree_node_of(const TimelineProfileNode *shown) {
    return (const TreeNode *)shown;
}

/* Unlike node->name, it goes on past a NUL. */
static inline TimelineText tree_name_of(const TimelineProfile *profile,
                                        const TimelineProfileNode *node) {
    return tree_text(profile, profile->sites.items[tree_node_of(node)->site].name);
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
