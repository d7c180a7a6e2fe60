#include "runtime/model/index/time_series.h"

#include "runtime/base/hints.h"

#include <string.h>

enum {
    BLOCK_POINTS = 64,
    FEWEST_BLOCK_POINTS = 16,
    BRANCH_CHILDREN = 8,
    BATCH_NODES = 16 * BRANCH_CHILDREN,
    MAX_POINT_BYTES = 20
};

ALWAYS_INLINE void sum_add(PointSum *sum, const PointSum *more) {
    if (sum->count == 0) {
        *sum = *more;
        return;
    }
    sum->count += more->count;
    sum->first = LESSER(sum->first, more->first);
    sum->highest = GREATER(sum->highest, more->highest);
    sum->latest = more->last >= sum->last ? more->latest : sum->latest;
    sum->last = GREATER(sum->last, more->last);
}

/* ---- Packing: each point as its difference from the one before in its block ---- */

static inline uint8_t *put_varint(uint8_t *at, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at = (uint8_t)number;
    return at + 1;
}

static inline uint64_t take_varint(const uint8_t **at) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

/* A point that leaps back over its whole block begins another stretch of time. In one block with
 * the last stretch, it would make every question about the time between unpack them. */
static inline bool needs_new_block(const TimeSeries *series, uint64_t time) {
    if (series->block_count == 0)
        return true;
    const PointSum *block = &series->nodes.items[series->block_count - 1].sum;
    bool leaps = series->previous_time == block->last ? time < block->first : time > block->last;
    return block->count == BLOCK_POINTS || (leaps && block->count >= FEWEST_BLOCK_POINTS);
}

bool time_series_add(TimeSeries *series, uint64_t time, double value) {
    if (needs_new_block(series, time)) {
        if (!ARRAY_PUSH(series->nodes, (SeriesNode){.start = series->bytes.count}))
            return false;
        series->block_count++;
        series->previous_time = series->previous_bits = 0;
    }
    if (!ARRAY_RESERVE(series->bytes, MAX_POINT_BYTES))
        return false;
    uint64_t step = time - series->previous_time, bits = 0;
    uint8_t *at = put_varint(series->bytes.items + series->bytes.count, step << 1 ^ -(step >> 63));
    memcpy(&bits, &value, sizeof bits);
    /* A whole number differs from its neighbours in its high bytes, and a varint drops those. */
    if (series->has_values)
        at = put_varint(at, __builtin_bswap64(bits ^ series->previous_bits));
    series->bytes.count = (size_t)(at - series->bytes.items);
    series->previous_time = time;
    series->previous_bits = bits;
    sum_add(&series->nodes.items[series->block_count - 1].sum,
            &(PointSum){1, time, time, value, value});
    return true;
}

bool time_series_finish(TimeSeries *series) {
    for (size_t child = 0, level_end = series->nodes.count; level_end - child > 1;
         level_end = series->nodes.count) {
        while (child != level_end) {
            SeriesNode branch = {.start = child};
            for (; child != level_end && child - branch.start < BRANCH_CHILDREN; child++)
                sum_add(&branch.sum, &series->nodes.items[child].sum);
            if (!ARRAY_PUSH(series->nodes, branch))
                return false;
        }
    }
    return true;
}

void time_series_free(TimeSeries *series) {
    heap_free(series->bytes.items);
    heap_free(series->nodes.items);
}

/* ---- Summing ---- */

/* An index in the sums, for a time that is not after the columns. */
static inline size_t sum_index(const Columns *columns, uint64_t time) {
    return time < columns->from ? 0 : 1 + column_at(columns, time);
}

static void sum_block(const TimeSeries *series, const SeriesNode *block, Columns columns,
                      PointSum *sums) {
    const uint8_t *at = series->bytes.items + block->start;
    uint64_t time = 0, bits = 0;
    for (uint64_t left = block->sum.count; left != 0; left--) {
        uint64_t step = take_varint(&at);
        time += step >> 1 ^ -(step & 1);
        if (!series->has_values) {
            if (time <= columns.to)
                sums[sum_index(&columns, time)].count++;
            continue;
        }
        bits ^= __builtin_bswap64(take_varint(&at));
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        if (time <= columns.to)
            sum_add(&sums[sum_index(&columns, time)], &(PointSum){1, time, time, value, value});
    }
}

/* Adds the node if it lies in one column. Returns whether its parts must be looked at instead. */
static inline bool add_unless_split(const SeriesNode *node, const Columns *columns,
                                    PointSum *sums) {
    if (node->sum.first > columns->to)
        return false;
    size_t first = sum_index(columns, node->sum.first);
    if (node->sum.last > columns->to || first != sum_index(columns, node->sum.last))
        return true;
    sum_add(&sums[first], &node->sum);
    return false;
}

/* A long series is in no cache, so this takes nodes of one level in batches, whose memory is
 * fetched at once. It recurses only as deep as the tree. NOLINTNEXTLINE(misc-no-recursion) */
static void sum_nodes(const TimeSeries *series, size_t *batch, size_t count, const Columns *columns,
                      PointSum *sums) {
    const SeriesNode *nodes = series->nodes.items;
    size_t split = 0;
    for (size_t i = 0; i < count; i++) {
        if (!add_unless_split(&nodes[batch[i]], columns, sums))
            continue;
        if (batch[i] < series->block_count)
            __builtin_prefetch(series->bytes.items + nodes[batch[i]].start);
        batch[split++] = batch[i];
    }
    size_t children[BATCH_NODES], child_count = 0;
    for (size_t i = 0; i < split; i++) {
        const SeriesNode *node = &nodes[batch[i]];
        if (batch[i] < series->block_count) {
            sum_block(series, node, *columns, sums);
            continue;
        }
        size_t end = batch[i] + 1 == series->nodes.count ? batch[i] : node[1].start;
        for (size_t child = node->start; child != end; child++) {
            __builtin_prefetch(&nodes[child]);
            children[child_count++] = child;
        }
        if (child_count + BRANCH_CHILDREN > BATCH_NODES || i + 1 == split) {
            sum_nodes(series, children, child_count, columns, sums);
            child_count = 0;
        }
    }
}

void time_series_sum(const TimeSeries *series, const Columns *columns, PointSum *sums) {
    memset(sums, 0, (1 + columns->count) * sizeof *sums);
    if (series->nodes.count != 0)
        sum_nodes(series, &(size_t){series->nodes.count - 1}, 1, columns, sums);
}
