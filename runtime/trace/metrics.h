/* What metrics count, and how a process keeps the counts. The recorder counts a thread's events as
 * they leave its block. A reader in another process counts those that are still there by the same
 * rules, so the rules are here. */
#ifndef TIMELINE_RUNTIME_TRACE_METRICS_H
#define TIMELINE_RUNTIME_TRACE_METRICS_H

#include "runtime/base/hints.h"
#include "runtime/trace/trace.h"

#include <timeline/isolate.h>

/* ---- Histograms ---- */

enum {
    HISTOGRAM_BOUNDS = 25,
    HISTOGRAM_FIRST_BOUND_NS = 1000
};

/* 1, 2.5 and 5 times each power of ten, up to 100 s. */
extern const uint64_t histogram_bounds_ns[HISTOGRAM_BOUNDS];

/* Each bucket has the times above the bound before it, up to its own. The last has no bound. */
typedef struct Histogram {
    Word sum_ns;
    Word buckets[HISTOGRAM_BOUNDS + 1];
} Histogram;

/* For each count of bits, the first bucket that a time with so many can be in. */
extern const uint8_t histogram_buckets_by_bits[64];

/* Each bound is at least twice the one before, so one comparison settles the bucket. */
ALWAYS_INLINE void histogram_add(Histogram *histogram, uint64_t elapsed_ns) {
    histogram->sum_ns += elapsed_ns;
    if (LIKELY(elapsed_ns <= HISTOGRAM_FIRST_BOUND_NS)) {
        histogram->buckets[0]++;
        return;
    }
    size_t bucket = histogram_buckets_by_bits[63 - __builtin_clzll(elapsed_ns)];
    histogram->buckets[bucket +
                       (bucket != HISTOGRAM_BOUNDS && elapsed_ns > histogram_bounds_ns[bucket])]++;
}

/* ---- Series ---- */

typedef enum SeriesKind {
    SERIES_OF_SPANS,
    SERIES_OF_ASYNC,
    SERIES_OF_FRAMES,
    SERIES_OF_COUNTER,
    SERIES_KINDS /* also for an event that belongs to none */
} SeriesKind;

enum {
    MOST_SERIES = 500,
    SERIES_TEXT_BYTES = 252,
    OVERFLOW_SERIES = 0, /* it stands for the names that found no room */
    NEW_SERIES = MOST_SERIES + 1
};

/* As a row of a report, it has a file and a line only for a script's function. */
typedef struct SeriesName {
    uint32_t line;
    uint8_t kind, stream, name_length, file_length;
    char text[2 * SERIES_TEXT_BYTES]; /* the name, and then the file, with no NUL */
} SeriesName;

SeriesKind series_kind_of(const Slot *event);

/* Names the series of a whole span, begin, frame mark or counter. `label` is its own, or NULL. */
void series_name_of(const Slot *event, const Label *label, SeriesName *name);
bool series_names_are_equal(const SeriesName *one, const SeriesName *other);

/* Whether a name that was read from outside may be used. */
bool series_name_is_sound(const SeriesName *name);

/* How many series each kind of each stream has. */
typedef uint16_t SeriesShares[TIMELINE_MAX_STREAMS][SERIES_KINDS];

/* Numbers names from 1. Zeroed, it is empty. One thread at a time may add, while any find. */
typedef struct SeriesTable {
    uint32_t count;
    SeriesShares shares;
    uint16_t index[2 * MOST_SERIES + 24];
    const SeriesName *names[MOST_SERIES + 1];
} SeriesTable;

/* Each kind of each stream takes no more room than it leaves free, so that a flood of names in one
 * cannot crowd out the others. */
static inline bool series_share_has_room(size_t share, size_t count, size_t most) {
    return share + count < most;
}

/* The name's number; or NEW_SERIES if it may be added; or else OVERFLOW_SERIES, for good. */
uint32_t series_table_find(const SeriesTable *table, const SeriesName *name);

/* The name must last as long as the table. */
uint32_t series_table_add(SeriesTable *table, const SeriesName *name);

/* ---- Events ---- */

/* If a whole event of a block ends an operation, returns the event that names it, and else NULL.
 * `room` is for the largest event. */
const Slot *event_ends_operation(const Slot *event, Slot *room, uint64_t *elapsed_ns);

double counter_event_value(const Slot *event);

/* ---- In a crash file (crash_layout.h) ---- */

typedef enum MetricsLoss {
    LOSS_OF_EVENTS,        /* dropped by the recorder */
    LOSS_OF_QUEUED_EVENTS, /* dropped by a recording, a sink or a feed */
    LOSS_OF_BEGINS,        /* past the caps on what is open */
    LOSS_OF_NAMES,         /* StoredProcess has this one */
    METRICS_LOSSES
} MetricsLoss;

typedef struct StoredMetrics {
    Word losses[METRICS_LOSSES];
    char folder[sizeof((TimelineTrace){0}).metrics_folder];
} StoredMetrics;

typedef struct StoredSeries {
    Word number; /* written last; 0 while unused, or if it is not the whole process's */
    SeriesName name;
} StoredSeries;

/* A series has one for each group of threads. StoredBlock.counted_until is raised before they are,
 * so a reader that takes these first and the blocks afterwards counts nothing twice. */
typedef struct StoredHistogram {
    Word series_plus_one; /* written last; 0 as in StoredSeries */
    Histogram counts;
} StoredHistogram;

/* The latest value of one isolate's counter. */
typedef struct StoredCounter {
    Word isolate; /* written last; 0 while unused */
    Word time;
    double value;
    SeriesName name; /* its kind is SERIES_KINDS if it stands for those that found no room */
} StoredCounter;

/* ---- A reading of one process, or one isolate ---- */

/* The sum is in floating point, as those of many threads and processes could pass 64 bits. */
typedef struct SeriesFigures {
    uint64_t buckets[HISTOGRAM_BOUNDS + 1];
    double sum_ns;
    uint64_t open;
    uint64_t isolates; /* that have the counter */
    double value;      /* their latest values, added up */
} SeriesFigures;

void series_figures_add(SeriesFigures *figures, const SeriesFigures *more);
uint64_t series_figures_count(const SeriesFigures *figures);
bool series_figures_are_empty(const SeriesFigures *figures);

typedef struct CounterValue {
    uint32_t series, isolate;
    uint64_t time;
    double value;
} CounterValue;

/* Zeroed, it is empty. */
typedef struct TimelineMetrics_ {
    const SeriesName *const *names; /* by series */
    const char *streams[TIMELINE_MAX_STREAMS];
    ARRAY_OF(SeriesFigures) series;
    ARRAY_OF(CounterValue) values; /* until metrics_reading_finish */
    uint64_t losses[METRICS_LOSSES];
    bool failed; /* for want of memory */
} MetricsReading;

void metrics_reading_add_counts(MetricsReading *reading, uint32_t series, const Histogram *counts);
void metrics_reading_add_open(MetricsReading *reading, uint32_t series);
void metrics_reading_add_value(MetricsReading *reading, CounterValue value);

/* Adds up the latest value that each isolate has of each counter. Returns whether all went well. */
bool metrics_reading_finish(MetricsReading *reading);
void metrics_reading_free(MetricsReading *reading);

#endif
