#include "runtime/recorder/metrics/counters.h"

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/storage/labels.h"

enum {
    COUNTERS_OF_ISOLATE = 64,
    COUNTERS_IN_PASS = 64 /* the bits of a word */
};

typedef struct LatestCounter {
    StoredCounter stored;
    struct LatestCounter *next;
    SlabLinks links;
} LatestCounter;

static Slab counter_slab = SLAB_OF(LatestCounter, REGION_COUNTERS, 14);

/* Under the isolate's lock. NULL if there is no memory. */
static LatestCounter *counter_find(TimelineIsolate *isolate, const SeriesName *name) {
    LatestCounter **link = &isolate->record->metrics.counters;
    size_t count = 0;
    for (; *link; link = &(*link)->next, count++) {
        if (count == COUNTERS_OF_ISOLATE || series_names_are_equal(name, &(*link)->stored.name))
            return *link;
    }
    LatestCounter *counter = slab_take(&counter_slab);
    if (!counter)
        return NULL;
    counter->next = NULL;
    counter->stored.time = 0;
    counter->stored.name = *name;
    if (count == COUNTERS_OF_ISOLATE)
        counter->stored.name.kind = SERIES_KINDS;
    STORE_RELEASE(*link, counter); /* so that a forked child finds the list whole */
    return counter;
}

static void counter_keep(const Slot *event) {
    SeriesName name;
    series_name_of(event, label_find(slot_label(event)), &name);
    TimelineIsolate *isolate = isolate_find_and_lock(slot_isolate(event));
    if (!isolate)
        return;
    LatestCounter *counter = counter_find(isolate, &name);
    if (counter && counter->stored.time <= event->start) {
        counter->stored.value = counter_event_value(event);
        /* These pair with the reads of another process, in metrics_reader.c. */
        STORE_RELEASE(counter->stored.time, event->start);
        STORE_RELEASE(counter->stored.isolate, slot_isolate(event));
    }
    lock_release(&isolate->lock);
}

/* It goes backwards, and passes over the earlier values of what it has just kept. */
void counters_keep_latest(const Slot *slots, const Slot *end) {
    const Slot *kept[COUNTERS_IN_PASS];
    uint64_t places_used = 0;
    for (const Slot *event = end; event-- != slots;) {
        size_t place = (slot_label(event) + slot_isolate(event)) % COUNTERS_IN_PASS;
        if ((places_used >> place & 1) && kept[place]->head == event->head &&
            kept[place]->owner == event->owner && kept[place]->start > event->start)
            continue;
        if (!slot_is_head(event) || series_kind_of(event) != SERIES_OF_COUNTER)
            continue;
        counter_keep(event);
        if (slot_label(event) != 0) {
            kept[place] = event;
            places_used |= (uint64_t)1 << place;
        }
    }
}

static void counters_read_isolate(uint32_t id, MetricsTable *table, MetricsReading *reading) {
    /* No memory may be taken under a lock. */
    reading->failed |= !ARRAY_RESERVE(reading->values, COUNTERS_OF_ISOLATE + 1);
    TimelineIsolate *isolate = reading->failed ? NULL : isolate_find_and_lock(id);
    if (!isolate)
        return;
    for (LatestCounter *counter = isolate->record->metrics.counters; counter;
         counter = counter->next) {
        const StoredCounter *stored = &counter->stored;
        uint32_t series = stored->name.kind == SERIES_KINDS
                              ? OVERFLOW_SERIES
                              : metrics_table_series(table, &stored->name);
        metrics_reading_add_value(reading, (CounterValue){series, id, stored->time, stored->value});
    }
    lock_release(&isolate->lock);
}

void counters_read(uint32_t isolate, MetricsTable *table, MetricsReading *reading) {
    if (isolate != ANY_ISOLATE) {
        counters_read_isolate(isolate, table, reading);
        return;
    }
    for (TimelineIsolate *each = NULL; (each = isolates_next_ever_made(each));)
        counters_read_isolate(LOAD_RELAXED(each->id), table, reading); /* checked under its lock */
}

void counters_free(TimelineIsolate *isolate) {
    for (LatestCounter *counter; (counter = isolate->record->metrics.counters);) {
        isolate->record->metrics.counters = counter->next;
        lock_acquire(&storage_lock);
        STORE_RELAXED(counter->stored.isolate, 0);
        FENCE_RELEASE(); /* as in counter_keep: this comes before the next name */
        lock_release(&storage_lock);
        slab_give(&counter_slab, counter);
    }
}
