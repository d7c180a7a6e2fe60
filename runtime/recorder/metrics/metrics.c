#include "runtime/recorder/metrics/metrics.h"

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/metrics/counters.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/handover.h"

#include <timeline/companions.h>

/* What is kept for an isolate that is read by itself. It is in a slab, so that a loss which is
 * counted with no lock, just as the isolate is freed, harms no other memory. */
typedef struct OwnMetrics {
    MetricsTable *table;
    Word losses[METRICS_LOSSES];
    SlabLinks links;
} OwnMetrics;

static Slab own_metrics_slab = SLAB_OF(OwnMetrics, REGION_PRIVATE, 16);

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
        if (!isolate || !LOAD_RELAXED(isolate->record->metrics.own) || !isolate_find_and_lock(id))
            continue;
        if (isolate->record->metrics.own)
            metrics_table_count(isolate->record->metrics.own->table, 0, first, slots);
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
    /* Acquire: pairs with isolate_set_own_metrics. */
    OwnMetrics *own = isolate ? LOAD_ACQUIRE(isolate->record->metrics.own) : NULL;
    if (own)
        ADD_RELAXED(own->losses[loss], count);
}

/* Release: pairs with metrics_count_loss. The lock keeps the record from moving to a file. */
static void isolate_set_own_metrics(TimelineIsolate *isolate, OwnMetrics *own) {
    lock_acquire(&storage_lock);
    STORE_RELEASE(isolate->record->metrics.own, own);
    lock_release(&storage_lock);
}

static void metrics_free_isolate(TimelineIsolate *isolate) {
    counters_free(isolate);
    OwnMetrics *own = isolate->record->metrics.own;
    if (!own)
        return;
    isolate_set_own_metrics(isolate, NULL);
    SUBTRACT_RELAXED(isolates_with_tables, 1);
    metrics_table_free(own->table);
    slab_give(&own_metrics_slab, own);
}

static void metrics_after_fork(void) {
    metrics_table_after_fork(process_metrics);
    *stored_metrics = (StoredMetrics){0};
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));) {
        if (!isolate->record)
            continue;
        counters_free(isolate);
        OwnMetrics *own = isolate->record->metrics.own;
        if (!own)
            continue;
        memset(own->losses, 0, sizeof own->losses);
        metrics_table_after_fork(own->table);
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

void metrics_note_folder(const char *folder) {
    text_copy_marked(stored_metrics->folder, sizeof stored_metrics->folder, folder);
}

/* ---- Reading ---- */

/* Under checkpoint_mutex. NULL if there is no memory. */
static const OwnMetrics *isolate_start_metrics(TimelineIsolate *isolate) {
    OwnMetrics *own = isolate->record->metrics.own;
    if (own || !(own = slab_take(&own_metrics_slab)))
        return own;
    if (!(own->table = metrics_table_create(false))) {
        slab_give(&own_metrics_slab, own);
        return NULL;
    }
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        STORE_RELAXED(own->losses[i], 0);
    ADD_RELAXED(isolates_with_tables, 1);
    lock_acquire(&isolate->lock);
    isolate_set_own_metrics(isolate, own);
    lock_release(&isolate->lock);
    return own;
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
    const OwnMetrics *own = isolate_is_one(isolate) ? isolate_start_metrics(isolate) : NULL;
    mutex_release(&checkpoint_mutex);
    if (isolate_is_one(isolate) && !own)
        return error_out_of_memory();
    MetricsTable *table = own ? own->table : process_metrics;
    metrics_table_read(table, reading);
    metrics_read_open(selector, table, reading);
    counters_read(selector, table, reading);
    const Word *losses = own ? own->losses : stored_metrics->losses;
    for (size_t i = 0; i < METRICS_LOSSES; i++)
        reading->losses[i] = LOAD_RELAXED(losses[i]);
    if (!own)
        reading->losses[LOSS_OF_NAMES] = LOAD_RELAXED(stored_process->losses.names);
    for (size_t i = streams_count(); i-- > 0;)
        reading->streams[i] = label_find(stored_process->streams[i])->text;
    return metrics_reading_finish(reading) ? TIMELINE_OK : error_out_of_memory();
}
