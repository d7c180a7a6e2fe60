#include "runtime/recorder/metrics/table.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hash.h"
#include "runtime/recorder/metrics/hooks.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/storage/slab.h"
#include "runtime/trace/cells.h"

#include <string.h>

typedef struct Series {
    StoredSeries stored;
    SlabLinks links;
} Series;

typedef struct SeriesHistogram {
    StoredHistogram stored;
    SlabLinks links;
} __attribute__((aligned(64))) SeriesHistogram;

/* These numbers of items fill their regions, whose sizes are rounded up. */
static Slab series_slab = SLAB_OF(Series, REGION_SERIES, 15);
static Slab histogram_slab = SLAB_OF(SeriesHistogram, REGION_HISTOGRAMS, 31);

MetricsTable *metrics_table_create(bool is_of_process) {
    uint32_t stripes = is_of_process ? PROCESS_STRIPES : 1;
    MetricsTable *table = region_take(sizeof *table + stripes * sizeof(Stripe));
    if (table) {
        table->is_of_process = is_of_process;
        table->stripe_count = stripes;
    }
    return table;
}

void metrics_table_free(MetricsTable *table) {
    for (uint32_t series = 0; series <= table->series.count; series++) {
        uintptr_t name = (uintptr_t)table->series.names[series];
        if (name != 0) /* NOLINTNEXTLINE(performance-no-int-to-ptr): drops const */
            slab_give(&series_slab, (Series *)(name - offsetof(Series, stored.name)));
        for (uint32_t i = 0; i < table->stripe_count; i++) {
            if (table->stripes[i].histograms[series])
                slab_give(&histogram_slab, table->stripes[i].histograms[series]);
        }
    }
    region_give(table);
}

static COLD uint32_t table_add_series(MetricsTable *table, const SeriesName *name) {
    lock_acquire(&labels_lock);
    uint32_t number = series_table_find(&table->series, name);
    Series *series = number == NEW_SERIES ? slab_take(&series_slab) : NULL;
    if (series) {
        series->stored.name = *name;
        number = series_table_add(&table->series, &series->stored.name);
        /* Release: pairs with the reads of another process, in metrics_reader.c. */
        STORE_RELEASE(series->stored.number, table->is_of_process ? number : 0);
    }
    lock_release(&labels_lock);
    return number != NEW_SERIES ? number : OVERFLOW_SERIES;
}

uint32_t metrics_table_series(MetricsTable *table, const SeriesName *name) {
    uint32_t number = series_table_find(&table->series, name);
    return LIKELY(number != NEW_SERIES) ? number : table_add_series(table, name);
}

/* ---- Counting ---- */

/* NULL if there is no memory. */
static NEVER_INLINE Histogram *stripe_find_histogram(MetricsTable *table, Stripe *stripe,
                                                     const Slot *event) {
    SeriesName name;
    series_name_of(event, label_find(slot_label(event)), &name);
    uint32_t series = metrics_table_series(table, &name);
    SeriesHistogram *histogram = stripe->histograms[series];
    if (UNLIKELY(!histogram) && (histogram = slab_take(&histogram_slab))) {
        histogram->stored.counts = (Histogram){0};
        /* Release: as in table_add_series. */
        STORE_RELEASE(histogram->stored.series_plus_one, table->is_of_process ? series + 1 : 0);
        stripe->histograms[series] = histogram;
    }
    return histogram ? &histogram->stored.counts : NULL;
}

ALWAYS_INLINE size_t place_of_head(uint64_t head) {
    return (size_t)(head * HASH_SPREAD >> (64 - CACHED_HEAD_BITS));
}

/* The entry for an event with cells, if the first is its name. Names that are alike mostly differ
 * in their length, their start or their end. */
ALWAYS_INLINE CachedName *place_of_name(StripeCache *cache, const Slot *event) {
    const Word *cell = slot_cells(event);
    uint64_t ending;
    memcpy(&ending, (const char *)cell + cell_length(*cell), sizeof ending);
    uint64_t hash = (event->head + *cell + cell[1] * 2 + ending) * HASH_SPREAD;
    return &cache->names[hash >> (64 - CACHED_NAME_BITS)];
}

