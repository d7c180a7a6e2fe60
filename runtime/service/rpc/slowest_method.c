/* getSlowest: the lists of `timeline slowest`, for a range. */
#include "runtime/base/sort.h"
#include "runtime/service/rpc/bar_values.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/values.h"
#include "runtime/service/rpc/view.h"

enum {
    DEFAULT_OPERATIONS = 20,
    MAX_OPERATIONS = 1000
};

/* The lists of several models as one. It borrows their operations. */
static bool list_join(SlowList *into, const SlowList *list) {
    into->count += list->count;
    for (size_t i = 0; i < list->longest.count; i++) {
        if (!ARRAY_PUSH(into->longest, list->longest.items[i]))
            return false;
    }
    return true;
}

static json_t *describe_list(const Request *request, SlowList *list, size_t limit) {
    sort_items(list->longest.items, list->longest.count, sizeof(SlowOperation),
               highlights_longest_first);
    json_t *operations = json_array();
    for (size_t i = 0; i < LESSER(list->longest.count, limit); i++)
        operations = value_append(operations, describe_slow(request, &list->longest.items[i]));
    return json_pack("{so so}", "count", value_count(list->count), "longest", operations);
}

static json_t *answer_with_slowest(Request *request, View *view, TimeRange range) {
    int64_t limit = DEFAULT_OPERATIONS;
    if (!param_integer(request, "limit", 1, MAX_OPERATIONS, &limit))
        return NULL;
    /* One walk chooses the operations, and another shares out their time. */
    task_begin_stage(request->task, "scanning", 2 * view_slots(view, range));
    Slowest *each = heap_allocate_zeroed(view->models.count, sizeof *each);
    SlowList finished = {0}, unfinished = {0};
    bool ok = each != NULL;
    for (size_t i = 0; ok && i < view->models.count; i++)
        ok = slowest_find(&each[i], view->models.items[i], &(Filter){0}, range, (uint64_t)limit) &&
             list_join(&finished, &each[i].finished) && list_join(&unfinished, &each[i].unfinished);
    json_t *result = ok ? json_pack("{ss so so}", "type", "Slowest", "finished",
                                    describe_list(request, &finished, (size_t)limit), "open",
                                    describe_list(request, &unfinished, (size_t)limit))
                        : NULL;
    for (size_t i = 0; each && i < view->models.count; i++)
        slowest_free(&each[i]);
    heap_free(finished.longest.items);
    heap_free(unfinished.longest.items);
    heap_free(each);
    return result;
}

json_t *method_get_slowest(Request *request) {
    return view_ask(request, answer_with_slowest);
}
