#include "runtime/recording/tap.h"

#include "runtime/base/error.h"
#include "runtime/recording/cut.h"
#include "runtime/recording/objects.h"
#include "runtime/recording/process.h"
#include "runtime/recording/tap_queue.h"

enum {
    MAX_QUEUE_BYTES = 1 << 30
};

static size_t tap_half_size(size_t capacity) {
    return sizeof(TapHalf) + capacity * sizeof(Slot);
}

static void tap_set_halves(Tap *tap, TapHalf *filling, TapHalf *taken, size_t capacity) {
    lock_acquire(&tap->lock);
    TapHalf *old[] = {tap->filling, tap->taken};
    size_t old_size = tap_half_size(tap->capacity);
    tap->filling = filling;
    tap->taken = taken;
    tap->capacity = capacity;
    tap->worth_taking = tap->woken = tap->awaited = tap->must_retake = tap->inherited = false;
    lock_release(&tap->lock);
    for (size_t i = 0; i < COUNT_OF(old); i++) {
        if (old[i])
            os_pages_unmap(old[i], old_size);
    }
}

/* What threads have staged by now is from before the tap. */
static void tap_skip_staged(Tap *tap) {
    for (Writer *writer = NULL; (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        writer->tapped[tap - all_taps] =
            (uint16_t)(writer->active ? block_published(writer->block) : 0);
        writer->finished_taps &= ~tap_bit(tap);
        lock_release(&writer->lock);
    }
}

Tap *tap_open(TimelineIsolate *isolate, size_t queue_bytes, TapPolicy policy) {
    uint32_t selector = isolate_selector(isolate);
    if (selector == 0)
        return NULL;
    if (queue_bytes > MAX_QUEUE_BYTES) {
        timeline_fail(TIMELINE_ERROR_LIMIT, "a queue of %zu bytes is past the limit of 1 GiB",
                      queue_bytes);
        return NULL;
    }
    size_t capacity = GREATER(queue_bytes / sizeof(Slot), BLOCK_SLOTS);
    mutex_acquire(&registry_mutex);
    Tap *tap = all_taps;
    while (tap != all_taps + MAX_TAPS && tap->in_use)
        tap++;
    if (tap == all_taps + MAX_TAPS) {
        mutex_release(&registry_mutex);
        timeline_fail(TIMELINE_ERROR_LIMIT, "there are already %d recordings, sinks and feeds",
                      MAX_TAPS);
        return NULL;
    }
    tap_set_halves(tap, os_pages_map(tap_half_size(capacity)),
                   os_pages_map(tap_half_size(capacity)), capacity);
    tap->in_use = tap->filling && tap->taken;
    if (tap->in_use && policy == TAP_WAIT_WHEN_FULL) {
        /* Recording threads then take no faults, and a direct write pins few pages. */
        os_pages_commit(tap->filling->slots, capacity * sizeof(Slot));
        os_pages_commit(tap->taken->slots, capacity * sizeof(Slot));
    }
    if (tap->in_use) {
        tap->policy = policy;
        tap->selector = selector;
        taps_note_drops();
        tap_skip_staged(tap);
        tap_attach(tap, selector);
    } else {
        tap_set_halves(tap, NULL, NULL, 0);
        tap = NULL;
        error_out_of_memory();
    }
    mutex_release(&registry_mutex);
    return tap;
}

void tap_detach(Tap *tap) {
    mutex_acquire(&registry_mutex);
    tap_attach(tap, 0);
    mutex_release(&registry_mutex);
}

void tap_close(Tap *tap) {
    if (!tap)
        return;
    mutex_acquire(&registry_mutex);
    tap_attach(tap, 0);
    tap_set_halves(tap, NULL, NULL, 0);
    tap->in_use = false;
    mutex_release(&registry_mutex);
}

bool tap_is_inherited(const Tap *tap) {
    return tap->inherited;
}

void tap_wait(Tap *tap, uint64_t timeout_ns) {
    this_thread.blocks_taps |= tap->policy == TAP_WAIT_WHEN_FULL;
    uint32_t heard = bell_listen(&tap->for_reader);
    lock_acquire(&tap->lock);
    bool ready = tap->worth_taking || tap->woken;
    tap->woken = false;
    lock_release(&tap->lock);
    if (!ready)
        bell_wait(&tap->for_reader, heard, timeout_ns);
}

void tap_wake(Tap *tap) {
    lock_acquire(&tap->lock);
    tap->woken = true;
    lock_release(&tap->lock);
    bell_ring(&tap->for_reader);
}

static void tap_half_empty(TapHalf *half) {
    /* Each entry lies in the unbroken stretch that starts where its id points. */
    for (size_t i = 0; i < half->isolate_count; i++) {
        size_t at = half->isolates[i].id % TAP_INDEX_SIZE;
        for (; half->index[at] != 0; at = (at + 1) % TAP_INDEX_SIZE)
            half->index[at] = 0;
    }
    half->used = half->isolate_count = 0;
}

static void tap_swap_halves(Tap *tap) {
    tap_half_empty(tap->taken);
    lock_acquire(&tap->lock);
    TapHalf *emptied = tap->taken;
    emptied->threads = (ThreadRange){0, 0};
    tap->taken = tap->filling;
    tap->filling = emptied;
    bool awaited = tap->awaited;
    tap->worth_taking = tap->awaited = false;
    lock_release(&tap->lock);
    if (awaited)
        bell_ring(&tap->for_writers);
}

/* Adds an isolate's counts to the trace, whose first `sorted` isolates are in order. */
static bool add_isolate_counts(TimelineTrace *trace, size_t sorted, TimelineIsolateInfo counts) {
    TimelineIsolateInfo *known = ids_find(trace->isolates.items, sorted, sizeof counts, counts.id);
    if (!known)
        return ARRAY_PUSH(trace->isolates, counts);
    known->kept += counts.kept;
    known->dropped += counts.dropped;
    return true;
}

static bool tap_give_half(const TapHalf *half, TimelineTrace *trace, bool borrow,
                          ThreadRange *threads) {
    size_t sorted = trace->isolates.count;
    for (size_t i = 0; i < half->isolate_count; i++) {
        if (!add_isolate_counts(trace, sorted, half->isolates[i]))
            return false;
    }
    SORT_BY_ID(trace->isolates);
    thread_range_add(threads, half->threads.lowest);
    thread_range_add(threads, half->threads.highest);
    if (half->used == 0)
        return true;
    const Slot *slots = half->slots;
    if (!borrow) {
        Slot *copy = trace_allocate(trace, half->used * sizeof(Slot));
        slots = copy ? memcpy(copy, slots, half->used * sizeof(Slot)) : NULL;
    }
    return slots && ARRAY_PUSH(trace->runs, (SlotRun){slots, half->used});
}

/* Names the isolates that the cut has events of, if they are still there. */
static bool add_cut_isolates(const Cut *cut, TimelineTrace *trace) {
    for (size_t at = 0; at < cut->events.count; at += slot_size(&cut->events.items[at])) {
        uint32_t id = slot_isolate(&cut->events.items[at]);
        TimelineIsolate *isolate = trace_find_isolate(trace, id) ? NULL : isolate_find_and_lock(id);
        if (!isolate)
            continue;
        TimelineIsolateInfo info = isolate_info(isolate);
        lock_release(&isolate->lock);
        if (!ARRAY_PUSH(trace->isolates, info))
            return false;
        for (size_t i = trace->isolates.count - 1; i > 0 && trace->isolates.items[i - 1].id > id;
             i--) {
            trace->isolates.items[i] = trace->isolates.items[i - 1];
            trace->isolates.items[i - 1] = info;
        }
    }
    return true;
}

/* Everything that is left: both halves, and a cut of the threads. */
static bool tap_take_last(Tap *tap, TimelineTrace *trace, bool borrow) {
    Cut cut = {0};
    ThreadIds threads = {0};
    ThreadRange range = {0, 0};
    bool taken = cut_take_for_tap(&cut, tap->selector, (size_t)(tap - all_taps));
    tap_detach(tap);
    taken = taken && (!tap->must_retake || tap_give_half(tap->taken, trace, borrow, &range)) &&
            tap_give_half(tap->filling, trace, borrow, &range) && add_cut_isolates(&cut, trace) &&
            cut_give_events(&cut, trace, &threads);
    SORT_BY_ID(threads);
    taken = taken && thread_names_copy(trace, range, &threads);
    cut_free(&cut);
    heap_free(threads.items);
    return taken;
}

static bool tap_take_queued(Tap *tap, TimelineTrace *trace, bool borrow) {
    ThreadRange range = {0, 0};
    if (!tap->must_retake)
        tap_swap_halves(tap);
    tap->must_retake = true;
    return tap_give_half(tap->taken, trace, borrow, &range) &&
           thread_names_copy(trace, range, &(ThreadIds){0});
}

TimelineTrace *tap_take(Tap *tap, TapReach reach, bool borrow) {
    bool blocked_taps = this_thread.blocks_taps;
    this_thread.blocks_taps |= tap->policy == TAP_WAIT_WHEN_FULL;
    TimelineTrace *trace = trace_create();
    bool taken = trace != NULL;
    if (taken && !tap->inherited && tap->selector != 0) {
        taps_note_drops();
        if (reach == TAP_STAGED)
            tap_feed_staged(tap);
        taken = (reach == TAP_FINAL ? tap_take_last(tap, trace, borrow)
                                    : tap_take_queued(tap, trace, borrow)) &&
                objects_describe(trace);
    }
    this_thread.blocks_taps = blocked_taps;
    if (!taken) {
        timeline_trace_free(trace);
        return NULL;
    }
    tap->must_retake = false;
    if (reach == TAP_FINAL)
        tap->selector = 0;
    process_describe(trace);
    trace_sort_tables(trace);
    return trace;
}
