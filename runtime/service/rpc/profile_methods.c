/* Where the time went: as a call tree, and by name. */
#include "runtime/base/sort.h"
#include "runtime/query/widest.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_NODES = 10000,
    MAX_NODES = 100000,
    STACKS_AT_ONCE = 1000000, /* each takes about 150 bytes */
    DEFAULT_COSTS = 30,
    MAX_COSTS = 10000
};

/* ---- The tree ---- */

static json_t *describe_node(const TimelineProfileNode *node, json_int_t parent) {
    return json_pack("{so so so so so so so sI so so}", "weight",
                     value_count(tree_node_of(node)->weight_ns), "name", value_string(node->name),
                     "stream", value_string(node->stream), "count", value_count(node->count),
                     "totalNanos", value_count(node->total_ns), "selfNanos",
                     value_count(node->self_ns), "maxNanos", value_count(node->max_ns), "parent",
                     parent, "file", value_string(node->file), "line", value_count(node->line));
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

static json_t *describe_tree_of_events(Request *request, size_t limit) {
    View *view = view_open(request, capture_take(request, NULL));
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

typedef struct FlameQuery {
    WidestQuery query; /* first, so that its address is ours */
    Task *task;
    uint64_t slots;
} FlameQuery;

static void begin_two_readings(const WidestQuery *query) {
    const FlameQuery *flame = (const FlameQuery *)query;
    task_begin_stage(flame->task, "scanning", 2 * flame->slots);
}

/* What a flame graph has no room for is the thinnest nodes, however deep the others lie. */
static json_t *describe_widest(TimelineProfile *tree) {
    return value_merge(
        describe_tree(tree, "events", DEFAULT_NODES),
        json_pack("{so sb so}", "weight", value_count(tree->nodes.items[TREE_ROOT].weight_ns),
                  "truncated", tree->is_thinned, "leftOutWeight", value_count(tree->left_out_ns)));
}

static json_t *answer_with_flame_graph(Request *request, View *view, TimeRange range) {
    static const char *const quantities[] = {[QUANTITY_TIME] = "time",
                                             [QUANTITY_SAMPLES] = "samples",
                                             [QUANTITY_ALLOCATED] = "allocated",
                                             [QUANTITY_LIVE] = "live",
                                             NULL};
    FlameQuery flame = {{.range = range,
                         .limit = DEFAULT_NODES,
                         .most_stacks = STACKS_AT_ONCE,
                         .starts_again = begin_two_readings},
                        request->task,
                        view_slots(view, range)};
    size_t of = QUANTITY_TIME;
    if (!param_bool(request, "inverted", &flame.query.is_inverted) ||
        !param_choice(request, "of", quantities, &of))
        return NULL;
    flame.query.of = (Quantity)of;
    task_begin_stage(request->task, "scanning", flame.slots);
    TimelineProfile *tree = widest_find(&flame.query, view->models.items, view->models.count);
    json_t *graph = tree ? describe_widest(tree) : NULL;
    timeline_profile_free(tree);
    return graph;
}

json_t *method_get_flame_graph(Request *request) {
    return view_ask(request, answer_with_flame_graph);
}

/* ---- By name ---- */

typedef enum TableOrder {
    BY_SELF,
    BY_TOTAL,
    BY_COUNT,
    BY_MAX,
    BY_NAME
} TableOrder;

typedef struct TableRow {
    const Total *total;
    const Site *site;
    uint64_t figure; /* that it is sorted by */
} TableRow;

typedef ARRAY_OF(TableRow) TableRows;

static int compare_table_rows(const void *left, const void *right) {
    const TableRow *a = left, *b = right;
    ORDER_BY(a->total->kind, b->total->kind);
    ORDER_BY(b->figure, a->figure);
    return site_compare(a->site, b->site);
}

/* Takes the totals whose name, stream or file holds `filter`. They come in order of self time. */
static bool choose_rows(const Totals *totals, const Sites *sites, const char *filter,
                        TableOrder order, TableRows *rows) {
    for (size_t i = 0; i < totals->count; i++) {
        const Total *total = &totals->items[i];
        const Site *site = &sites->all.items[total->site];
        const uint64_t figures[] = {[BY_TOTAL] = total->total_ns,
                                    [BY_COUNT] = total->count,
                                    [BY_MAX] = total->max_ns,
                                    [BY_NAME] = 0};
        if ((strcasestr(site->name.bytes, filter) || strcasestr(site->stream.bytes, filter) ||
             strcasestr(site->file.bytes, filter)) &&
            !ARRAY_PUSH(*rows, (TableRow){total, site, figures[order]}))
            return false;
    }
    if (order != BY_SELF && rows->count != 0)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_table_rows);
    return true;
}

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

static bool find_totals(Request *request, View *view, TimeRange range, Totals *totals) {
    if ((request->rpc->file && !view_prepare(request, view, true)) ||
        !task_claim(request->task, &view->is_claimed))
        return false;
    bool ok = totals_find(&view->totals, range, totals);
    view->is_claimed = false;
    return ok;
}

static json_t *answer_with_totals(Request *request, View *view, TimeRange range) {
    static const char *const lists[ROW_KINDS] = {[ROW_SPAN] = "spans",
                                                 [ROW_ASYNC] = "async",
                                                 [ROW_FRAME] = "frames",
                                                 [ROW_SUMMARY] = "summaries"};
    static const char *const orders[] = {
        [BY_SELF] = "self", [BY_TOTAL] = "total", [BY_COUNT] = "count",
        [BY_MAX] = "max",   [BY_NAME] = "name",   NULL};
    int64_t limit = DEFAULT_COSTS;
    const char *filter = "";
    size_t order = BY_SELF, left_out = 0;
    Totals totals = {0};
    TableRows rows = {0};
    bool ok = param_integer(request, "limit", 1, MAX_COSTS, &limit) &&
              param_string(request, "filter", &filter) &&
              param_choice(request, "sortBy", orders, &order) &&
              find_totals(request, view, range, &totals) &&
              choose_rows(&totals, &view->totals.sites, filter, (TableOrder)order, &rows);
    json_t *result = ok ? json_pack("{ss}", "type", "CostliestSpans") : NULL;
    for (size_t kind = 0, i = 0; result && kind < ROW_KINDS; kind++) {
        json_t *list = json_array();
        for (; i < rows.count && rows.items[i].total->kind == kind; i++) {
            if (json_array_size(list) < (size_t)limit)
                list = value_append(
                    list, describe_total(request, rows.items[i].site, rows.items[i].total));
            else
                left_out += kind != ROW_SUMMARY;
        }
        result = value_merge(result, json_pack("{so}", lists[kind], list));
    }
    heap_free(rows.items);
    heap_free(totals.items);
    return value_merge(result, json_pack("{so}", "leftOut", value_count(left_out)));
}

json_t *method_get_costliest_spans(Request *request) {
    return view_ask(request, answer_with_totals);
}
