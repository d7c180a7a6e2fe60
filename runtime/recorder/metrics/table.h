/* Tables of histograms. The process has one, and so has each isolate that is read by itself, whose
 * names then neither show nor crowd out another's. */
#ifndef TIMELINE_RUNTIME_RECORDER_METRICS_TABLE_H
#define TIMELINE_RUNTIME_RECORDER_METRICS_TABLE_H

#include "runtime/recorder/storage/lock.h"
#include "runtime/trace/metrics.h"

enum {
    PROCESS_STRIPES = 16,
    CACHED_HEAD_BITS = 10,
    CACHED_NAME_BITS = 8,
    CACHED_NAME_WORDS = 14
};

typedef struct CachedHead {
    Word head;
    Histogram *histogram;
} CachedHead;

/* For a span whose name was copied into its first cell. */
typedef struct CachedName {
    CachedHead span;
    Word cell[CACHED_NAME_WORDS];
} CachedName;

typedef struct StripeCache {
    CachedHead heads[1 << CACHED_HEAD_BITS];
    CachedName names[1 << CACHED_NAME_BITS];
} __attribute__((aligned(64))) StripeCache;

/* The histograms that some of the threads count into, so that threads seldom meet. */
typedef struct Stripe {
    Lock lock; /* it comes after an isolate's */
    struct SeriesHistogram *histograms[MOST_SERIES + 1];
    StripeCache cache;
} Stripe;

typedef struct MetricsTable {
    SeriesTable series; /* added to under labels_lock, which a fork holds */
    bool is_of_process;
    uint32_t stripe_count;
    Stripe stripes[];
} MetricsTable;

/* NULL if there is no memory. */
MetricsTable *metrics_table_create(bool is_of_process);
void metrics_table_free(MetricsTable *table);

/* The series of a name, which it adds if there is room. */
uint32_t metrics_table_series(MetricsTable *table, const SeriesName *name);

/* Counts the operations that these whole events end. Returns whether any event is a counter. */
bool metrics_table_count(MetricsTable *table, uint32_t writer_number, const Slot *slots,
                         const Slot *end);

void metrics_table_read(MetricsTable *table, MetricsReading *reading);

/* A forked child starts from 0. */
void metrics_table_after_fork(MetricsTable *table);

#endif
