#include "runtime/model/index/time_series.h"

#include "runtime/base/hints.h"

#include <string.h>

enum {
    BLOCK_POINTS = 64,
    BRANCH_CHILDREN = 8,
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

/* ---- Packing. A point is how its time and its value differ from the one before in its block.
 * ----
 */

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

bool time_series_add(TimeSeries *series, uint64_t time, double value) {
    if (series->block_count == 0 ||
        series->nodes.items[series->block_count - 1].sum.count == BLOCK_POINTS) {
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

static void sum_block(const TimeSeries *series, const SeriesNode *block, const Columns *columns,
                      PointSum *sums) {
    const uint8_t *at = series->bytes.items + block->start;
    uint64_t time = 0, bits = 0;
    for (uint64_t left = block->sum.count; left != 0; left--) {
        uint64_t step = take_varint(&at);
        time += step >> 1 ^ -(step & 1);
        bits ^= series->has_values ? __builtin_bswap64(take_varint(&at)) : 0;
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        if (time <= columns->to)
            sum_add(&sums[sum_index(columns, time)], &(PointSum){1, time, time, value, value});
    }
}

/* It recurses as deep as the tree, which is a few levels. NOLINTNEXTLINE(misc-no-recursion) */
static void sum_node(const TimeSeries *series, size_t index, const Columns *columns,
                     PointSum *sums) {
    const SeriesNode *node = &series->nodes.items[index];
    if (node->sum.first > columns->to)
        return;
    size_t first = sum_index(columns, node->sum.first);
    if (node->sum.last <= columns->to && first == sum_index(columns, node->sum.last)) {
        sum_add(&sums[first], &node->sum);
    } else if (index < series->block_count) {
        sum_block(series, node, columns, sums);
    } else {
        size_t end = index + 1 == series->nodes.count ? index : node[1].start;
        for (size_t child = node->start; child != end; child++)
            sum_node(series, child, columns, sums);
    }
}

void time_series_sum(const TimeSeries *series, const Columns *columns, PointSum *sums) {
    memset(sums, 0, (1 + columns->count) * sizeof *sums);
    if (series->nodes.count != 0)
        sum_node(series, series->nodes.count - 1, columns, sums);
}
