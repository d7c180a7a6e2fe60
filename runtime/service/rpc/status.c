/* getTimelineStatus: each isolate's streams, fill and losses. */
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct Row {
    const TimelineIsolateInfo *info;
    bool ended;
    bool is_named; /* the filter is its whole name, or its number */
} Row;

typedef struct Table {
    Row *rows;
    size_t count, matched;
    TimelineIsolateInfo total;
} Table;

static uint64_t offered(const TimelineIsolateInfo *info) {
    return info->kept + info->overwritten + info->dropped;
}

static int compare_ids(const void *left, const void *right) {
    const Row *one = left;
    const Row *other = right;
    if (one->is_named != other->is_named)
        return other->is_named - one->is_named;
    if (one->ended != other->ended)
        return one->ended - other->ended;
    return (one->info->id > other->info->id) - (one->info->id < other->info->id);
}

static int compare_activity(const void *left, const void *right) {
    uint64_t one = offered(((const Row *)left)->info);
    uint64_t other = offered(((const Row *)right)->info);
    bool are_alike = ((const Row *)left)->is_named == ((const Row *)right)->is_named;
    return one == other || !are_alike ? compare_ids(left, right) : (one < other) - (one > other);
}

static bool is_named_by(const TimelineIsolateInfo *info, const char *filter) {
    int64_t id = 0;
    return (*filter && strcmp(info->name, filter) == 0) ||
           (parse_integer(filter + (*filter == '#'), &id) && id == info->id);
}

static bool fill_table(Table *table, const Capture *capture, const char *filter) {
    for (size_t i = 0; i < capture->count; i++) {
        for (size_t j = 0; timeline_trace_isolate(capture->traces[i], j); j++)
            table->count++;
    }
    table->rows = calloc(table->count + 1, sizeof *table->rows);
    for (size_t i = 0; table->rows && i < capture->count; i++) {
        const TimelineTrace *trace = capture->traces[i];
        const TimelineIsolateInfo *info = NULL;
        for (size_t j = 0; (info = timeline_trace_isolate(trace, j)) != NULL; j++) {
            table->total.kept += info->kept;
            table->total.overwritten += info->overwritten;
            table->total.dropped += info->dropped;
            table->total.capacity += info->capacity;
            table->total.used += info->used;
            bool is_named = is_named_by(info, filter);
            if (is_named || strcasestr(info->name, filter))
                table->rows[table->matched++] = (Row){info, trace != capture->running, is_named};
        }
    }
    return table->rows != NULL;
}

static json_t *describe_counts(const TimelineIsolateInfo *info) {
    return json_pack("{so so so so so}", "kept", value_count(info->kept), "overwritten",
                     value_count(info->overwritten), "dropped", value_count(info->dropped),
                     "capacity", value_count(info->capacity), "used", value_count(info->used));
}

static json_t *describe_row(const TimelineRpc *rpc, Row row) {
    TimelineIsolate *isolate = rpc->file ? NULL : timeline_isolate_borrow(row.info->id);
    uint64_t streams = timeline_enabled_streams(isolate);
    timeline_isolate_give_back(isolate);
    return value_merge(json_pack("{so so sb so}", "id", value_isolate_id(row.info->id), "name",
                                 value_string(row.info->name), "ended", row.ended,
                                 "recordedStreams", value_stream_names(streams)),
                       describe_counts(row.info));
}

static json_t *describe_ended(const Request *request) {
    if (request->client->options.tenant || request->rpc->file)
        return json_object();
    EndedUsage usage = ended_usage(&request->rpc->ended);
    return json_pack("{s{so so so so}}", "ended", "count", value_count(usage.count), "bytes",
                     value_count(usage.bytes), "maxBytes", value_count(usage.max_bytes),
                     "forgotten", value_count(usage.forgotten));
}

static json_t *describe_table(const Request *request, const Table *table, uint64_t limit) {
    const TimelineRpc *rpc = request->rpc;
    json_t *isolates = json_array();
    for (size_t i = 0; i < table->matched && i < limit; i++)
        isolates = value_append(isolates, describe_row(rpc, table->rows[i]));
    json_t *status =
        json_pack("{ss so si sb so so so so}", "type", "TimelineStatus", "name",
                  value_string(rpc->name), "pid", (int)rpc->pid, "live", !rpc->file, "isolateCount",
                  value_count(table->count), "matchCount", value_count(table->matched), "total",
                  describe_counts(&table->total), "isolates", isolates);
    return value_merge(status, describe_ended(request));
}

json_t *method_get_status(Request *request) {
    const char *filter = "";
    int64_t limit = INT64_MAX;
    bool busiest_first = false;
    if (!param_string(request, "filter", &filter) ||
        !param_integer(request, "limit", 0, INT64_MAX, &limit) ||
        !param_bool(request, "busiestFirst", &busiest_first))
        return NULL;
    Capture *capture = capture_take(request, &(TimelineSnapshotOptions){.counts_only = true});
    Table table = {0};
    json_t *status = NULL;
    if (capture && fill_table(&table, capture, filter)) {
        qsort(table.rows, table.matched, sizeof *table.rows,
              busiest_first ? compare_activity : compare_ids);
        status = describe_table(request, &table, (uint64_t)limit);
    }
    free(table.rows);
    capture_free(capture);
    return status;
}
