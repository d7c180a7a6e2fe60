/* What a forked child keeps: labels, isolates and their switches, and the forking thread's open
 * spans. Only the locks that guard those are held across the fork. What the others guard is thrown
 * away, so a fork never waits for a dump or a disk. */
#include "runtime/recorder/fork.h"

#include "runtime/platform/sync.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/metrics/hooks.h"
#include "runtime/recorder/operations/begins.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/profile/live_profile.h"
#include "runtime/recorder/queues/filling.h"
#include "runtime/recorder/sampling/sampler.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/storage/arena.h"
#include "runtime/recorder/storage/labels.h"

static void before_fork(void) {
    mutex_acquire(&registry_mutex);
    sampling_before_fork();
    lock_acquire(&names_lock);
    lock_acquire(&labels_lock);
    lock_acquire(&storage_lock);
    arenas_before_fork();
}

static void release_after_fork(bool child) {
    arenas_after_fork(child);
    if (child) {
        regions_after_fork();
        crash_file_after_fork();
        storage_lock.mutex.sleepers = labels_lock.mutex.sleepers = names_lock.mutex.sleepers =
            registry_mutex.sleepers = 0;
    }
    lock_release(&storage_lock);
    lock_release(&labels_lock);
    lock_release(&names_lock);
    mutex_release(&registry_mutex);
}

static void after_fork_in_parent(void) {
    release_after_fork(false);
    sampling_after_fork(false);
}

static void isolate_after_fork(TimelineIsolate *isolate) {
    isolate->lock = (Lock){{0}};
    isolate->shutdown_mutex = (Mutex){0};
    isolate->shutting_down = NULL;
    if (isolate->id == 0)
        return;
    for (size_t i = 0; i < isolate->ring_count; i++)
        ring_reset(&isolate->rings[i], isolate->rings[i].capacity);
    isolate->record->stored.dropped = isolate->unqueued_drops = 0;
    isolate->record->stored.left_out = 0;
    isolate->record->stored.cleared_until = os_monotonic_ns();
    live_profile_reset(isolate);
    objects_after_fork(isolate);
}

static void spans_after_fork(void) {
    uint32_t survivor = this_thread.writer ? writer_thread(this_thread.writer) : 0;
    for (Span *span = NULL; (span = slab_next(&span_slab, span));) {
        /* Most are only read, so that their pages stay shared with the parent. */
        if ((span->lock.mutex.held | span->lock.mutex.sleepers) != 0)
            span->lock = (Lock){{0}};
        uint32_t thread = slot_thread(&span->stored.slot);
        if (span_is_open(span) && thread != 0 && thread != survivor)
            span_retire(span, span->stored.generation);
    }
}

static void after_fork_in_child(void) {
    hold_begin();
    release_after_fork(true);
    checkpoint_mutex = (Mutex){0};
    process_after_fork();
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));)
        isolate_after_fork(isolate);
    queues_after_fork();
    watches_after_fork();
    spans_after_fork();
    begins_after_fork();
    writers_after_fork();
    METRICS_HOOK(after_fork());
    thread_names_after_fork(this_thread.writer ? this_thread.writer->name : NULL);
    stand_in_after_fork();
    sampling_after_fork(true);
    hold_end();
}

static void add_fork_handlers(void) {
    fork_add_handlers(before_fork, after_fork_in_parent, after_fork_in_child);
}

__attribute__((constructor)) void fork_watch(void) {
    static Once once = ONCE_INIT;
    once_run(&once, add_fork_handlers);
}
