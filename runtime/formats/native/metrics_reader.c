#include "runtime/formats/native/metrics_reader.h"

#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/formats/native/crash_regions.h"
#include "runtime/trace/decode.h"

typedef struct MetricsReader {
    ProcessMetrics *metrics;
    MetricsReading *reading;
    const TimelineTrace *trace; /* for its names and isolates */
    CrashRegions found;
    uint32_t stored_series; /* those after these are only the reader's */
    SeriesShares stored_shares;
    bool is_running;
} MetricsReader;

/* Which of its new names a running process finds room for depends on the order in which its blocks
 * are handed over. So each name that it still may is shown as itself, and never as the overflow. */
static bool may_yet_find_room(const MetricsReader *reader, const SeriesName *name) {
    return reader->is_running &&
           series_share_has_room(reader->stored_shares[name->stream][name->kind],
                                 reader->stored_series, MOST_SERIES);
}

/* NEW_SERIES if that cannot be told yet. */
static uint32_t series_of_name(MetricsReader *reader, const SeriesName *name) {
    ProcessMetrics *metrics = reader->metrics;
    uint32_t series = series_table_find(&metrics->table, name);
    if (series == OVERFLOW_SERIES && may_yet_find_room(reader, name))
        series = NEW_SERIES;
    if (series != NEW_SERIES || metrics->table.count == MOST_SERIES)
        return series;
    SeriesName *lasting = &metrics->names[metrics->table.count + 1];
    *lasting = *name;
    return series_table_add(&metrics->table, lasting);
}

/* Also NEW_SERIES if its label is newer than the reader's list of those. */
static uint32_t series_of_event(MetricsReader *reader, const Slot *event) {
    const Label *label = trace_find_label(reader->trace, slot_label(event));
    if ((!label && slot_label(event) != 0) || series_kind_of(event) == SERIES_KINDS)
        return NEW_SERIES;
    SeriesName name;
    series_name_of(event, label, &name);
    return series_of_name(reader, &name);
}

/* The fence orders each number before its name. It pairs with table_add_series. */
static void read_series(MetricsReader *reader) {
    const RecordIndex *all = &reader->found.series;
    FENCE_ACQUIRE();
    for (size_t i = 0; i < all->count && all->items[i].key == i + 1; i++) {
        SeriesName name = ((const StoredSeries *)all->items[i].record)->name;
        if (!series_name_is_sound(&name) || series_of_name(reader, &name) != i + 1)
            break;
        reader->stored_series++;
        reader->stored_shares[name.stream][name.kind]++;
    }
}

static void read_histograms(MetricsReader *reader) {
    const RecordIndex *all = &reader->found.histograms;
    for (size_t i = 0; i < all->count; i++) {
        const StoredHistogram *stored = all->items[i].record;
        if (all->items[i].key <= reader->stored_series)
            metrics_reading_add_counts(reader->reading, (uint32_t)all->items[i].key,
                                       &stored->counts);
    }
    FENCE_ACQUIRE(); /* pairs with block_mark_counted */
}

static void add_value(MetricsReader *reader, CounterValue value) {
    if (reader->is_running && value.series != NEW_SERIES &&
        trace_find_isolate(reader->trace, value.isolate))
        metrics_reading_add_value(reader->reading, value);
}

static void read_staged_event(MetricsReader *reader, const Slot *event) {
    Slot room[1 + SLOT_MAX_EXTRA];
    uint64_t elapsed_ns;
    const Slot *naming = event_ends_operation(event, room, &elapsed_ns);
    uint32_t series = naming ? series_of_event(reader, naming) : NEW_SERIES;
    if (series != NEW_SERIES) {
        Histogram one = {0};
        histogram_add(&one, elapsed_ns);
        metrics_reading_add_counts(reader->reading, series, &one);
    } else if (series_kind_of(event) == SERIES_OF_COUNTER && reader->is_running) {
        add_value(reader, (CounterValue){series_of_event(reader, event), slot_isolate(event),
                                         event->start, counter_event_value(event)});
    }
}

/* A block that changes meanwhile has been handed over, and so counted by the process. */
static void read_block(MetricsReader *reader, const StoredBlock *block) {
    uint64_t counted_until = LOAD_ACQUIRE(block->counted_until); /* pairs with block_mark_counted */
    size_t count = (uint32_t)LOAD_ACQUIRE(block->published);     /* pairs with block_publish */
    if (count == 0 || count > BLOCK_SLOTS)
        return;
    Slot slots[BLOCK_SLOTS];
    memcpy(slots, block->slots, count * sizeof(Slot));
    FENCE_ACQUIRE(); /* pairs with writer_hand_over */
    if ((uint32_t)LOAD_ACQUIRE(block->published) < count ||
        memcmp(slots, block->slots, count * sizeof(Slot)) != 0)
        return;
    const Slot *at = slots;
    for (const Slot *event; (event = slots_next_event(&at, slots + count));) {
        if (slot_stamp(event) > counted_until)
            read_staged_event(reader, event);
    }
}

