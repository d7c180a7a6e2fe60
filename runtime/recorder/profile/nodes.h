/* The nodes of a live profile: one for each path that each thread takes. */
#ifndef TIMELINE_RUNTIME_RECORDER_PROFILE_NODES_H
#define TIMELINE_RUNTIME_RECORDER_PROFILE_NODES_H

#include "runtime/base/hash.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/writer/writer.h"

/* Only one thread writes to a node, but for the overflow. Readers load the counts, relaxed. */
typedef struct LiveNode {
    Word key;   /* what it hangs from (32), label (24), stream (8); stored last */
    Word epoch; /* the counts are stale unless this is the profile's */
    Word count, total_ns, max_ns;
    Word self_ns;         /* signed: a child's time can be taken off before its parent's is added */
    uint32_t same_bucket; /* an index */
} __attribute__((aligned(64))) LiveNode;

enum {
    OVERFLOW_NODE = 0 /* it stands for the paths that found no room */
};

/* What a thread's outermost nodes hang from: this bit, and its writer's number. */
#define LIVE_PROFILE_THREAD_ROOT 0x80000000u

typedef struct LiveProfile {
    uint32_t capacity; /* nodes, the overflow included */
    uint32_t claimed;
    uint32_t bucket_mask;
    Word epoch; /* each reset raises it */
    uint32_t *buckets;

    /* Named lanes belong to no thread. The isolate's lock guards their spans and their nodes, which
     * hang from LIVE_PROFILE_THREAD_ROOT alone. NULL until the first such span. */
    struct RecentSpans *named_lanes;

    uint32_t isolate; /* these two once its isolate is gone */
    struct LiveProfile *next_orphan;
    LiveNode nodes[];
} LiveProfile;

/* Pairs with timeline_profile_start. */
static inline LiveProfile *live_profile_of(const TimelineIsolate *isolate) {
    return LOAD_ACQUIRE(isolate->profile);
}

/* Relaxed, like each change of `claimed`: a node is published by its key. */
static inline bool live_profile_is_full(const LiveProfile *profile) {
    return LOAD_RELAXED(profile->claimed) >= profile->capacity;
}

/* The last part of a path. */
static inline uint32_t node_name(TimelineLabel label, uint32_t stream) {
    return (label & SLOT_MAX_LABEL) << 8 | stream;
}

/* The node of an open span, or the thread's root if it is NULL or is not being counted. */
ALWAYS_INLINE uint32_t node_of_span(const Writer *writer, const Span *span) {
    return span && (span->features & FEATURE_PROFILE) ? span->node
                                                      : LIVE_PROFILE_THREAD_ROOT | writer->number;
}

uint32_t node_add(LiveProfile *profile, uint32_t *bucket, uint64_t key);

ALWAYS_INLINE uint32_t node_find(LiveProfile *profile, uint32_t parent, uint32_t name) {
    if (UNLIKELY(parent == OVERFLOW_NODE || name >> 8 == 0))
        return OVERFLOW_NODE;
    uint64_t key = (uint64_t)parent << 32 | name;
    uint32_t *bucket = &profile->buckets[key * HASH_SPREAD >> 40 & profile->bucket_mask];
    /* Acquire: pairs with node_add. */
    for (uint32_t at = LOAD_ACQUIRE(*bucket); at != 0; at = profile->nodes[at].same_bucket) {
        if (LIKELY(profile->nodes[at].key == key))
            return at;
    }
    return node_add(profile, bucket, key);
}

/* What spans add to a node. These wrap around, so that they can also take something back. */
typedef struct NodeCounts {
    uint64_t count, total_ns, self_ns;
    uint64_t longest_ns;
} NodeCounts;

void node_count_overflow(LiveNode *node, NodeCounts counts);

/* Returns the longest time that the node had before. */
ALWAYS_INLINE uint64_t node_count(LiveProfile *profile, uint32_t index, NodeCounts counts) {
    LiveNode *node = &profile->nodes[index];
    if (UNLIKELY(index == OVERFLOW_NODE)) {
        node_count_overflow(node, counts);
        return 0;
    }
    uint64_t epoch = LOAD_RELAXED(profile->epoch); /* raised by timeline_profile_reset */
    if (UNLIKELY(node->epoch != epoch)) {
        STORE_RELAXED(node->count, 0);
        STORE_RELAXED(node->total_ns, 0);
        STORE_RELAXED(node->self_ns, 0);
        STORE_RELAXED(node->max_ns, 0);
        STORE_RELEASE(node->epoch, epoch); /* pairs with live_profile_row */
    }
    uint64_t longest = node->max_ns;
    STORE_RELAXED(node->count, node->count + counts.count);
    STORE_RELAXED(node->total_ns, node->total_ns + counts.total_ns);
    STORE_RELAXED(node->self_ns, node->self_ns + counts.self_ns);
    if (UNLIKELY(counts.longest_ns > longest))
        STORE_RELAXED(node->max_ns, counts.longest_ns);
    return longest;
}

#endif
