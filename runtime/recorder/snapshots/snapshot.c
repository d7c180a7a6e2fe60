/* Copying what isolates hold, while their threads go on recording. */
#include "runtime/base/error.h"
#include "runtime/recorder/isolates/drops.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/sampling/sampler.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/trace/decode.h"

#include <stdlib.h>

enum {
    PIECE_SLOTS = 512, /* what is copied under an isolate's lock at a time */
    SLOTS_PER_PAGE = 4096 / sizeof(Slot),
    /* The heap has pages that are already faulted in. Larger copies are mapped, and so are those
     * that may keep little of what they look at, since they then take only the pages they fill. */
    HEAP_SLOTS_WHOLE = 1 << 16,
    HEAP_SLOTS_PARTIAL = 1 << 11,
    SNAPSHOT_TRIES = 3
};

/* A ring as it stood just after the checkpoint. */
typedef struct RingPlan {
    TimelineIsolate *isolate;
    TimelineIsolateInfo *info;
    size_t ring;
    uint64_t from, end, events;
    uint64_t overwritten_until; /* as in StoredRing, for the events before those that are copied */
    uint32_t stream;            /* likewise */
    bool busy;                  /* it has had events since the checkpoint */
} RingPlan;

typedef struct Snapshot {
    TimelineTrace *trace;
    bool counts_only;
    Checkpoint checkpoint;
    ARRAY_OF(RingPlan) plans;
    ThreadIds threads;
    Slot *slots;
    size_t used;
    bool overtaken; /* a ring lost most of what it had before that could be copied */
} Snapshot;

static bool plan_isolate(Snapshot *snapshot, TimelineIsolate *isolate) {
    TimelineIsolateInfo *info = FIND_BY_ID(snapshot->trace->isolates, timeline_isolate_id(isolate));
    if (!ARRAY_RESERVE(snapshot->plans, ISOLATE_RINGS))
        return false;
    lock_acquire(&isolate->lock);
    for (size_t i = 0; i < isolate->ring_count; i++) {
        const Ring *ring = &isolate->rings[i];
        uint64_t serial = snapshot->checkpoint.serial;
        RingPlan plan = {isolate,
                         info,
                         i,
                         ring_oldest(ring),
                         ring_end(ring),
                         ring_events_at(ring, serial),
                         ring->stored ? ring->stored->overwritten_until : 0,
                         ring->stored ? ring->stored->stream : 0,
                         ring->late_checkpoint == serial};
        info->capacity += ring->capacity;
        info->used += plan.end - plan.from;
        info->overwritten += plan.events; /* until they are found */
        if (plan.from != plan.end)
            snapshot->plans.items[snapshot->plans.count++] = plan;
    }
    lock_release(&isolate->lock);
    info->dropped = LOAD_RELAXED(isolate->record->stored.dropped); /* a count */
    snapshot->trace->losses.open_operations +=
        LOAD_RELAXED(isolate->record->stored.unheld); /* likewise */
    return true;
}

/* Where the copying of one ring stands. */
typedef struct RingSifting {
    Slot *kept_end; /* whole events that are wanted end here */
    size_t pending; /* after them, the start of an event that the next piece completes */
    uint64_t events;
    uint32_t thread;
    uint64_t handed_stamp; /* of that thread */
    bool thread_noted;
} RingSifting;

/* Keeps, of `count` slots at kept_end, the whole events from before the checkpoint that are wanted.
 */
static bool sift_piece(Snapshot *snapshot, RingSifting *copy, size_t count) {
    const TimelineWindow *window = &snapshot->trace->window;
    Slot *at = copy->kept_end, *end = at + count;
    for (size_t size; at != end; at += size) {
        size = 1;
        if (UNLIKELY(!slot_is_head(at)))
            continue;
        size = slot_size(at);
        if (UNLIKELY(size > (size_t)(end - at)))
            break;
        if (UNLIKELY(slot_thread(at) != copy->thread)) {
            copy->thread = slot_thread(at);
            const ThreadCheckpoint *checkpoint =
                FIND_BY_ID(snapshot->checkpoint.threads, copy->thread);
            copy->handed_stamp = checkpoint ? checkpoint->handed_stamp : UINT64_MAX;
            copy->thread_noted = false;
        }
        if (UNLIKELY(slot_stamp(at) > copy->handed_stamp))
            continue;
        copy->events += !(slot_flags(at) & TIMELINE_RECORD_UNFINISHED);
        if (snapshot->counts_only || !window_needs(window, at))
            continue;
        if (UNLIKELY(!copy->thread_noted) && !thread_ids_add(&snapshot->threads, copy->thread))
            return false;
        copy->thread_noted = true;
        if (at != copy->kept_end)
            memmove(copy->kept_end, at, size * sizeof(Slot));
        copy->kept_end += size;
    }
    copy->pending = (size_t)(end - at);
    memmove(copy->kept_end, at, copy->pending * sizeof(Slot));
    return true;
}

