#include "runtime/query/durations.h"

#include "runtime/base/sort.h"

enum {
    DIGIT_BITS = 8,
    MAGNITUDE_BITS = 5,
    MAGNITUDES = (33 - MAGNITUDE_BITS) << MAGNITUDE_BITS,
    HISTOGRAM_BITS = 6, /* so the middle of a bucket is within 1/128 of all that it holds */
    HISTOGRAM_BUCKETS = (65 - HISTOGRAM_BITS) << HISTOGRAM_BITS,
    RANKS = 3
};

static NEVER_INLINE bool start_counting(Durations *durations) {
    durations->tiny_counts = heap_allocate_zeroed(TINY_DURATION_NS, sizeof(uint64_t));
    if (!durations->tiny_counts)
        return false;
    durations->counted_below = TINY_DURATION_NS;
    size_t kept = 0;
    for (size_t i = 0; i < durations->brief.count; i++) {
        uint32_t value = durations->brief.items[i];
        if (value < TINY_DURATION_NS)
            durations->tiny_counts[value]++;
        else
            durations->brief.items[kept++] = value;
    }
    durations->brief.count = kept;
    return true;
}

bool durations_list(Durations *durations, uint64_t nanoseconds) {
    if (UNLIKELY(nanoseconds > UINT32_MAX))
        return ARRAY_PUSH(durations->lengthy, nanoseconds);
    return ARRAY_PUSH(durations->brief, (uint32_t)nanoseconds) &&
           (durations->tiny_counts || durations->brief.count < 2 * TINY_DURATION_NS ||
            start_counting(durations));
}

/* The value that would be at `rank` if they were sorted. Each round counts the values by the
 * leading digit of their range, and goes on with those that have the right one. */
static uint32_t select_rank(uint32_t *values, size_t count, size_t rank) {
    for (;;) {
        uint32_t least = values[0];
        uint32_t most = values[0];
        for (size_t i = 1; i < count; i++) {
            least = LESSER(least, values[i]);
            most = GREATER(most, values[i]);
        }
        if (least == most || rank == 0 || rank == count - 1)
            return rank == 0 ? least : most;
        int shift = GREATER(32 - __builtin_clz(most - least) - DIGIT_BITS, 0);
        size_t counts[1 << DIGIT_BITS] = {0};
        for (size_t i = 0; i < count; i++)
            counts[(values[i] - least) >> shift]++;
        size_t digit = 0;
        for (; rank >= counts[digit]; digit++)
            rank -= counts[digit];
        if (shift == 0)
            return least + (uint32_t)digit;
        for (size_t i = 0, kept = 0; kept < counts[digit]; i++) {
            uint32_t value = values[i];
            if ((value - least) >> shift == digit) {
                values[i] = values[kept];
                values[kept++] = value;
            }
        }
        count = counts[digit];
    }
}

/* A value's leading bits and their place, like a small floating-point number. */
static inline size_t magnitude_of(uint64_t value, int bits) {
    int shift = 63 - __builtin_clzll(value | UINT64_C(1) << bits) - bits;
    return ((size_t)shift << bits) + (size_t)(value >> shift);
}

/* Durations have long tails, which select_rank would take many rounds to shed. This keeps only the
 * values of about the right sizes, and gives each rank among those. Returns how many they are. */
static size_t shortlist(uint32_t *values, size_t count, size_t ranks[RANKS]) {
    size_t counts[MAGNITUDES] = {0};
    bool is_kept[MAGNITUDES] = {false};
    for (size_t i = 0; i < count; i++)
        counts[magnitude_of(values[i], MAGNITUDE_BITS)]++;
    size_t passed = 0;
    size_t shed = 0;
    for (size_t magnitude = 0, next = 0; next < RANKS; magnitude++) {
        passed += counts[magnitude];
        for (; next < RANKS && ranks[next] < passed; next++) {
            ranks[next] -= shed;
            is_kept[magnitude] = true;
        }
        shed += is_kept[magnitude] ? 0 : counts[magnitude];
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t value = values[i];
        values[kept] = value;
        kept += is_kept[magnitude_of(value, MAGNITUDE_BITS)];
    }
    return kept;
}

