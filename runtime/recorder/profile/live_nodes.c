#include "runtime/recorder/profile/live_nodes.h"

#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/span_stack.h"

static uint64_t live_profile_key(uint32_t above, TimelineLabel label, uint32_t stream) {
    return (uint64_t)above << 32 | (uint64_t)(label & SLOT_MAX_LABEL) << 8 | stream;
}

/* Relaxed, like each change of `claimed`: a node is published by its key. */
static bool live_profile_is_full(const LiveProfile *profile) {
    return LOAD_RELAXED(profile->claimed) >= profile->capacity;
}

/* A key is only ever looked for by one thread, so no two can add the same. */
static NEVER_INLINE LiveNode *live_profile_add_node(LiveProfile *profile, uint32_t *bucket,
                                                    uint64_t key) {
    uint32_t index = live_profile_is_full(profile) ? UINT32_MAX : ADD_RELAXED(profile->claimed, 1);
    if (index >= profile->capacity)
        return &profile->nodes[0];
    LiveNode *node = &profile->nodes[index];
    STORE_RELEASE(node->key, key); /* pairs with live_profile_read */
    uint32_t first = LOAD_RELAXED(*bucket);
    do
        node->same_bucket = first;
    while (!SWAP_IF_ACQ_REL(*bucket, first, index)); /* pairs with live_profile_find */
    return node;
}

ALWAYS_INLINE LiveNode *live_profile_find(LiveProfile *profile, const Writer *writer,
                                          const Span *parent, TimelineLabel label,
                                          uint32_t stream) {
    LiveNode *above = parent && (parent->features & FEATURE_PROFILE) ? parent->node : NULL;
    if (UNLIKELY(above == &profile->nodes[0] || label == 0))
        return &profile->nodes[0];
    uint64_t key = live_profile_key(above ? (uint32_t)(above - profile->nodes)
                                          : LIVE_PROFILE_THREAD_ROOT | writer->number,
                                    label, stream);
    uint32_t *bucket = &profile->buckets[key * 0x9e3779b97f4a7c15U >> 40 & profile->bucket_mask];
    /* Acquire: pairs with live_profile_add_node. */
    for (uint32_t at = LOAD_ACQUIRE(*bucket); at != 0; at = profile->nodes[at].same_bucket) {
        if (LIKELY(profile->nodes[at].key == key))
            return &profile->nodes[at];
    }
    return live_profile_add_node(profile, bucket, key);
}

void live_profile_enter(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label) {
    const Span *parent = stack_innermost(writer, writer->depth, stream->isolate_);
    span->profile = live_profile_of(stream_owner(stream));
    span->counted_label = label;
    span->node = live_profile_find(span->profile, writer, parent, label, stream->index_);
    span->child_ns = 0;
}

static LiveNode *live_profile_find_again(const Writer *writer, const Span *parent,
                                         const Span *span) {
    return live_profile_find(span->profile, writer, parent, span->counted_label,
                             slot_stream(&span->stored.slot));
}

void live_profile_resume(Writer *writer, Span *span) {
    const Span *parent = stack_innermost(writer, writer->depth - 1, span_isolate(span));
    span->node = live_profile_find_again(writer, parent, span);
    span->child_ns = 0;
}

/* What a span, or a piece of one, adds to a node. */
typedef struct LiveProfileShare {
    uint64_t count, duration, child_ns;
    uint64_t so_far; /* in this piece and those before */
} LiveProfileShare;

static LiveProfileShare share_of_span(const Span *span, uint64_t duration, uint64_t child_ns) {
    return (LiveProfileShare){!(span->features & SPAN_RESUMED), duration, child_ns,
                              span->stored.pieces.earlier_ns + duration};
}

/* Spans inside one another all land here, so only their own time adds up to a true total. */
static NEVER_INLINE void live_profile_count_overflow(LiveNode *node, uint64_t count,
                                                     uint64_t so_far, uint64_t self) {
    ADD_RELAXED(node->count, count);
    ADD_RELAXED(node->total_ns, self);
    ADD_RELAXED(node->self_ns, self);
    uint64_t longest = LOAD_RELAXED(node->max_ns);
    while (so_far > longest && !SWAP_IF_ACQ_REL(node->max_ns, longest, so_far)) {
    }
}

ALWAYS_INLINE void live_profile_count(LiveProfile *profile, LiveNode *node,
                                      LiveProfileShare share) {
    uint64_t self = share.duration - LESSER(share.duration, share.child_ns);
    if (UNLIKELY(node == &profile->nodes[0])) {
        live_profile_count_overflow(node, share.count, share.so_far, self);
        return;
    }
    uint64_t epoch = LOAD_RELAXED(profile->epoch); /* raised by timeline_profile_reset */
    if (UNLIKELY(node->epoch != epoch)) {
        STORE_RELAXED(node->count, 0);
        STORE_RELAXED(node->total_ns, 0);
        STORE_RELAXED(node->self_ns, 0);
        STORE_RELAXED(node->max_ns, 0);
        STORE_RELEASE(node->epoch, epoch); /* pairs with live_profile_row */
    }
    STORE_RELAXED(node->count, node->count + share.count);
    STORE_RELAXED(node->total_ns, node->total_ns + share.duration);
    STORE_RELAXED(node->self_ns, node->self_ns + self);
    if (UNLIKELY(share.so_far > node->max_ns))
        STORE_RELAXED(node->max_ns, share.so_far);
}

void live_profile_leave(Span *span, Span *parent, uint64_t duration) {
    live_profile_count(span->profile, span->node, share_of_span(span, duration, span->child_ns));
    if (parent)
        parent->child_ns += duration;
}

void live_profile_moved(Writer *writer, const Span *span, uint64_t duration) {
    live_profile_count(span->profile, live_profile_find_again(writer, NULL, span),
                       share_of_span(span, duration, 0));
}

void live_profile_timed(Writer *writer, TimelineStream *stream, TimelineLabel label, uint64_t start,
                        uint64_t end, bool own_lane) {
    LiveProfile *profile = live_profile_of(stream_owner(stream));
    Span *parent = own_lane ? NULL : stack_innermost(writer, writer->depth, stream->isolate_);
    if (parent && parent->stored.slot.start > start)
        parent = NULL;
    live_profile_count(profile, live_profile_find(profile, writer, parent, label, stream->index_),
                       (LiveProfileShare){1, end - start, 0, end - start});
    if (parent)
        parent->child_ns += end - start;
}

TimelineLabel live_profile_label_for(TimelineStream *stream, const char *name) {
    bool full = live_profile_is_full(live_profile_of(stream_owner(stream)));
    return label_intern_name(name, full ? LABEL_IF_KNOWN : LABEL_FROM_RUN_TIME);
}