static bool copy_ring(Snapshot *snapshot, RingPlan *plan) {
    const Ring *ring = &plan->isolate->rings[plan->ring];
    Slot *first = snapshot->slots + snapshot->used;
    RingSifting copy = {.kept_end = first};
    for (uint64_t at = plan->from; at < plan->end;) {
        size_t count = (size_t)LESSER(plan->end - at, PIECE_SLOTS);
        Slot *piece = copy.kept_end + copy.pending;
        /* Page faults are taken here, outside the lock. */
        for (size_t i = 0; i < count; i += SLOTS_PER_PAGE)
            piece[i].head = 0;
        piece[count - 1].value = 0;
        lock_acquire(&plan->isolate->lock);
        uint64_t oldest = ring_oldest(ring);
        if (oldest <= at)
            ring_copy(ring, at, count, piece);
        else
            plan->overwritten_until = ring->stored->overwritten_until;
        lock_release(&plan->isolate->lock);
        if (oldest > at) {
            /* Starting again leaves no hole in the middle of the trace. */
            copy = (RingSifting){.kept_end = first};
            at = oldest;
            snapshot->overtaken |= at - plan->from > (plan->end - plan->from) / 2;
        } else if (sift_piece(snapshot, &copy, copy.pending + count)) {
            at += count;
        } else {
            return false;
        }
    }
    checkpoint_allow_for_overwrites(&snapshot->checkpoint, plan->info->id, plan->overwritten_until);
    plan->info->kept += copy.events;
    plan->info->overwritten -= copy.events;
    size_t kept = (size_t)(copy.kept_end - first);
    snapshot->used += kept;
    return kept == 0 || ARRAY_PUSH(snapshot->trace->runs, (SlotRun){.slots = first, .count = kept});
}

static bool copy_planned_rings(Snapshot *snapshot) {
    uint64_t slots = 0;
    for (size_t i = 0; i < snapshot->plans.count; i++)
        slots += snapshot->plans.items[i].end - snapshot->plans.items[i].from;
    if (slots == 0)
        return true;
    bool partial = snapshot->counts_only || snapshot->trace->window.rule != TIMELINE_WINDOW_NONE;
    bool mapped = slots > (partial ? HEAP_SLOTS_PARTIAL : HEAP_SLOTS_WHOLE);
    size_t size = (size_t)slots * sizeof(Slot);
    if (slots < SIZE_MAX / sizeof(Slot))
        snapshot->slots = mapped ? os_pages_map(size) : heap_allocate(size);
    if (!snapshot->slots)
        return false;
    if (mapped && !snapshot->counts_only && snapshot->trace->window.rule == TIMELINE_WINDOW_NONE)
        os_pages_will_fill(snapshot->slots, size);
    bool copied = true;
    /* Those that are being overwritten go first. */
    for (int busy = 1; busy >= 0; busy--) {
        for (size_t i = 0; i < snapshot->plans.count && copied; i++) {
            if (snapshot->plans.items[i].busy == busy)
                copied = copy_ring(snapshot, &snapshot->plans.items[i]);
        }
    }
    size_t needed = os_page_round(snapshot->used * sizeof(Slot));
    if (needed == 0) {
        if (mapped)
            os_pages_unmap(snapshot->slots, size);
        else
            heap_free(snapshot->slots);
        return copied;
    }
    if (mapped && needed < size) {
        os_pages_shrink(snapshot->slots, size, needed);
        size = needed;
    }
    return trace_adopt(snapshot->trace, (TraceMemory){snapshot->slots, size, mapped}) && copied;
}

/* The plans are in the order of the isolates. A ring that has none is empty since a clear. */
static bool snapshot_add_periods(Snapshot *snapshot, const BorrowedIsolates *isolates) {
    size_t next_plan = 0;
    for (size_t i = 0; i < isolates->count; i++) {
        TimelineIsolate *isolate = isolates->items[i];
        const StoredIsolate *stored = &isolate->record->stored;
        KeptFrom kept;
        lock_acquire(&isolate->lock);
        kept_from_start(&kept, stored);
        for (; next_plan < snapshot->plans.count; next_plan++) {
            const RingPlan *plan = &snapshot->plans.items[next_plan];
            if (plan->isolate != isolate)
                break;
            kept_from_add_ring(&kept, stored, plan->stream, plan->overwritten_until);
        }
        lock_release(&isolate->lock);
        if (!history_describe(snapshot->trace, timeline_isolate_id(isolate), &kept))
            return false;
    }
    return drops_describe(snapshot->trace, 0) && periods_apply_window(snapshot->trace);
}