static int compare_durations(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The index whose count holds the value of this rank. */
static uint64_t select_counted(const uint64_t *counts, uint64_t rank) {
    uint64_t value = 0;
    for (; rank >= counts[value]; value++)
        rank -= counts[value];
    return value;
}

static uint64_t sum_of_counts(const uint64_t *counts, size_t length) {
    uint64_t sum = 0;
    for (size_t i = 0; counts && i < length; i++)
        sum += counts[i];
    return sum;
}

static uint64_t durations_count(const Durations *durations) {
    return sum_of_counts(durations->tiny_counts, TINY_DURATION_NS) + durations->brief.count +
           durations->lengthy.count + sum_of_counts(durations->histogram, HISTOGRAM_BUCKETS);
}

/* ---- Sums ---- */

static bool add_to_sum(Durations *sum, uint64_t nanoseconds, uint64_t times) {
    if (sum->histogram) {
        sum->histogram[magnitude_of(nanoseconds, HISTOGRAM_BITS)] += times;
        return true;
    }
    while (times != 0 && durations_add(sum, nanoseconds))
        times--;
    return times == 0;
}

static bool move_to_sum(Durations *sum, Durations *other) {
    bool ok = true;
    for (size_t i = 0; ok && i < other->counted_below; i++)
        ok = add_to_sum(sum, i, other->tiny_counts[i]);
    for (size_t i = 0; ok && i < other->brief.count; i++)
        ok = add_to_sum(sum, other->brief.items[i], 1);
    for (size_t i = 0; ok && i < other->lengthy.count; i++)
        ok = add_to_sum(sum, other->lengthy.items[i], 1);
    durations_free(other);
    return ok;
}

bool durations_take_in(Durations *sum, Durations *other) {
    if (!sum->histogram && durations_count(sum) + durations_count(other) > MAX_EXACT_SUMMED) {
        Durations exact = *sum;
        *sum = (Durations){.histogram = heap_allocate_zeroed(HISTOGRAM_BUCKETS, sizeof(uint64_t))};
        if (!sum->histogram) {
            *sum = exact;
            return false;
        }
        move_to_sum(sum, &exact);
    }
    return move_to_sum(sum, other);
}

static uint64_t middle_of_bucket(uint64_t bucket) {
    uint64_t shift = GREATER(bucket >> HISTOGRAM_BITS, 1) - 1;
    return ((bucket - (shift << HISTOGRAM_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

/* ---- Percentiles ---- */

static void select_exactly(Durations *durations, const uint64_t ranks[RANKS],
                           uint64_t values[RANKS]) {
    uint64_t tiny = sum_of_counts(durations->tiny_counts, TINY_DURATION_NS);
    size_t brief = durations->brief.count;
    size_t brief_ranks[RANKS];
    for (size_t i = 0; i < RANKS; i++)
        brief_ranks[i] = (size_t)LESSER(GREATER(ranks[i], tiny) - tiny, brief - 1);
    size_t kept =
        brief > MAGNITUDES ? shortlist(durations->brief.items, brief, brief_ranks) : brief;
    sort_items(durations->lengthy.items, durations->lengthy.count, sizeof(uint64_t),
               compare_durations);
    for (size_t i = 0; i < RANKS; i++) {
        if (ranks[i] < tiny)
            values[i] = select_counted(durations->tiny_counts, ranks[i]);
        else if (ranks[i] - tiny < brief)
            values[i] = select_rank(durations->brief.items, kept, brief_ranks[i]);
        else
            values[i] = durations->lengthy.items[ranks[i] - tiny - brief];
    }
}

Percentiles durations_consume(Durations *durations) {
    uint64_t count = durations_count(durations);
    if (count == 0)
        return (Percentiles){0};
    uint64_t ranks[RANKS] = {(count - 1) / 2, count / 2, count - count / 100 - 1}, values[RANKS];
    bool is_approximate = durations->histogram != NULL;
    for (size_t i = 0; is_approximate && i < RANKS; i++)
        values[i] = middle_of_bucket(select_counted(durations->histogram, ranks[i]));
    if (!is_approximate)
        select_exactly(durations, ranks, values);
    durations_free(durations);
    return (Percentiles){values[0] + (values[1] - values[0]) / 2, values[2], is_approximate};
}

void durations_free(Durations *durations) {
    heap_free(durations->tiny_counts);
    heap_free(durations->histogram);
    heap_free(durations->brief.items);
    heap_free(durations->lengthy.items);
    *durations = (Durations){0};
}
