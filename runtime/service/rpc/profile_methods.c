/* Where the time went: as a call tree, and by name. */
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/range.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <stdlib.h>

enum {
    DEFAULT_NODES = 10000,
    MAX_NODES = 100000,
    DEFAULT_COSTS = 30,
    MAX_COSTS = 10000
};

/* Returns NULL on failure, or if the capture has no traces. */
static TimelineProfile *profile_of_capture(const Capture *capture) {
    TimelineProfile *sum = capture->count ? timeline_profile_from_trace(capture->traces[0]) : NULL;
    for (size_t i = 1; sum && i < capture->count; i++) {
        TimelineProfile *one = timeline_profile_from_trace(capture->traces[i]);
        if (!one || timeline_profile_merge(sum, one) != TIMELINE_OK) {
            timeline_profile_free(sum);
            sum = NULL;
        }
        timeline_profile_free(one);
    }
    return sum;
}

static json_t *describe_node(const TimelineProfileNode *node) {
    return json_pack("{so so so so so so}", "name", value_string(node->name), "stream",
                     value_string(node->stream), "count", value_count(node->count), "totalNanos",
                     value_count(node->total_ns), "selfNanos", value_count(node->self_ns),
                     "maxNanos", value_count(node->max_ns));
}

/* ---- The tree ---- */

/* Level by level, so that a limit leaves out the deepest nodes. A flat list with parents' indexes
 * suits any depth, where nested objects would overflow a reader's stack. */
static json_t *describe_tree(const TimelineProfileNode *root, const char *source, size_t limit) {
    const TimelineProfileNode **queue = calloc(limit + 1, sizeof(TimelineProfileNode *));
    if (!queue)
        return NULL;
    json_t *nodes = json_array();
    size_t count = 0;
    bool truncated = false;
    queue[0] = root;
    for (size_t parent = 0; parent <= count; parent++) {
        const TimelineProfileNode *node = queue[parent]->first_child;
        for (; node && count < limit; node = node->next_sibling) {
            queue[++count] = node;
            json_t *place = json_pack("{sI so so}", "parent", (json_int_t)parent - 1, "file",
                                      value_string(node->file), "line", value_count(node->line));
            nodes = value_append(nodes, value_merge(describe_node(node), place));
        }
        truncated |= node != NULL;
    }
    free(queue);
    return json_pack("{ss ss sb so}", "type", "Profile", "source", source, "truncated", truncated,
                     "nodes", nodes);
}

json_t *method_get_profile(Request *request) {
    int64_t limit = DEFAULT_NODES;
    if (!param_integer(request, "limit", 1, MAX_NODES, &limit))
        return NULL;
    const char *source = "counted";
    TimelineProfile *profile = request->isolate ? timeline_profile_read(request->isolate) : NULL;
    const TimelineProfileNode *root = profile ? timeline_profile_root(profile) : NULL;
    if (!root || !root->first_child) {
        static const TimelineProfileNode no_spans;
        source = "events";
        timeline_profile_free(profile);
        Capture *capture = capture_take(request->rpc, request->isolate_id, NULL);
        profile = capture ? profile_of_capture(capture) : NULL;
        root = capture && capture->count == 0 ? &no_spans : NULL;
        if (profile)
            root = timeline_profile_root(profile);
        capture_free(capture);
    }
    json_t *tree = root ? describe_tree(root, source, (size_t)limit) : NULL;
    timeline_profile_free(profile);
    return tree;
}

/* ---- By name ---- */

typedef struct Cost {
    TimelineProfileNode sum;
    size_t open; /* nodes of this name above the walk; a recursive span's total counts once */
} Cost;

typedef struct Costs {
    Cost *items;
    size_t count;
    json_t *indexes; /* by stream, then by name */
} Costs;

static size_t count_nodes(const TimelineProfileNode *root) {
    size_t count = 0;
    for (const TimelineProfileNode *node = root->first_child; node; count++) {
        if (node->first_child) {
            node = node->first_child;
            continue;
        }
        while (node != root && !node->next_sibling)
            node = node->parent;
        node = node == root ? NULL : node->next_sibling;
    }
    return count;
}

static Cost *cost_of(Costs *costs, const TimelineProfileNode *node) {
    json_t *names = json_object_get(costs->indexes, node->stream);
    if (!names) {
        names = json_object();
        if (json_object_set_new_nocheck(costs->indexes, node->stream, names) != 0)
            return NULL;
    }
    const json_t *index = json_object_get(names, node->name);
    if (index)
        return &costs->items[json_integer_value(index)];
    if (json_object_set_new_nocheck(names, node->name, value_count(costs->count)) != 0)
        return NULL;
    Cost *cost = &costs->items[costs->count++];
    cost->sum = (TimelineProfileNode){.name = node->name, .stream = node->stream};
    return cost;
}

/* A node whose spans are all still open has no time of its own, and hides none below it. */
static bool has_time(const TimelineProfileNode *node) {
    return node->total_ns != 0;
}

static void enter(Cost *cost, const TimelineProfileNode *node) {
    cost->sum.count += node->count;
    cost->sum.self_ns += node->self_ns;
    if (has_time(node) && cost->open++ == 0)
        cost->sum.total_ns += node->total_ns;
    if (node->max_ns > cost->sum.max_ns)
        cost->sum.max_ns = node->max_ns;
}

static bool add_up(Costs *costs, const TimelineProfileNode *root) {
    bool entering = true;
    for (const TimelineProfileNode *node = root->first_child; node && node != root;) {
        Cost *cost = cost_of(costs, node);
        if (!cost)
            return false;
        if (entering)
            enter(cost, node);
        if (entering && node->first_child) {
            node = node->first_child;
            continue;
        }
        cost->open -= has_time(node);
        entering = node->next_sibling != NULL;
        node = entering ? node->next_sibling : node->parent;
    }
    return true;
}

static int compare_self_times(const void *left, const void *right) {
    uint64_t one = ((const Cost *)left)->sum.self_ns;
    uint64_t other = ((const Cost *)right)->sum.self_ns;
    return (one < other) - (one > other);
}

static json_t *describe_costs(const TimelineProfileNode *root, size_t limit) {
    Costs costs = {calloc(count_nodes(root) + 1, sizeof(Cost)), 0, json_object()};
    json_t *spans = NULL;
    if (costs.items && costs.indexes && add_up(&costs, root)) {
        qsort(costs.items, costs.count, sizeof(Cost), compare_self_times);
        spans = json_array();
        for (size_t i = 0; i < costs.count && i < limit; i++) {
            if (costs.items[i].sum.count != 0)
                spans = value_append(spans, describe_node(&costs.items[i].sum));
        }
    }
    json_decref(costs.indexes);
    free(costs.items);
    return spans;
}

json_t *method_get_costliest_spans(Request *request) {
    int64_t limit = DEFAULT_COSTS;
    Range range;
    if (!param_integer(request, "limit", 1, MAX_COSTS, &limit) || !range_read(request, &range))
        return NULL;
    TimelineProfile *profile = profile_of_capture(range.capture);
    const TimelineProfileNode *root = profile ? timeline_profile_root(profile) : NULL;
    json_t *spans = range.capture->count == 0 ? json_array() : NULL;
    if (root)
        spans = describe_costs(root, (size_t)limit);
    timeline_profile_free(profile);
    capture_free(range.capture);
    return json_pack("{ss so}", "type", "CostliestSpans", "spans", spans);
}