static bool snapshot_restore_begins(Snapshot *snapshot, const BorrowedIsolates *isolates) {
    TimelineTrace *trace = snapshot->trace;
    if (!begins_were_held() || isolates->count == 0)
        return true;
    uint64_t whole_from = 0;
    for (size_t i = 0; i < snapshot->plans.count; i++)
        whole_from = GREATER(whole_from, snapshot->plans.items[i].overwritten_until);
    uint64_t *cleared_at = heap_allocate_zeroed(isolates->count, sizeof *cleared_at);
    for (size_t i = 0; i < isolates->count && cleared_at; i++) {
        TimelineIsolate *isolate = isolates->items[i];
        const TimelineIsolateInfo *info = trace_find_isolate(trace, timeline_isolate_id(isolate));
        lock_acquire(&isolate->lock);
        uint64_t cleared = isolate->record->stored.cleared_until;
        lock_release(&isolate->lock);
        cleared_at[info - trace->isolates.items] = cleared;
        whole_from = info->dropped != 0 ? UINT64_MAX : GREATER(whole_from, cleared);
    }
    const OpenCopies *open = &snapshot->checkpoint.open;
    uint64_t copied_at = open->taken_at - CLOCKS_DIFFER_BY_NS;
    Interval complete = {LESSER(whole_from, copied_at), copied_at};
    size_t first_run = trace->runs.count;
    bool restored = cleared_at && restore_begins(trace, &open->events, complete, cleared_at);
    heap_free(cleared_at);
    return restored && thread_ids_add_runs(&snapshot->threads, trace, first_run);
}

/* The trace of one isolate that has shut down ends then. */
static uint64_t snapshot_moment(uint32_t selector) {
    uint64_t now = timeline_now();
    uint64_t closed_at = selector != ANY_ISOLATE ? isolate_closed_at(selector) : 0;
    return closed_at != 0 && closed_at != STILL_RUNNING ? closed_at : now;
}

static bool snapshot_fill(Snapshot *snapshot, uint32_t selector, const BorrowedIsolates *isolates) {
    TimelineTrace *trace = snapshot->trace;
    if (!ARRAY_RESERVE(trace->isolates, isolates->count))
        return false;
    for (size_t i = 0; i < isolates->count; i++)
        trace->isolates.items[trace->isolates.count++] = isolate_info(isolates->items[i]);
    SORT_BY_ID(trace->isolates);
    snapshot->checkpoint.counts_only = snapshot->counts_only;
    if (!checkpoint_take(&snapshot->checkpoint, selector))
        return false;
    trace->moment = snapshot_moment(selector);
    for (size_t i = 0; i < isolates->count; i++) {
        if (!plan_isolate(snapshot, isolates->items[i]))
            return false;
    }
    ThreadIds *threads = snapshot->counts_only ? NULL : &snapshot->threads;
    if (!copy_planned_rings(snapshot) ||
        (!snapshot->counts_only && !snapshot_add_periods(snapshot, isolates)) ||
        !checkpoint_give_events(&snapshot->checkpoint, trace, threads) ||
        (threads && !snapshot_restore_begins(snapshot, isolates)))
        return false;
    SORT_BY_ID(snapshot->threads);
    return thread_names_copy(trace, &snapshot->threads, NULL);
}

static TimelineTrace *snapshot_take(uint32_t selector, const BorrowedIsolates *isolates,
                                    const TimelineSnapshotOptions *options) {
    for (int tries = 1;; tries++) {
        Snapshot snapshot = {.trace = trace_create(), .counts_only = options->counts_only};
        if (!snapshot.trace)
            return NULL;
        snapshot.trace->window = options->window;
        mutex_acquire(&checkpoint_mutex);
        bool filled = snapshot_fill(&snapshot, selector, isolates);
        mutex_release(&checkpoint_mutex);
        checkpoint_free(&snapshot.checkpoint);
        heap_free(snapshot.plans.items);
        heap_free(snapshot.threads.items);
        if (filled && (!snapshot.overtaken || tries == SNAPSHOT_TRIES))
            return snapshot.trace;
        timeline_trace_free(snapshot.trace);
        if (!filled)
            return NULL;
    }
}

TimelineTrace *timeline_snapshot(TimelineIsolate *isolate, const TimelineSnapshotOptions *options) {
    static const TimelineSnapshotOptions defaults;
    int cancel = os_defer_cancel();
    sampling_catch_up();
    BorrowedIsolates isolates = {0};
    TimelineTrace *trace = NULL;
    if (isolates_borrow(isolate, &isolates) == TIMELINE_OK) {
        trace = snapshot_take(isolate_selector(isolate), &isolates, options ? options : &defaults);
        if (!trace || !objects_describe(trace) || !process_describe(trace)) {
            timeline_trace_free(trace);
            trace = NULL;
            error_out_of_memory();
        }
    }
    isolates_give_back(&isolates);
    if (trace)
        trace_sort_tables(trace);
    os_restore_cancel(cancel);
    return trace;
}
