#include "runtime/trace/metrics.h"

#include "runtime/base/atomic.h"
#include "runtime/base/hash.h"
#include "runtime/base/sort.h"
#include "runtime/base/text.h"
#include "runtime/trace/decode.h"
#include "runtime/trace/restore.h"

const uint64_t histogram_bounds_ns[HISTOGRAM_BOUNDS] = {
    1000,        2500,        5000,        10000,       25000,      50000,      100000,
    250000,      500000,      1000000,     2500000,     5000000,    10000000,   25000000,
    50000000,    100000000,   250000000,   500000000,   1000000000, 2500000000, 5000000000,
    10000000000, 25000000000, 50000000000, 100000000000};

const uint8_t histogram_buckets_by_bits[64] = {
    0,  0,  0,  0,  0,  0,  0,  0,  0,  0,  1,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 10,
    11, 12, 13, 14, 15, 16, 17, 18, 19, 19, 20, 21, 22, 23, 24, 25, 25, 25, 25, 25, 25, 25,
    25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25, 25};

/* ---- Series ---- */

SeriesKind series_kind_of(const Slot *event) {
    switch (slot_kind(event)) {
    case TIMELINE_KIND_SPAN:
        return SERIES_OF_SPANS;
    case TIMELINE_KIND_ASYNC_BEGIN:
        return SERIES_OF_ASYNC;
    case TIMELINE_KIND_FRAME:
        return SERIES_OF_FRAMES;
    case TIMELINE_KIND_COUNTER:
    case SLOT_KIND_COUNTER_UINT:
    case SLOT_KIND_COUNTER_DOUBLE:
        return SERIES_OF_COUNTER;
    default:
        return SERIES_KINDS;
    }
}

static uint8_t series_copy_text(char *copy, TimelineText text) {
    size_t length = text.length <= SERIES_TEXT_BYTES
                        ? text.length
                        : text_cut_length(text.bytes, SERIES_TEXT_BYTES);
    memcpy(copy, text.bytes, length);
    return (uint8_t)length;
}

void series_name_of(const Slot *event, const Label *label, SeriesName *name) {
    name->kind = (uint8_t)series_kind_of(event);
    name->stream = (uint8_t)(slot_stream(event) % TIMELINE_MAX_STREAMS);
    name->name_length =
        series_copy_text(name->text, label ? (TimelineText){label->text, label->name_length, false}
                                           : decode_copied_name(event));
    name->file_length = 0;
    name->line = 0;
    if (label && label->function_length == 0 && name->kind != SERIES_OF_COUNTER) {
        name->file_length =
            series_copy_text(name->text + name->name_length, text_of(label_source(label).file));
        name->line = label->line;
    }
}

static TimelineText series_name_bytes(const SeriesName *name) {
    size_t size = offsetof(SeriesName, text) + name->name_length + name->file_length;
    return (TimelineText){(const char *)name, (uint32_t)size, false};
}

bool series_names_are_equal(const SeriesName *one, const SeriesName *other) {
    return one->name_length == other->name_length &&
           memcmp(one, other, series_name_bytes(one).length) == 0;
}

bool series_name_is_sound(const SeriesName *name) {
    return name->kind < SERIES_KINDS && name->stream < TIMELINE_MAX_STREAMS &&
           name->name_length <= SERIES_TEXT_BYTES && name->file_length <= SERIES_TEXT_BYTES;
}

/* Returns the name's number, or 0 and the free place at which the search ended. */
static uint32_t series_search(const SeriesTable *table, const SeriesName *name, size_t *place) {
    for (*place = (size_t)hash_text(series_name_bytes(name));; ++*place) {
        *place %= COUNT_OF(table->index);
        uint32_t number = LOAD_ACQUIRE(table->index[*place]); /* pairs with series_table_add */
        if (number == 0 || series_names_are_equal(name, table->names[number]))
            return number;
    }
}

uint32_t series_table_find(const SeriesTable *table, const SeriesName *name) {
    /* Acquire, and before the search: a name that took the last of the room is then found. */
    bool has_room = series_share_has_room(LOAD_ACQUIRE(table->shares[name->stream][name->kind]),
                                          LOAD_ACQUIRE(table->count), MOST_SERIES);
    size_t place;
    uint32_t number = series_search(table, name, &place);
    return number == 0 && has_room ? NEW_SERIES : number;
}