/* Each head has two places, so that two which share one are both still quick. */
static Histogram *stripe_find_by_head(MetricsTable *table, Stripe *stripe, uint64_t head,
                                      const Slot *naming) {
    CachedHead *first = &stripe->cache.heads[place_of_head(head)];
    CachedHead *second = &stripe->cache.heads[place_of_head(head) ^ 1];
    if (first->head == head || second->head == head)
        return (first->head == head ? first : second)->histogram;
    Histogram *histogram = stripe_find_histogram(table, stripe, naming);
    if (histogram && first->head != 0)
        *second = *first;
    if (histogram)
        *first = (CachedHead){head, histogram};
    return histogram;
}

static Histogram *stripe_find_by_name(MetricsTable *table, Stripe *stripe, const Slot *naming,
                                      bool is_span) {
    Histogram *histogram = stripe_find_histogram(table, stripe, naming);
    const Word *cell = slot_cells(naming);
    if (histogram && is_span && slot_size(naming) > 1 && cell_type(*cell) == CELL_NAME &&
        cell_size(*cell) <= CACHED_NAME_WORDS) {
        CachedName *cached = place_of_name(&stripe->cache, naming);
        cached->span = (CachedHead){naming->head, histogram};
        memcpy(cached->cell, cell, cell_size(*cell) * sizeof(Word));
    }
    return histogram;
}

static NEVER_INLINE void stripe_count_operation(MetricsTable *table, Stripe *stripe,
                                                const Slot *event) {
    Slot room[1 + SLOT_MAX_EXTRA];
    uint64_t elapsed_ns;
    const Slot *naming = event_ends_operation(event, room, &elapsed_ns);
    if (!naming)
        return;
    /* A begin is cached with a flag that none has in a block, so that it is never counted itself.
     */
    uint64_t head =
        naming->head | (naming != event ? slot_make_flags(TIMELINE_RECORD_UNFINISHED) : 0);
    Histogram *histogram = slot_label(naming) != 0
                               ? stripe_find_by_head(table, stripe, head, naming)
                               : stripe_find_by_name(table, stripe, naming, naming == event);
    if (LIKELY(histogram))
        histogram_add(histogram, elapsed_ns);
    else
        METRICS_HOOK(count_loss(slot_isolate(event), LOSS_OF_EVENTS, 1));
}

/* The slot after an event's first cell, if that is the cached name; else NULL. The loop is unrolled
 * so that a branch gives the answer, and the next event's loads do not wait for this one's. */
ALWAYS_INLINE const Slot *after_cached_name(const CachedName *cached, const Slot *event) {
    const Word *cell = slot_cells(event);
    size_t length = cell_length(*cell), at = 0;
#pragma GCC unroll 8
    while (at != CACHED_NAME_WORDS) {
        if (UNLIKELY(cell[at] != cached->cell[at]) ||
            UNLIKELY(cell[at + 1] != cached->cell[at + 1]))
            return NULL;
        at += CELL_WORDS;
        if (length <= (at - 1) * sizeof(Word))
            return event + 1 + cells_slots(at);
    }
    return NULL;
}

/* The two cells that tell of earlier pieces are side by side, so one of them starts a slot. Text
 * that looks like one only costs time. */
ALWAYS_INLINE bool may_tell_of_pieces(const Slot *slot) {
    return slot->head == CELL_FIRST_START || slot->head == CELL_EARLIER_NS;
}

/* The slot after a span; or NULL if it may have had earlier pieces. It goes slot by slot, as a step
 * by its size would wait on a load. */
ALWAYS_INLINE const Slot *after_whole_span(const Slot *span, uint64_t head) {
    uint64_t extra = head & slot_make_extra(SLOT_MAX_EXTRA);
    if (extra == 0)
        return span + 1;
    if (UNLIKELY(may_tell_of_pieces(span + 1)))
        return NULL;
    if (extra == slot_make_extra(1))
        return span + 2;
    const Slot *slot = span + 2;
    for (; LIKELY(!may_tell_of_pieces(slot)); slot++) {
        if (LIKELY((extra -= slot_make_extra(1)) == slot_make_extra(1)))
            return slot + 1;
    }
    return NULL;
}

