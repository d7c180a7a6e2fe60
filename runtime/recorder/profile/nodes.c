#include "runtime/recorder/profile/nodes.h"

/* A key is only ever looked for by one thread, so no two can add the same. */
uint32_t node_add(LiveProfile *profile, uint32_t *bucket, uint64_t key) {
    uint32_t index = live_profile_is_full(profile) ? UINT32_MAX : ADD_RELAXED(profile->claimed, 1);
    if (index >= profile->capacity)
        return OVERFLOW_NODE;
    LiveNode *node = &profile->nodes[index];
    STORE_RELEASE(node->key, key); /* pairs with live_profile_append_rows */
    uint32_t first = LOAD_RELAXED(*bucket);
    do
        node->same_bucket = first;
    while (!SWAP_IF_ACQ_REL(*bucket, first, index)); /* pairs with node_find */
    return index;
}

/* Spans inside one another all land here, so only their own time adds up to a true total. These
 * are counts, and order nothing. */
void node_count_overflow(LiveNode *node, NodeCounts counts) {
    ADD_RELAXED(node->count, counts.count);
    ADD_RELAXED(node->self_ns, counts.self_ns);
    uint64_t longest = LOAD_RELAXED(node->max_ns);
    while (counts.longest_ns > longest &&
           !SWAP_IF_ACQ_REL(node->max_ns, longest, counts.longest_ns)) {
    }
}