uint32_t series_table_add(SeriesTable *table, const SeriesName *name) {
    size_t place;
    series_search(table, name, &place);
    uint32_t number = table->count + 1;
    uint16_t *share = &table->shares[name->stream][name->kind];
    table->names[number] = name;
    /* These pair with series_table_find. */
    STORE_RELEASE(table->index[place], (uint16_t)number);
    STORE_RELEASE(*share, (uint16_t)(*share + 1));
    STORE_RELEASE(table->count, number);
    return number;
}

/* ---- Events ---- */

const Slot *event_ends_operation(const Slot *event, Slot *room, uint64_t *elapsed_ns) {
    uint32_t kind = slot_kind(event);
    if (kind == TIMELINE_KIND_SPAN) {
        *elapsed_ns = event->value - LESSER(slot_first_start(event), event->value);
        uint32_t goes_on = TIMELINE_RECORD_SUSPENDED | TIMELINE_RECORD_UNFINISHED;
        return slot_flags(event) & goes_on ? NULL : event;
    }
    if ((kind != TIMELINE_KIND_ASYNC_END && kind != TIMELINE_KIND_FRAME) ||
        restore_read_begin(event, room) == 0)
        return NULL;
    *elapsed_ns = event->start - LESSER(room->start, event->start);
    return room;
}

double counter_event_value(const Slot *event) {
    if (slot_kind(event) == TIMELINE_KIND_COUNTER)
        return (double)(int64_t)event->value;
    double value = (double)event->value;
    if (slot_kind(event) == SLOT_KIND_COUNTER_DOUBLE)
        memcpy(&value, &event->value, sizeof value);
    return value;
}

/* ---- Readings ---- */

void series_figures_add(SeriesFigures *figures, const SeriesFigures *more) {
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++)
        figures->buckets[i] += more->buckets[i];
    figures->sum_ns += more->sum_ns;
    figures->open += more->open;
    figures->isolates += more->isolates;
    figures->value += more->value;
}

uint64_t series_figures_count(const SeriesFigures *figures) {
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++)
        count += figures->buckets[i];
    return count;
}

bool series_figures_are_empty(const SeriesFigures *figures) {
    return series_figures_count(figures) == 0 && figures->open == 0 && figures->isolates == 0;
}

static void metrics_reading_add(MetricsReading *reading, uint32_t series,
                                const SeriesFigures *more) {
    if (ARRAY_REACH(reading->series, series))
        series_figures_add(&reading->series.items[series], more);
    else
        reading->failed = true;
}

void metrics_reading_add_counts(MetricsReading *reading, uint32_t series, const Histogram *counts) {
    /* Relaxed: another process may be adding to them. */
    SeriesFigures more = {.sum_ns = (double)LOAD_RELAXED(counts->sum_ns)};
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++)
        more.buckets[i] = LOAD_RELAXED(counts->buckets[i]);
    metrics_reading_add(reading, series, &more);
}

void metrics_reading_add_open(MetricsReading *reading, uint32_t series) {
    metrics_reading_add(reading, series, &(SeriesFigures){.open = 1});
}

void metrics_reading_add_value(MetricsReading *reading, CounterValue value) {
    reading->failed |= !ARRAY_PUSH(reading->values, value);
}

static int compare_counter_values(const void *left, const void *right) {
    const CounterValue *a = left, *b = right;
    ORDER_BY(a->series, b->series);
    ORDER_BY(a->isolate, b->isolate);
    return COMPARE(b->time, a->time);
}

bool metrics_reading_finish(MetricsReading *reading) {
    CounterValue *values = reading->values.items;
    sort_items(values, reading->values.count, sizeof *values, compare_counter_values);
    for (size_t i = 0; i < reading->values.count; i++) {
        if (i == 0 || values[i].series != values[i - 1].series ||
            values[i].isolate != values[i - 1].isolate)
            metrics_reading_add(reading, values[i].series,
                                &(SeriesFigures){.isolates = 1, .value = values[i].value});
    }
    return !reading->failed;
}

void metrics_reading_free(MetricsReading *reading) {
    heap_free(reading->series.items);
    heap_free(reading->values.items);
}
