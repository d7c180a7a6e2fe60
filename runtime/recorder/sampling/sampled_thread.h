/* What sampling keeps for a thread.
 *
 * A sample may interrupt its thread in the library, where it cannot be recorded. So samples and
 * script stacks go to the thread's backlog, and from there through its writer as soon as that is
 * free. They are then events like any other, in rings, queues and crash files. */
#ifndef TIMELINE_RUNTIME_RECORDER_SAMPLING_SAMPLED_THREAD_H
#define TIMELINE_RUNTIME_RECORDER_SAMPLING_SAMPLED_THREAD_H

#include "runtime/platform/cpu_timer.h"
#include "runtime/recorder/storage/slab.h"
#include "runtime/trace/stacks.h"

enum {
    BACKLOG_SLOTS = 2048
};

typedef struct SampledThread {
    /* These change under sampling_lock. Its handler reads them with none; see thread_start_timer.
     */
    uint32_t os_id; /* 0 while the record is unused */
    const ThreadState *state;
    CpuTimer timer;
    Word due_ns;   /* the CPU time of the next sample */
    Slot *backlog; /* NULL until it first has a timer */

    /* The rest is for its own thread and handler, and is relaxed. */
    bool is_busy; /* the thread is changing these, so its handler keeps off */
    size_t backlog_from, backlog_to;
    TimelineRunning running;
    uint32_t running_id;    /* of that isolate, which may have been freed since */
    uint32_t created;       /* the isolate that it last created, or 0 */
    uint64_t created_at;    /* and when */
    uint64_t asked_at;      /* the first sample that awaits the script's stack, or 0 */
    uint32_t asked_isolate; /* and its isolate */

    SlabLinks links;
} SampledThread;

/* NULL until the thread is enrolled, and once it has exited. */
extern _Thread_local SampledThread *sampled_thread THREAD_STATE_MODEL;

/* Makes this thread's record busy; NULL if it has none, or it is busy already. */
SampledThread *sampled_thread_enter(void);
void sampled_thread_leave(SampledThread *thread);

/* The id of the isolate that this thread runs, by the rule of timeline_set_running; or 0. */
uint32_t sampled_thread_isolate(const SampledThread *thread);

/* A guess at the same for another thread, under sampling_lock. */
uint32_t sampled_thread_guess_isolate(const SampledThread *thread);

/* Returns room for the frames of the next event, or none if the backlog is full. */
Cells backlog_reserve(SampledThread *thread);

/* Finishes that event of the stream Samples. With no room, it counts as dropped. */
void backlog_add(SampledThread *thread, uint32_t kind, uint32_t isolate, uint64_t start,
                 uint64_t value, Cells cells);

/* Records what it can. A signal handler may not wait for room in a queue: it may have interrupted
 * the allocator, which the queue's reader needs. */
void backlog_record(SampledThread *thread, bool may_wait);

#endif
