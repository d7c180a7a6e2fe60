#include "runtime/recorder/metrics/table.h"

#include "runtime/base/atomic.h"
#include "runtime/recorder/metrics/hooks.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/storage/slab.h"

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

/* Labels count up, so those of one stream meet only when there are more than the cache holds. */
ALWAYS_INLINE CachedHead *stripe_cached(Stripe *stripe, uint64_t head) {
    uint64_t place = (head >> SLOT_LABEL_SHIFT) + (head >> (SLOT_STREAM_SHIFT - 6));
    return &stripe->cache[place % STRIPE_CACHE_SIZE];
}

/* It is cached by the head that it would have with no flag and no cell. So only a plain span, whose
 * slot says it all, is ever found by its own head: a begin has a flag that stays. */
static NEVER_INLINE void stripe_count_operation(MetricsTable *table, Stripe *stripe,
                                                const Slot *event) {
    Slot room[1 + SLOT_MAX_EXTRA];
    uint64_t elapsed_ns;
    const Slot *naming = event_ends_operation(event, room, &elapsed_ns);
    if (!naming)
        return;
    uint64_t head = slot_make_head(slot_kind(naming), slot_stream(naming), slot_label(naming));
    head |= naming != event ? slot_make_flags(TIMELINE_RECORD_UNFINISHED) : 0;
    CachedHead *cached = stripe_cached(stripe, head);
    Histogram *histogram =
        cached->head == head ? cached->histogram : stripe_find_histogram(table, stripe, naming);
    if (UNLIKELY(!histogram)) {
        METRICS_HOOK(count_loss(slot_isolate(event), LOSS_OF_EVENTS, 1));
        return;
    }
    if (slot_label(naming) != 0)
        *cached = (CachedHead){head, histogram};
    histogram_add(histogram, elapsed_ns);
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
    /* Slot by slot: stepping by each event's size would wait on every load. */
    for (const Slot *slot = slots; slot != end; slot++) {
        const CachedHead *cached = stripe_cached(stripe, slot->head);
        if (LIKELY(cached->head == slot->head && cached->histogram)) {
            histogram_add(cached->histogram, slot->value - slot->start);
        } else if (slot_is_head(slot)) {
            kinds |= 1U << slot_kind(slot);
            if (ENDING_KINDS >> slot_kind(slot) & 1)
                stripe_count_operation(table, stripe, slot);
        }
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
            memset(stripe->cache, 0, sizeof stripe->cache); /* an entry may be half written */
        if ((stripe->lock.mutex.held | stripe->lock.mutex.sleepers) != 0)
            stripe->lock = (Lock){{0}};
    }
    /* A thread of the parent's may have taken one that no stripe has yet. */
    for (SeriesHistogram *histogram = NULL;
         table->is_of_process && (histogram = slab_next(&histogram_slab, histogram));)
        histogram->stored.counts = (Histogram){0};
}
