/* Where the time went: as a call tree, and by name. */
#include "runtime/query/query.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

#include <stdlib.h>

enum {
    DEFAULT_NODES = 10000,
    MAX_NODES = 100000,
    DEFAULT_COSTS = 30,
    MAX_COSTS = 10000
};

/* ---- The tree ---- */

static json_t *describe_node(const TimelineProfileNode *node, json_int_t parent) {
    return json_pack("{so so so so so so sI so so}", "name", value_string(node->name), "stream",
                     value_string(node->stream), "count", value_count(node->count), "totalNanos",
                     value_count(node->total_ns), "selfNanos", value_count(node->self_ns),
                     "maxNanos", value_count(node->max_ns), "parent", parent, "file",
                     value_string(node->file), "line", value_count(node->line));
}

/* Level by level, so that a limit leaves out the deepest nodes. A flat list with parents' indexes
 * suits any depth, where nested objects would overflow a reader's stack. */
static json_t *describe_tree(TimelineProfile *profile, const char *source, size_t limit) {
    const TimelineProfileNode *root = timeline_profile_root(profile);
    const TimelineProfileNode **queue =
        root ? calloc(limit + 1, sizeof(TimelineProfileNode *)) : NULL;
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
            nodes = value_append(nodes, describe_node(node, (json_int_t)parent - 1));
        }
        truncated |= node != NULL;
    }
    free(queue);
    return json_pack("{ss ss sb so}", "type", "Profile", "source", source, "truncated", truncated,
                     "nodes", nodes);
}

static json_t *describe_tree_of_events(const Request *request, size_t limit) {
    View *view = view_open(capture_take(request, NULL));
    Query query = {.range = ALL_TIME, .wants_tree = true, .parts_macros = true};
    Answer *answer = view ? query_run(&query, view->models.items, view->models.count) : NULL;
    json_t *tree = answer ? describe_tree(answer->tree, "events", limit) : NULL;
    answer_free(answer);
    view_close(view);
    return tree;
}

json_t *method_get_profile(Request *request) {
    int64_t limit = DEFAULT_NODES;
    if (!param_integer(request, "limit", 1, MAX_NODES, &limit))
        return NULL;
    TimelineProfile *profile = request->isolate ? timeline_profile_read(request->isolate) : NULL;
    const TimelineProfileNode *root = profile ? timeline_profile_root(profile) : NULL;
    json_t *tree = root && root->first_child ? describe_tree(profile, "counted", (size_t)limit)
                                             : describe_tree_of_events(request, (size_t)limit);
    timeline_profile_free(profile);
    return tree;
}

/* ---- By name ---- */

static json_t *describe_total(const Request *request, const Site *site, const Total *total) {
    return json_pack(
        "{so so so so so so so so so so}", "name", value_text(site->name.bytes, site->name.length),
        "stream", value_text(site->stream.bytes, site->stream.length), "file",
        value_text(site->file.bytes, site->file.length), "line", value_count(site->line), "count",
        value_count(total->count), "totalNanos", value_count(total->total_ns), "selfNanos",
        value_count(total->self_ns), "openNanos", value_count(total->open_ns), "maxNanos",
        value_count(total->max_ns), "maxStart",
        total->count ? view_time(request, total->max_start) : json_null());
}

static json_t *answer_with_totals(Request *request, View *view, TimeRange range) {
    static const char *const lists[ROW_KINDS] = {[ROW_SPAN] = "spans",
                                                 [ROW_ASYNC] = "async",
                                                 [ROW_FRAME] = "frames",
                                                 [ROW_SUMMARY] = "summaries"};
    int64_t limit = DEFAULT_COSTS;
    Totals totals = {0};
    json_t *result = param_integer(request, "limit", 1, MAX_COSTS, &limit) &&
                             totals_find(&view->totals, range, &totals)
                         ? json_pack("{ss}", "type", "CostliestSpans")
                         : NULL;
    for (size_t kind = 0, i = 0; result && kind < ROW_KINDS; kind++) {
        json_t *rows = json_array();
        for (; i < totals.count && totals.items[i].kind == kind; i++) {
            const Total *total = &totals.items[i];
            if (json_array_size(rows) < (size_t)limit)
                rows = value_append(
                    rows,
                    describe_total(request, &view->totals.sites.all.items[total->site], total));
        }
        result = value_merge(result, json_pack("{so}", lists[kind], rows));
    }
    heap_free(totals.items);
    return result;
}

json_t *method_get_costliest_spans(Request *request) {
    return view_ask(request, answer_with_totals);
}
