#include "runtime/formats/import/series.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/base/sort.h"

#include <stdlib.h>

enum {
    GROUP_SIZE = 16, /* ids mostly count up, so a table of groups is small enough for the cache */
    PREFETCH_MOMENTS = 8192 /* short series lie near each other, but in no order that is foreseen */
};

static size_t count_moments(const Series *series) {
    return series->moments.used / sizeof(Moment);
}

bool series_add(Series *series, uint64_t scope, uint64_t id, uint64_t time, uint64_t what) {
    size_t order = count_moments(series);
    if (order == 0 || scope != series->last_scope) {
        series->last_scope = scope;
        series->last_scope_number = numbering_add(&series->scopes, scope, 0);
    }
    uint32_t group = numbering_add(&series->groups, id / GROUP_SIZE, series->last_scope_number);
    Moment *moment = pages_reserve(&series->moments, sizeof *moment);
    if (!moment || series->last_scope_number == NO_NUMBER || group >= UINT32_MAX / GROUP_SIZE ||
        order >= UINT32_MAX) {
        error_out_of_memory();
        return false;
    }
    *moment =
        (Moment){time, what, group * GROUP_SIZE + (uint32_t)(id % GROUP_SIZE), (uint32_t)order};
    series->moments.used += sizeof *moment;
    return true;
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

bool series_consume(Series *series, SeriesFn visit, void *context) {
    const Moment *moments = (const void *)series->moments.bytes;
    size_t count = count_moments(series);
    size_t series_count = (size_t)series->groups.count * GROUP_SIZE;
    /* A counting sort of indices: next[i] moves from the start of series i to its end. */
    uint32_t *next = heap_allocate_zeroed(series_count + 1, sizeof *next);
    uint32_t *sorted = heap_allocate(count * sizeof *sorted);
    bool ok = next && sorted;
    for (size_t i = 0; ok && i < count; i++)
        next[moments[i].series + 1]++;
    for (size_t i = 1; ok && i < series_count; i++)
        next[i] += next[i - 1];
    for (size_t i = 0; ok && i < count; i++)
        sorted[next[moments[i].series]++] = (uint32_t)i;
    ARRAY_OF(Moment) members = {0};
    for (size_t i = 0, first = 0; ok && i < series_count; first = next[i++]) {
        size_t size = next[i] - first;
        if (first + PREFETCH_MOMENTS < count)
            __builtin_prefetch(&moments[first + PREFETCH_MOMENTS]);
        ok = ARRAY_RESERVE(members, size);
        if (size == 0 || !ok)
            continue;
        for (size_t j = 0; j < size; j++)
            members.items[j] = moments[sorted[first + j]];
        sort_by_time(members.items, size, series->may_run_backwards);
        visit(members.items, size, context);
    }
    heap_free(members.items);
    heap_free(next);
    heap_free(sorted);
    series_free(series);
    return ok;
}

void series_free(Series *series) {
    heap_free(series->scopes.keys);
    heap_free(series->groups.keys);
    pages_free(&series->moments);
    *series = (Series){0};
}