static void read_counter(MetricsReader *reader, const StoredCounter *stored) {
    /* These pair with counter_keep and counters_free. */
    uint64_t isolate = LOAD_ACQUIRE(stored->isolate), time = LOAD_ACQUIRE(stored->time);
    StoredCounter copy = *stored;
    FENCE_ACQUIRE();
    if (isolate == 0 || LOAD_RELAXED(stored->isolate) != isolate)
        return;
    uint32_t series =
        series_name_is_sound(&copy.name) ? series_of_name(reader, &copy.name) : OVERFLOW_SERIES;
    add_value(reader, (CounterValue){series, (uint32_t)isolate, time, copy.value});
}

static void read_open_operation(MetricsReader *reader, const StoredSpan *span) {
    Slot event[1 + SLOT_MAX_EXTRA];
    uint64_t generation = LOAD_ACQUIRE(span->generation); /* pairs with span_open */
    bool is_open = generation % 2 != 0 && crash_regions_copy_span(&reader->found, span, event);
    FENCE_ACQUIRE(); /* pairs with span_retire */
    uint32_t series = is_open && LOAD_RELAXED(span->generation) == generation
                          ? series_of_event(reader, event)
                          : NEW_SERIES;
    if (series != NEW_SERIES)
        metrics_reading_add_open(reader->reading, series);
}

static void read_figures(MetricsReader *reader) {
    const CrashRegions *found = &reader->found;
    MetricsReading *reading = reader->reading;
    read_series(reader);
    read_histograms(reader);
    for (size_t i = 0; i < found->blocks.count; i++)
        read_block(reader, found->blocks.items[i].record);
    for (size_t i = 0; reader->is_running && i < found->counters.count; i++)
        read_counter(reader, found->counters.items[i].record);
    for (size_t i = 0; reader->is_running && i < found->spans.count; i++)
        read_open_operation(reader, found->spans.items[i].record);
    /* Relaxed: they are counts. */
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        reading->losses[i] = LOAD_RELAXED(found->metrics->losses[i]);
    reading->losses[LOSS_OF_NAMES] = LOAD_RELAXED(found->process->losses.names);
    for (uint32_t i = 0; i < reader->trace->stream_count; i++)
        reading->streams[i] = label_source(trace_find_stream(reader->trace, i)).name;
}

/* A stream that is newer than the list of those has no name to show yet. */
static void forget_series_of_unknown_streams(ProcessMetrics *metrics) {
    MetricsReading *reading = &metrics->reading;
    for (size_t i = OVERFLOW_SERIES + 1; i < reading->series.count; i++) {
        const char *stream = reading->streams[metrics->table.names[i]->stream];
        if (!stream || !*stream)
            reading->series.items[i] = (SeriesFigures){0};
    }
}

TimelineStatus process_metrics_read(ProcessMetrics *metrics, const char *bytes, size_t length,
                                    bool is_running) {
    memset(metrics, 0, offsetof(ProcessMetrics, names));
    metrics->reading.names = metrics->table.names;
    Reading file = {.bytes = bytes, .length = length, .trace = trace_create()};
    if (!file.trace)
        return TIMELINE_ERROR_MEMORY;
    MetricsReader reader = {metrics, &metrics->reading, file.trace, .is_running = is_running};
    crash_regions_find(&reader.found, &file);
    reading_finish_names(&file);
    const CrashRegions *found = &reader.found;
    TimelineStatus status = file.status;
    if (status == TIMELINE_OK && !(found->file && found->process && found->metrics)) {
        status = timeline_fail(TIMELINE_ERROR_FORMAT, "it holds no metrics");
    } else if (status == TIMELINE_OK && !LOAD_ACQUIRE(found->file->was_replaced)) {
        metrics->origin = found->process->origin;
        metrics->origin.command[sizeof metrics->origin.command - 1] = '\0';
        metrics->origin.tags[sizeof metrics->origin.tags - 1] = '\0';
        metrics->is_incomplete = found->file->incomplete != 0;
        read_figures(&reader);
        status = metrics_reading_finish(&metrics->reading) ? TIMELINE_OK : error_out_of_memory();
        forget_series_of_unknown_streams(metrics);
    }
    crash_regions_free(&reader.found);
    timeline_trace_free(file.trace);
    return status;
}
