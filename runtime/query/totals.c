#include "runtime/query/totals.h"

#include "runtime/base/sort.h"
#include "runtime/query/query.h"

enum {
    FAN_OUT = 8,
    TOTALS_PER_BUCKET = BUCKET_EVENTS / 32 /* which holds them under 2 bytes for each event */
};

static bool add_total(TotalsIndex *index, Totals *sum, const Total *more) {
    size_t key = (size_t)more->site * ROW_KINDS + more->kind;
    if (!ARRAY_REACH(index->places, key))
        return false;
    uint32_t *place = &index->places.items[key];
    if (*place >= sum->count || sum->items[*place].site != more->site ||
        sum->items[*place].kind != more->kind) {
        *place = (uint32_t)sum->count;
        return ARRAY_PUSH(*sum, *more);
    }
    Total *total = &sum->items[*place];
    bool is_longer = total->count == 0 ||
                     is_longer_run(more->max_ns, more->max_start, total->max_ns, total->max_start);
    if (more->count != 0 && is_longer) {
        total->max_ns = more->max_ns;
        total->max_start = more->max_start;
    }
    total->total_ns += more->total_ns;
    total->self_ns += more->self_ns;
    total->open_ns += more->open_ns;
    total->count += more->count;
    return true;
}

static bool add_kept(TotalsIndex *index, Totals *sum, const Totals *kept) {
    bool ok = true;
    for (size_t i = 0; ok && i < kept->count; i++)
        ok = add_total(index, sum, &kept->items[i]);
    return ok;
}

static bool add_walked(TotalsIndex *index, Totals *sum, TimeRange range) {
    Answer *answer = query_run(&(Query){.range = range, .leaves_rows_unsorted = true},
                               index->models->items, index->models->count);
    bool ok = answer && (sum->count != 0 || ARRAY_RESERVE(*sum, answer->rows.count));
    for (size_t i = 0; ok && i < answer->rows.count; i++) {
        const Row *row = &answer->rows.items[i];
        if (!row->is_listed)
            continue;
        Total total = {row->total_ns,
                       row->self_ns,
                       row->open_ns,
                       row->count,
                       row->max_ns,
                       row->max_start,
                       sites_add(&index->sites, &row->site),
                       row->kind};
        ok = total.site != NO_NUMBER && add_total(index, sum, &total);
    }
    answer_free(answer);
    return ok;
}

/* Adds an empty sum to a level. NULL if out of memory. */
static Totals *add_sum(TotalsIndex *index, size_t level) {
    size_t last = index->levels[level].count;
    return ARRAY_REACH(index->levels[level], last) ? &index->levels[level].items[last] : NULL;
}

static bool build_lowest_level(TotalsIndex *index, const BucketEdges *edges) {
    for (size_t at = 0; at < edges->count;) {
        if (!ARRAY_PUSH(index->edges, edges->items[at]))
            return false;
        size_t kept = index->levels[0].count;
        size_t names = kept != 0 ? index->levels[0].items[kept - 1].count : 0;
        size_t next = at + 1 + names / TOTALS_PER_BUCKET;
        if (next >= edges->count)
            break;
        Totals *sum = add_sum(index, 0);
        if (!sum || !add_walked(index, sum, (TimeRange){edges->items[at], edges->items[next]}))
            return false;
        at = next;
    }
    return true;
}

bool totals_index_build(TotalsIndex *index, const BucketEdges *edges) {
    bool ok = build_lowest_level(index, edges);
    for (size_t level = 1; level < TOTALS_LEVELS; level++) {
        for (size_t first = 0; ok && first + FAN_OUT <= index->levels[level - 1].count;
             first += FAN_OUT) {
            Totals *sum = add_sum(index, level);
            ok = sum != NULL;
            for (size_t i = first; ok && i < first + FAN_OUT; i++)
                ok = add_kept(index, sum, &index->levels[level - 1].items[i]);
        }
    }
    if (!ok)
        totals_index_free(index);
    return ok;
}

void totals_index_free(TotalsIndex *index) {
    for (size_t level = 0; level < TOTALS_LEVELS; level++) {
        for (size_t i = 0; i < index->levels[level].count; i++)
            heap_free(index->levels[level].items[i].items);
        heap_free(index->levels[level].items);
    }
    heap_free(index->edges.items);
    heap_free(index->places.items);
    sites_free(&index->sites);
    *index = (TotalsIndex){.models = index->models};
}

static bool add_buckets(TotalsIndex *index, Totals *sum, BucketRange buckets) {
    bool ok = true;
    size_t first = buckets.first, end = buckets.end;
    for (size_t level = 0; ok && first < end; level++, first /= FAN_OUT, end /= FAN_OUT) {
        while (ok && first < end && first % FAN_OUT != 0)
            ok = add_kept(index, sum, &index->levels[level].items[first++]);
        while (ok && first < end && end % FAN_OUT != 0)
            ok = add_kept(index, sum, &index->levels[level].items[--end]);
    }
    return ok;
}

static inline int compare_totals(const void *left, const void *right) {
    const Total *a = left, *b = right;
    ORDER_BY(a->kind, b->kind);
    ORDER_BY(b->self_ns, a->self_ns);
    ORDER_BY(b->total_ns, a->total_ns);
    return COMPARE(a->site, b->site);
}

bool totals_find(TotalsIndex *index, TimeRange range, Totals *totals) {
    BucketRange buckets = buckets_within(&index->edges, range);
    bool ok = false;
    if (buckets.first == buckets.end) {
        ok = add_walked(index, totals, range);
    } else {
        TimeRange before = {range.from, index->edges.items[buckets.first]};
        TimeRange after = {index->edges.items[buckets.end], range.to};
        ok = add_buckets(index, totals, buckets) &&
             (before.from == before.to || add_walked(index, totals, before)) &&
             (after.from == after.to || add_walked(index, totals, after));
    }
    SORT_INLINE(*totals, compare_totals);
    return ok;
}
