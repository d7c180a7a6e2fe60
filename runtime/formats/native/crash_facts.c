#include "runtime/formats/native/crash_facts.h"

#include "runtime/base/hints.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/os.h"
#include "runtime/trace/periods.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_QUEUES = 64 /* that a process can have; it bounds the work on a damaged file */
};

static uint64_t after_last_event(const TimelineTrace *trace) {
    uint64_t latest = 0;
    for (size_t i = 0; i < trace->runs.count; i++) {
        const Slot *event = trace->runs.items[i].slots;
        for (size_t left = trace->runs.items[i].count; left != 0; event += slot_size(event)) {
            bool is_open = slot_flags(event) & TIMELINE_RECORD_UNFINISHED;
            uint64_t stamp = is_open ? event->start : slot_stamp(event);
            latest = GREATER(latest, stamp + 1);
            left -= slot_size(event);
        }
    }
    return latest;
}

/* Now, if the process lives, or else when the kernel last wrote to its file; 0 for a copy. */
static uint64_t last_known_alive(const CrashRegions *found, const Origin *origin) {
    if (found->reading->moment != 0)
        return found->reading->moment;
    MappedFileUse use = {0};
    if (found->file && found->reading->is_mapped_file)
        use = mapped_file_use(found->reading->name, found->file->identity);
    char boot[sizeof origin->boot];
    os_boot_id(boot, sizeof boot);
    uint64_t now = strcmp(boot, origin->boot) == 0 ? os_monotonic_ns() : 0;
    if (use.in_use && now != 0)
        return now;
    if (use.changed_ns == 0 || use.changed_ns < origin->wall_offset_ns)
        return 0;
    uint64_t changed = (uint64_t)use.changed_ns - (uint64_t)origin->wall_offset_ns;
    return now != 0 ? LESSER(changed, now) : changed;
}

static bool add_origin(const CrashRegions *found) {
    Origin origin = found->process->origin;
    origin.host[sizeof origin.host - 1] = origin.boot[sizeof origin.boot - 1] = '\0';
    origin.command[sizeof origin.command - 1] = origin.tags[sizeof origin.tags - 1] = '\0';
    size_t length = strlen(origin.tags);
    if (found->file && found->file->ended_normally)
        (void)snprintf(origin.tags + length, sizeof origin.tags - length, "%sexit=normal",
                       length != 0 ? "," : "");
    return trace_set_origins(found->reading->trace, &origin, 1);
}

/* Steps through an index that is sorted by isolate, to the next record of this one. */
static const void *next_of_isolate(const RecordIndex *index, size_t *at, uint64_t isolate) {
    while (*at < index->count && index->items[*at].key < isolate)
        ++*at;
    return *at < index->count && index->items[*at].key == isolate ? index->items[(*at)++].record
                                                                  : NULL;
}

typedef struct QueueRings {
    const FoundRing *rings[MOST_QUEUES];
    size_t count;
} QueueRings;

/* The stamp from which the ring of some queue has every event of an isolate. */
static uint64_t queued_from(const QueueRings *queues, uint32_t isolate) {
    uint64_t from = UINT64_MAX;
    for (size_t i = 0; i < queues->count; i++) {
        const FoundRing *ring = queues->rings[i];
        if (ring->queue_of == isolate || ring->queue_of == RING_OF_QUEUE)
            from = LESSER(from, ring->stored->overwritten_until);
    }
    return from;
}

static bool add_periods(const CrashRegions *found) {
    QueueRings queues = {.count = 0};
    for (size_t i = 0; i < found->rings.count && queues.count < MOST_QUEUES; i++) {
        if (found->rings.items[i].queue_of != 0)
            queues.rings[queues.count++] = &found->rings.items[i];
    }
    size_t next_ring = 0, next_period = 0;
    for (size_t i = 0; i < found->isolates.count; i++) {
        const StoredIsolate *isolate = found->isolates.items[i].record;
        uint32_t id = (uint32_t)found->isolates.items[i].key;
        KeptFrom kept;
        kept_from_start(&kept, isolate);
        for (const StoredRing *ring;
             (ring = next_of_isolate(&found->isolate_rings, &next_ring, id));)
            kept_from_add_ring(&kept, isolate, ring->stream, ring->overwritten_until);
        uint64_t queued = queued_from(&queues, id);
        for (size_t stream = 0; stream < TIMELINE_MAX_STREAMS; stream++)
            kept.stamps[stream] = isolate->left_out ? queued : LESSER(kept.stamps[stream], queued);
        for (const StoredPeriod *at; (at = next_of_isolate(&found->periods, &next_period, id));) {
            if (!periods_add_stored(found->reading->trace, at, &kept))
                return false;
        }
    }
    return periods_add_drops(found->reading->trace, &found->process->drops, 0);
}

bool crash_add_facts(const CrashRegions *found) {
    TimelineTrace *trace = found->reading->trace;
    if (!found->process)
        return true;
    if (!add_origin(found))
        return false;
    uint64_t alive = last_known_alive(found, trace->origins.items), last = after_last_event(trace);
    trace->moment = GREATER(alive, last);
    trace->losses.names = found->process->losses.names;
    trace->losses.trigger_causes = found->process->losses.trigger_causes;
    /* The model infers the periods of a file that was cut, which may have lost any ring. */
    return (found->file && found->file->size > found->reading->length) || add_periods(found);
}
