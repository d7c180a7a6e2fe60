#include "tools/timeline/series.h"

#include "tools/timeline/tool.h"

#include <stdlib.h>

void series_add(Series *series, uint64_t scope, uint64_t id, uint64_t time, uint64_t what) {
    uint32_t scope_number = need_number(numbering_add(&series->scopes, scope, 0));
    uint32_t number = need_number(numbering_add(&series->numbers, id, scope_number));
    need(series->moments.count < UINT32_MAX);
    uint32_t order = (uint32_t)series->moments.count;
    PUSH(series->moments, (Moment){time, what, number, order});
}

static int compare_moments(const void *left, const void *right) {
    const Moment *a = left;
    const Moment *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

static void sort_by_time(Moment *moments, size_t count, bool may_run_backwards) {
    bool falls = false;
    bool rises = false;
    for (size_t i = 1; i < count; i++) {
        falls |= moments[i].time < moments[i - 1].time;
        rises |= moments[i].time > moments[i - 1].time;
    }
    if (!falls)
        return;
    for (size_t i = 0; may_run_backwards && !rises && i < count; i++)
        moments[i].order = ~moments[i].order;
    qsort(moments, count, sizeof *moments, compare_moments);
}

void series_consume(Series *series, SeriesFn visit, void *context) {

    /* A counting sort: next[i] moves from the start of series i to its end. */
    size_t count = series->moments.count;
    uint32_t *next = heap_allocate_zeroed((size_t)series->numbers.count + 1, sizeof *next);
    Moment *sorted = heap_allocate(count * sizeof *sorted);
    need(next && sorted);
    for (size_t i = 0; i < count; i++)
        next[series->moments.items[i].series + 1]++;
    for (size_t i = 1; i < series->numbers.count; i++)
        next[i] += next[i - 1];
    for (size_t i = 0; i < count; i++)
        sorted[next[series->moments.items[i].series]++] = series->moments.items[i];
    size_t series_count = series->numbers.count;
    bool may_run_backwards = series->may_run_backwards;
    series_free(series);
    for (size_t i = 0, first = 0; i < series_count; first = next[i++]) {
        sort_by_time(sorted + first, next[i] - first, may_run_backwards);
        visit(sorted + first, next[i] - first, context);
    }
    heap_free(next);
    heap_free(sorted);
}

void series_free(Series *series) {
    heap_free(series->scopes.keys);
    heap_free(series->numbers.keys);
    heap_free(series->moments.items);
    *series = (Series){0};
}
