#include "runtime/recording/tally_nodes.h"

#include "runtime/recording/labels.h"
#include "runtime/recording/span_stack.h"
#include "runtime/recording/streams.h"

static uint64_t tally_key(uint32_t above, TimelineLabel label, uint32_t stream) {
    return (uint64_t)above << 32 | (uint64_t)(label & SLOT_MAX_LABEL) << 8 | stream;
}

/* Relaxed, like each change of `claimed`: a node is published by its key. */
static bool tally_is_full(const Tally *tally) {
    return LOAD_RELAXED(tally->claimed) >= tally->capacity;
}

/* A key is only ever looked for by one thread, so no two can add the same. */
static NEVER_INLINE TallyNode *tally_add_node(Tally *tally, uint32_t *bucket, uint64_t key) {
    uint32_t index = tally_is_full(tally) ? UINT32_MAX : ADD_RELAXED(tally->claimed, 1);
    if (index >= tally->capacity)
        return &tally->nodes[0];
    TallyNode *node = &tally->nodes[index];
    STORE_RELEASE(node->key, key); /* pairs with tally_read */
    uint32_t first = LOAD_RELAXED(*bucket);
    do
        node->same_bucket = first;
    while (!SWAP_IF_ACQ_REL(*bucket, first, index)); /* pairs with tally_find */
    return node;
}

ALWAYS_INLINE TallyNode *tally_find(Tally *tally, const Writer *writer, const Span *parent,
                                    TimelineLabel label, uint32_t stream) {
    TallyNode *above = parent && (parent->features & FEATURE_TALLY) ? parent->node : NULL;
    if (UNLIKELY(above == &tally->nodes[0] || label == 0))
        return &tally->nodes[0];
    uint64_t key =
        tally_key(above ? (uint32_t)(above - tally->nodes) : TALLY_THREAD_ROOT | writer->number,
                  label, stream);
    uint32_t *bucket = &tally->buckets[key * 0x9e3779b97f4a7c15U >> 40 & tally->bucket_mask];
    /* Acquire: pairs with tally_add_node. */
    for (uint32_t at = LOAD_ACQUIRE(*bucket); at != 0; at = tally->nodes[at].same_bucket) {
        if (LIKELY(tally->nodes[at].key == key))
            return &tally->nodes[at];
    }
    return tally_add_node(tally, bucket, key);
}

void tally_enter(Writer *writer, Span *span, TimelineStream *stream, TimelineLabel label) {
    const Span *parent = stack_innermost(writer, writer->depth, stream->isolate_);
    span->tally = tally_of(stream_owner(stream));
    span->counted_label = label;
    span->node = tally_find(span->tally, writer, parent, label, stream->index_);
    span->child_ns = 0;
}

static TallyNode *tally_find_again(const Writer *writer, const Span *parent, const Span *span) {
    return tally_find(span->tally, writer, parent, span->counted_label,
                      slot_stream(&span->stored.slot));
}

void tally_resume(Writer *writer, Span *span) {
    const Span *parent = stack_innermost(writer, writer->depth - 1, span_isolate(span));
    span->node = tally_find_again(writer, parent, span);
    span->child_ns = 0;
}

/* What a span, or a piece of one, adds to a node. */
typedef struct TallyShare {
    uint64_t count, duration, child_ns;
    uint64_t so_far; /* in this piece and those before */
} TallyShare;

static TallyShare share_of_span(const Span *span, uint64_t duration, uint64_t child_ns) {
    return (TallyShare){!(span->features & SPAN_RESUMED), duration, child_ns,
                        span->earlier_ns + duration};
}

/* Spans inside one another all land here, so only their own time adds up to a true total. */
static NEVER_INLINE void tally_count_overflow(TallyNode *node, uint64_t count, uint64_t so_far,
                                              uint64_t self) {
    ADD_RELAXED(node->count, count);
    ADD_RELAXED(node->total_ns, self);
    ADD_RELAXED(node->self_ns, self);
    uint64_t longest = LOAD_RELAXED(node->max_ns);
    while (so_far > longest && !SWAP_IF_ACQ_REL(node->max_ns, longest, so_far)) {
    }
}

ALWAYS_INLINE void tally_count(Tally *tally, TallyNode *node, TallyShare share) {
    uint64_t self = share.duration - LESSER(share.duration, share.child_ns);
    if (UNLIKELY(node == &tally->nodes[0])) {
        tally_count_overflow(node, share.count, share.so_far, self);
        return;
    }
    uint64_t epoch = LOAD_RELAXED(tally->epoch); /* raised by timeline_profile_reset */
    if (UNLIKELY(node->epoch != epoch)) {
        STORE_RELAXED(node->count, 0);
        STORE_RELAXED(node->total_ns, 0);
        STORE_RELAXED(node->self_ns, 0);
        STORE_RELAXED(node->max_ns, 0);
        STORE_RELEASE(node->epoch, epoch); /* pairs with tally_row */
    }
    STORE_RELAXED(node->count, node->count + share.count);
    STORE_RELAXED(node->total_ns, node->total_ns + share.duration);
    STORE_RELAXED(node->self_ns, node->self_ns + self);
    if (UNLIKELY(share.so_far > node->max_ns))
        STORE_RELAXED(node->max_ns, share.so_far);
}

void tally_leave(Span *span, Span *parent, uint64_t duration) {
    tally_count(span->tally, span->node, share_of_span(span, duration, span->child_ns));
    if (parent)
        parent->child_ns += duration;
}

void tally_moved(Writer *writer, const Span *span, uint64_t duration) {
    tally_count(span->tally, tally_find_again(writer, NULL, span),
                share_of_span(span, duration, 0));
}

void tally_timed(Writer *writer, TimelineStream *stream, TimelineLabel label, uint64_t start,
                 uint64_t end, bool own_lane) {
    Tally *tally = tally_of(stream_owner(stream));
    Span *parent = own_lane ? NULL : stack_innermost(writer, writer->depth, stream->isolate_);
    if (parent && parent->stored.slot.start > start)
        parent = NULL;
    tally_count(tally, tally_find(tally, writer, parent, label, stream->index_),
                (TallyShare){1, end - start, 0, end - start});
    if (parent)
        parent->child_ns += end - start;
}

TimelineLabel tally_label_for(TimelineStream *stream, const char *name) {
    bool full = tally_is_full(tally_of(stream_owner(stream)));
    return label_intern_name(name, full ? LABEL_IF_KNOWN : LABEL_FROM_RUN_TIME);
}
