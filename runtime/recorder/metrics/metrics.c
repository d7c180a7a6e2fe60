#include "runtime/recorder/metrics/metrics.h"

#include "runtime/base/error.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/metrics/counters.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/handover.h"

#include <timeline/companions.h>

/* These two are set before the hooks are. */
static MetricsTable *process_metrics;
static StoredMetrics *stored_metrics;

/* Relaxed: a thread is sure to see a new table once it has had its writer's lock again. */
static uint32_t isolates_with_tables;

/* ---- The hooks ---- */

static void count_for_isolates(const Slot *slots, const Slot *end) {
    while (slots != end) {
        const Slot *first = slots;
        uint32_t id = slot_isolate(first);
        while (slots != end && (!slot_is_head(slots) || slot_isolate(slots) == id))
            slots++;
        TimelineIsolate *isolate = isolate_find(id);
        /* Relaxed: it only says whether the isolate is worth locking. */
        if (!isolate || !LOAD_RELAXED(isolate->metrics.table) || !isolate_find_and_lock(id))
            continue;
        if (isolate->metrics.table)
            metrics_table_count(isolate->metrics.table, 0, first, slots);
        lock_release(&isolate->lock);
    }
}

/* Marks the block's first `end` slots as counted, and returns the first that was not. */
static const Slot *block_mark_counted(StoredBlock *block, size_t end) {
    size_t at = 0;
    while (at != end && slot_stamp(&block->slots[at]) <= block->counted_until)
        at += slot_size(&block->slots[at]);
    if (at != end) {
        STORE_RELAXED(block->counted_until, batch_stamps((Batch){block->slots, end, 0}).to - 1);
        FENCE_RELEASE(); /* pairs with the reads of another process, in metrics_reader.c */
    }
    return &block->slots[at];
}

static void metrics_count_staged(Writer *writer, size_t used) {
    if (used == 0)
        return;
    const Slot *slots = block_mark_counted(writer->block, used), *end = writer->block->slots + used;
    if (metrics_table_count(process_metrics, writer->number, slots, end))
        counters_keep_latest(slots, end);
    if (LOAD_RELAXED(isolates_with_tables) != 0)
        count_for_isolates(slots, end);
}

/* Relaxed: they are counts. */
static void metrics_count_loss(uint32_t id, MetricsLoss loss, uint64_t count) {
    ADD_RELAXED(stored_metrics->losses[loss], count);
    TimelineIsolate *isolate = isolate_find(id);
    if (isolate)
        ADD_RELAXED(isolate->metrics.losses[loss], count);
}

static void isolate_forget_metrics(TimelineIsolate *isolate) {
    counters_free(isolate);
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        STORE_RELAXED(isolate->metrics.losses[i], 0);
}

static void metrics_free_isolate(TimelineIsolate *isolate) {
    isolate_forget_metrics(isolate);
    MetricsTable *table =
        EXCHANGE_ACQ_REL(isolate->metrics.table, NULL); /* see count_for_isolates */
    if (table) {
        SUBTRACT_RELAXED(isolates_with_tables, 1);
        metrics_table_free(table);
    }
}

static void metrics_after_fork(void) {
    metrics_table_after_fork(process_metrics);
    *stored_metrics = (StoredMetrics){0};
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));) {
        isolate_forget_metrics(isolate);
        if (isolate->metrics.table)
            metrics_table_after_fork(isolate->metrics.table);
    }
}

/* ---- Starting ---- */

/* The caller holds checkpoint_mutex, which keeps a crash file from starting meanwhile. */
static void writers_catch_up(bool counts) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        if (writer->active && counts)
            metrics_count_staged(writer, block_published(writer->block));
        else if (writer->active)
            block_mark_counted(writer->block, block_published(writer->block));
        lock_release(&writer->lock);
    }
}

static bool metrics_set_up(void) {
    static const MetricsHooks hooks = {metrics_count_staged, metrics_count_loss,
                                       metrics_free_isolate, metrics_after_fork};
    if (!process_metrics && !(process_metrics = metrics_table_create(true)))
        return false;
    lock_acquire(&storage_lock);
    stored_metrics = region_map(REGION_METRICS, sizeof *stored_metrics, sizeof *stored_metrics);
    lock_release(&storage_lock);
    if (!stored_metrics)
        return false;
    writers_catch_up(false);
    STORE_RELEASE(started_metrics_hooks, &hooks); /* pairs with METRICS_HOOK */
    return true;
}

TimelineStatus metrics_start(void) {
    TimelineStatus status = process_start_and_lock();
    if (status != TIMELINE_OK)
        return status;
    mutex_release(&registry_mutex);
    mutex_acquire(&checkpoint_mutex);
    bool started = started_metrics_hooks || metrics_set_up();
    mutex_release(&checkpoint_mutex);
    return started ? TIMELINE_OK : error_out_of_memory();
}

/* ---- Reading ---- */

/* Under checkpoint_mutex. NULL if there is no memory. */
static MetricsTable *isolate_start_metrics(TimelineIsolate *isolate) {
    MetricsTable *table = isolate->metrics.table;
    if (!table && (table = metrics_table_create(false))) {
        ADD_RELAXED(isolates_with_tables, 1);
        lock_acquire(&isolate->lock);
        STORE_RELAXED(isolate->metrics.table, table);
        lock_release(&isolate->lock);
    }
    return table;
}

static void metrics_read_open(uint32_t isolate, MetricsTable *table, MetricsReading *reading) {
    Slot event[1 + SLOT_MAX_EXTRA];
    for (Span *span = NULL; (span = slab_next(&span_slab, span));) {
        if (!selector_matches(isolate, span_isolate(span)) || span_read(span, event) == 0 ||
            !selector_matches(isolate, slot_isolate(event)) || !isolate_find(slot_isolate(event)) ||
            series_kind_of(event) == SERIES_KINDS)
            continue;
        SeriesName name;
        series_name_of(event, label_find(slot_label(event)), &name);
        metrics_reading_add_open(reading, metrics_table_series(table, &name));
    }
}

TimelineStatus timeline_metrics_read_(TimelineIsolate *isolate, MetricsReading *reading) {
    uint32_t selector = isolate_selector(isolate);
    TimelineStatus status = selector != 0 ? metrics_start() : TIMELINE_ERROR_ARGUMENT;
    if (status != TIMELINE_OK)
        return status;
    mutex_acquire(&checkpoint_mutex);
    writers_catch_up(true);
    MetricsTable *table =
        isolate_is_one(isolate) ? isolate_start_metrics(isolate) : process_metrics;
    mutex_release(&checkpoint_mutex);
    if (!table)
        return error_out_of_memory();
    metrics_table_read(table, reading);
    metrics_read_open(selector, table, reading);
    counters_read(selector, table, reading);
    const Word *losses = isolate_is_one(isolate) ? isolate->metrics.losses : stored_metrics->losses;
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        reading->losses[i] = LOAD_RELAXED(losses[i]);
    if (!isolate_is_one(isolate))
        reading->losses[LOSS_OF_NAMES] = LOAD_RELAXED(stored_process->losses.names);
    for (size_t i = streams_count(); i-- > 0;)
        reading->streams[i] = label_find(stored_process->streams[i])->text;
    return metrics_reading_finish(reading) ? TIMELINE_OK : error_out_of_memory();
}
