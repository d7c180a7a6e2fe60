#include "embedder_api/following.h"

#include "embedder_api/exit.h"
#include "embedder_api/started.h"
#include "embedder_api/succession.h"
#include "embedder_api/worker.h"
#include "runtime/base/error.h"
#include "runtime/platform/os.h"
#include "runtime/platform/sync.h"
#include "runtime/recorder/fork.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/storage/lock.h"

#include <timeline/settings.h>

enum {
    STEP_INTERVAL_NS = 50 * 1000 * 1000,
    STEP_HAND_OVERS = 128 /* 1 MiB, which is a quarter of a queue */
};

/* Relaxed, all three: they only decide who goes on to take a lock. */
static uint64_t next_step_at;
static uint32_t hand_overs_since_step;
static bool awaits_safe_point;

static bool following_forks;

/* The library's work would otherwise wait for a lock that this very thread holds. */
static bool thread_is_outside_library(void) {
    return thread_role.mutexes == 0 && !thread_role.signal_safe && !thread_role.library_thread;
}

static bool step_is_due(StandInCue cue) {
    if (cue == CUE_WATCH)
        STORE_RELAXED(next_step_at, 0);
    if (cue == CUE_HAND_OVER && ADD_RELAXED(hand_overs_since_step, 1) >= STEP_HAND_OVERS)
        return true;
    return os_monotonic_ns() >= LOAD_RELAXED(next_step_at);
}

/* The counts start again only afterwards, so that other threads wait here for a slow disk. */
static void stand_in_for_workers(StandInCue cue) {
    if (cue == CUE_BLOCKING_CALL) {
        timeline_safe_point();
        return;
    }
    if (LOAD_RELAXED(child_is_silent) || !step_is_due(cue) || !thread_is_outside_library() ||
        thread_is_on_signal_stack())
        return;
    Interruptions before;
    signal_safe_begin(&before);
    succession_decide();
    started_resume_trigger();
    workers_stand_in();
    STORE_RELAXED(hand_overs_since_step, 0);
    STORE_RELAXED(next_step_at, os_monotonic_ns() + STEP_INTERVAL_NS);
    signal_safe_end(&before);
}

void timeline_safe_point(void) {
    if (LIKELY(!LOAD_RELAXED(awaits_safe_point)) || !thread_is_outside_library() ||
        !EXCHANGE_ACQ_REL(awaits_safe_point, false))
        return;
    int cancel = os_defer_cancel();
    Interruptions before;
    signal_safe_begin(&before);
    started_resume_trigger();
    signal_safe_end(&before);
    /* With no thread to be had, as under a limit on processes, the stand-ins go on. */
    if (workers_start_threads())
        STORE_RELAXED(stand_in, NULL);
    succession_settle(); /* it comes first, so that a daemon finds its parent's port free */
    started_resume_service();
    os_restore_cancel(cancel);
}

/* A fork from the host's callback, under one of the library's locks, is not followed. */
static void following_before_fork(void) {
    thread_role.fork_is_followed = thread_role.mutexes == 0 && !thread_role.signal_safe;
    if (!thread_role.fork_is_followed)
        return;
    Interruptions before;
    signal_safe_begin(&before);
    succession_before_fork(started_before_fork());
    signal_safe_end(&before);
}

static void following_after_fork(bool child) {
    if (!thread_role.fork_is_followed)
        return;
    Interruptions before;
    signal_safe_begin(&before);
    succession_after_fork(child);
    started_after_fork(child);
    signal_safe_end(&before);
    if (!child)
        return;
    next_step_at = hand_overs_since_step = 0;
    awaits_safe_point = true;
    stand_in = stand_in_for_workers;
}

static void following_in_parent(void) {
    following_after_fork(false);
}

static void following_in_child(void) {
    following_after_fork(true);
}

static void following_at_exit(void) {
    succession_renounce(true);
    succession_settle();
    started_give_up_if_stalled();
}

/* These come after the recorder's, so the recorder is whole while they run. */
static void following_add_handlers(void) {
    fork_watch();
    exit_begin_with(following_at_exit);
    following_forks =
        fork_add_handlers(following_before_fork, following_in_parent, following_in_child);
}

TimelineStatus following_start(void) {
    static Once once = ONCE_INIT;
    once_run(&once, following_add_handlers);
    return following_forks ? TIMELINE_OK : error_out_of_memory();
}