/* Counts spans for as long as they have copied names that are cached, and returns the next event.
 * It is apart so that neither loop is short of registers. */
static NEVER_INLINE const Slot *count_copied_names(StripeCache *cache, const Slot *event,
                                                   const Slot *end) {
    while (event != end && slot_size(event) > 1) {
        const CachedName *cached = place_of_name(cache, event);
        const Slot *next =
            LIKELY(cached->span.head == event->head) ? after_cached_name(cached, event) : NULL;
        if (UNLIKELY(!next))
            break;
        for (; next != end && UNLIKELY(!slot_is_head(next)); next++) {
            if (UNLIKELY(may_tell_of_pieces(next)))
                return event;
        }
        histogram_add(cached->span.histogram, event->value - event->start);
        event = next;
    }
    return event;
}

bool metrics_table_count(MetricsTable *table, uint32_t writer_number, const Slot *slots,
                         const Slot *end) {
    enum {
        ENDING_KINDS =
            1 << TIMELINE_KIND_SPAN | 1 << TIMELINE_KIND_ASYNC_END | 1 << TIMELINE_KIND_FRAME,
        COUNTER_KINDS =
            1 << TIMELINE_KIND_COUNTER | 1 << SLOT_KIND_COUNTER_UINT | 1 << SLOT_KIND_COUNTER_DOUBLE
    };
    Stripe *stripe = &table->stripes[writer_number % table->stripe_count];
    uint32_t kinds = 0;
    lock_acquire(&stripe->lock);
    for (const Slot *event = slots, *next; event != end; event = next) {
        uint64_t head = event->head;
        const CachedHead *cached = &stripe->cache.heads[place_of_head(head)];
        if (LIKELY(cached->head == head) && LIKELY(next = after_whole_span(event, head))) {
            histogram_add(cached->histogram, event->value - event->start);
            continue;
        }
        if (slot_label(event) == 0 &&
            (next = count_copied_names(&stripe->cache, event, end)) != event)
            continue;
        kinds |= 1U << slot_kind(event);
        if (ENDING_KINDS >> slot_kind(event) & 1)
            stripe_count_operation(table, stripe, event);
        for (next = event + 1; next != end && !slot_is_head(next);)
            next++;
    }
    lock_release(&stripe->lock);
    return (kinds & COUNTER_KINDS) != 0;
}

/* ---- Reading, and forks ---- */

void metrics_table_read(MetricsTable *table, MetricsReading *reading) {
    reading->names = table->series.names;
    /* No memory may be taken under a lock. */
    if (!ARRAY_RESERVE(reading->series, MOST_SERIES + 1)) {
        reading->failed = true;
        return;
    }
    for (Stripe *stripe = table->stripes; stripe != table->stripes + table->stripe_count;
         stripe++) {
        lock_acquire(&stripe->lock);
        uint32_t count = LOAD_ACQUIRE(table->series.count); /* pairs with series_table_add */
        for (uint32_t series = 0; series <= count; series++) {
            if (stripe->histograms[series])
                metrics_reading_add_counts(reading, series,
                                           &stripe->histograms[series]->stored.counts);
        }
        lock_release(&stripe->lock);
    }
}

void metrics_table_after_fork(MetricsTable *table) {
    for (Stripe *stripe = table->stripes; stripe != table->stripes + table->stripe_count;
         stripe++) {
        /* Most are only read, so that their pages stay shared with the parent. */
        if (stripe->lock.mutex.held != 0)
            memset(&stripe->cache, 0, sizeof stripe->cache); /* an entry may be half written */
        if ((stripe->lock.mutex.held | stripe->lock.mutex.sleepers) != 0)
            stripe->lock = (Lock){{0}};
    }
    /* A thread of the parent's may have taken one that no stripe has yet. */
    for (SeriesHistogram *histogram = NULL;
         table->is_of_process && (histogram = slab_next(&histogram_slab, histogram));)
        histogram->stored.counts = (Histogram){0};
}
