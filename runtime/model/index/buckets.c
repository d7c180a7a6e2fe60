#include "runtime/model/index/buckets.h"

#include "runtime/base/sort.h"
#include "runtime/model/tables.h"

enum {
    SAMPLES_PER_BUCKET = 32
};

/* When some events that are read together begin, or for a negative number when they end. */
typedef struct Boundary {
    uint64_t time;
    int64_t events;
} Boundary;

typedef ARRAY_OF(Boundary) Boundaries;

static bool add_events(Boundaries *boundaries, Interval time, size_t events) {
    return ARRAY_PUSH(*boundaries, (Boundary){time.from, (int64_t)events}) &&
           ARRAY_PUSH(*boundaries, (Boundary){time.to, -(int64_t)events});
}

/* A walk reads segments whole, and strays and operations one by one, so those are sampled. */
static bool add_model(Boundaries *boundaries, const Model *model, size_t stride) {
    const ModelTables *tables = model->tables;
    bool ok = true;
    for (size_t i = 0; ok && i < tables->layout.segments.count; i++) {
        const Segment *segment = &tables->layout.segments.items[i];
        if (segment->contents & (HOLDS_SPANS | HOLDS_POINTS))
            ok = add_events(boundaries, (Interval){segment->first, segment->last}, segment->count);
    }
    for (size_t i = stride - 1; ok && i < tables->strays.count; i += stride)
        ok = add_events(boundaries, stray_time(&tables->strays.items[i]), stride);
    for (size_t i = stride - 1; ok && i < model->operations.count; i += stride)
        ok = add_events(boundaries, model->operations.items[i].elapsed, stride);
    return ok;
}

static inline int compare_boundaries(const void *left, const void *right) {
    const Boundary *a = left, *b = right;
    ORDER_BY(a->time, b->time);
    ORDER_BY(b->events, a->events);
    return 0;
}

/* What is empty at a model's very start is in both of the ranges that meet there. */
static bool may_be_edge(const BucketEdges *edges, const Models *models, uint64_t time) {
    for (size_t i = 0; i < models->count; i++) {
        if (time == models->items[i]->extent.from)
            return false;
    }
    return time <= LATEST_TIME && (edges->count == 0 || time > edges->items[edges->count - 1]);
}

bool bucket_edges_choose(BucketEdges *edges, const Models *models, size_t events) {
    Boundaries boundaries = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < models->count; i++)
        ok = add_model(&boundaries, models->items[i], 1 + events / SAMPLES_PER_BUCKET);
    SORT_INLINE(boundaries, compare_boundaries);
    int64_t under_way = 0, ended = 0;
    for (size_t i = 0; ok && i < boundaries.count; i++) {
        Boundary boundary = boundaries.items[i];
        under_way += boundary.events;
        ended -= LESSER(boundary.events, 0);
        if (ended >= GREATER((int64_t)events, under_way) &&
            may_be_edge(edges, models, boundary.time)) {
            ok = ARRAY_PUSH(*edges, boundary.time);
            ended = 0;
        }
    }
    heap_free(boundaries.items);
    return ok;
}

static int compare_edges(const void *edge, const void *time) {
    return COMPARE(*(const uint64_t *)edge, *(const uint64_t *)time);
}

BucketRange buckets_within(const BucketEdges *edges, Interval times) {
    size_t first = LOWER_BOUND(*edges, &times.from, compare_edges);
    size_t beyond = LOWER_BOUND(*edges, &times.to, compare_edges);
    beyond += beyond != edges->count && edges->items[beyond] == times.to;
    return beyond > first + 1 ? (BucketRange){first, beyond - 1} : (BucketRange){0, 0};
}
