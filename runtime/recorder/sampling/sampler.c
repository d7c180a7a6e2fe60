/* A timer fires once, and its handler sets it again. So a host that takes the signal, or blocks it
 * and waits for it, gets one at most. */
#include "runtime/recorder/sampling/sampler.h"

#include "runtime/base/hash.h"
#include "runtime/platform/unwinder.h"
#include "runtime/recorder/isolates/drops.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/sampling/sampled_thread.h"
#include "runtime/recorder/sampling/script_stack.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/writer.h"

#include <errno.h>

enum {
    HANDLER_STACK_BYTES = 128 << 10,
    OVERDUE_NS = 100000000, /* well past a tick, and all but the longest system calls */
    LONGEST_TICK_NS = 10000000,
    RETRY_NS = 500000,
    SECOND_NS = 1000000000
};

/* A handler works in a free one of these, or else tries again at the next tick. It uses little of
 * the stack that it interrupted, which may be a small one. A fork takes them all: a handler may
 * have interrupted malloc, so it must not wait for the locks that are held across a fork. */
static Mutex workspaces[TIMELINE_UNWIND_WORKSPACES_];
static char *handler_stacks;

/* Guards the following, and each thread's timer. It comes before storage_lock. */
static Lock sampling_lock;
static Slab sampled_thread_slab = SLAB_OF(SampledThread, REGION_PRIVATE, 31);
static int sampling_signal;
static PlainSignalHandler sharing_handler; /* relaxed, with no lock: it leads only to code */

/* Handlers read these three too, relaxed: a timer is set only after they are. */
static bool is_sampling;
static uint32_t sample_period_ns = SECOND_NS / TIMELINE_DEFAULT_SAMPLE_RATE;
static TimelineUnwindFn_ unwind_native_stack;

static Word signal_last_ours_at; /* relaxed: a time, which orders nothing */

/* Its destructors may still record, and nothing would then delete a new timer. */
static _Thread_local bool sampled_thread_has_exited THREAD_STATE_MODEL;

/* ---- Taking a sample ---- */

typedef struct Interruption {
    SampledThread *thread;
    int signal;
    void *context;
    size_t workspace;
    uint64_t weight_ns; /* set to 0 once a sample accounts for it */
} Interruption;

static TimelineLabel intern_module(const TimelineSource *module) {
    return label_intern(module, LABEL_FROM_PROGRAM);
}

/* False if a module is new, and cannot be given a label while this thread holds a lock. */
static bool add_native_stack(Cells *cells, const Interruption *interruption) {
    TimelineUnwindFn_ unwind = LOAD_ACQUIRE(unwind_native_stack); /* pairs with load_unwinder */
    if (!unwind || !cells->words)
        return true;
    TimelineNativeFrame_ frames[TIMELINE_MAX_FRAMES + 1];
    size_t count = unwind(interruption->workspace, interruption->context, intern_module, frames,
                          COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        if (frames[i].is_in_module && frames[i].module == 0 && this_thread.holds != 0)
            return false;
        cells_add_bits(cells, CELL_NATIVE_FRAME, frames[i].module, frames[i].address);
    }
    if (cells->cut)
        cells_cut_stack(cells);
    return true;
}

static void take_sample(void *argument) {
    Interruption *interruption = argument;
    SampledThread *thread = interruption->thread;
    uint32_t isolate = sampled_thread_isolate(thread);
    if (interruption->weight_ns != 0 && recorder_stream_is_on(RECORDER_STREAM_SAMPLES, isolate)) {
        uint64_t now = timeline_now();
        STORE_RELAXED(signal_last_ours_at, now);
        Cells cells = backlog_reserve(thread);
        if (!add_native_stack(&cells, interruption))
            return;
        backlog_add(thread, SLOT_KIND_SAMPLE, isolate, now, interruption->weight_ns, cells);
        if (script_stack_ask() && thread->asked_at == 0) {
            thread->asked_at = now;
            thread->asked_isolate = isolate;
        }
    }
    interruption->weight_ns = 0;
    backlog_record(thread, false);
}

/* False if the sample must wait. */
static bool take_sample_in_workspace(Interruption interruption) {
    for (size_t i = 0; i < COUNT_OF(workspaces); i++) {
        if (!mutex_try(&workspaces[i]))
            continue;
        interruption.workspace = i;
        signal_work_on_stack(interruption.signal, interruption.context, take_sample, &interruption,
                             handler_stacks + (i + 1) * HANDLER_STACK_BYTES);
        mutex_release(&workspaces[i]);
        return interruption.weight_ns == 0;
    }
    return false;
}

/* Samples are due at equal steps of CPU time, and each stands for the steps that have passed. That
 * is right on average for a thread of any length, however seldom the kernel looks at timers. */
static void on_sampling_signal(int signal, SignalInfo *info, void *context) {
    (void)info;
    PlainSignalHandler sharer = LOAD_RELAXED(sharing_handler);
    if (sharer)
        sharer(signal);
    SampledThread *thread = sampled_thread;
    /* Acquire: pairs with thread_start_timer. */
    CpuTimer timer = thread ? LOAD_ACQUIRE(thread->timer) : NO_CPU_TIMER;
    if (timer == NO_CPU_TIMER || !LOAD_RELAXED(is_sampling))
        return;
    int saved = errno;
    uint64_t wait_ns = RETRY_NS;
    if (sampled_thread_enter()) {
        uint64_t period = LOAD_RELAXED(sample_period_ns), due = LOAD_RELAXED(thread->due_ns);
        uint64_t used = cpu_timer_clock_ns(thread->os_id);
        uint64_t weight = used >= due ? ((used - due) / period + 1) * period : 0;
        if (take_sample_in_workspace((Interruption){thread, signal, context, 0, weight})) {
            STORE_RELAXED(thread->due_ns, due + weight);
            wait_ns = thread->backlog_to != 0 ? RETRY_NS : due + weight - used;
        }
        sampled_thread_leave(thread);
    }
    cpu_timer_set(timer, wait_ns);
    errno = saved;
}

/* ---- Timers, under sampling_lock ---- */

static void note_samples_lost(Interval time) {
    uint32_t stream = (uint32_t)recorder_stream_index(RECORDER_STREAM_SAMPLES);
    for (TimelineIsolate *isolate = NULL; (isolate = isolates_next_ever_made(isolate));) {
        uint32_t id = LOAD_RELAXED(isolate->id);
        if (recorder_stream_is_on(RECORDER_STREAM_SAMPLES, id))
            drops_note(id, stream, time);
    }
}

/* The thread blocks the signal, the host has taken it, or the OS refused a timer. */
static void count_missed_samples(SampledThread *thread, uint64_t overdue_ns) {
    uint64_t due = LOAD_RELAXED(thread->due_ns), used = cpu_timer_clock_ns(thread->os_id);
    if (used < due + overdue_ns)
        return;
    uint64_t missed = (used - due) / sample_period_ns + 1;
    uint32_t isolate = sampled_thread_guess_isolate(thread);
    if (SWAP_IF_ACQ_REL(thread->due_ns, due, due + missed * sample_period_ns) &&
        recorder_stream_is_on(RECORDER_STREAM_SAMPLES, isolate))
        isolate_count_drops(isolate, (uint32_t)recorder_stream_index(RECORDER_STREAM_SAMPLES),
                            missed);
}

static void count_all_missed_samples(uint64_t overdue_ns) {
    for (SampledThread *thread = NULL; (thread = slab_next(&sampled_thread_slab, thread));) {
        if (thread->os_id != 0)
            count_missed_samples(thread, overdue_ns);
    }
}

static void thread_stop_timer(SampledThread *thread) {
    cpu_timer_delete(EXCHANGE_ACQ_REL(thread->timer, NO_CPU_TIMER));
}

/* The first sample is due at a random point of the period that begins after `delay_ns`. */
static void thread_start_timer(SampledThread *thread, uint64_t delay_ns) {
    thread_stop_timer(thread);
    if (!is_sampling)
        return;
    if (!thread->backlog) /* release: pairs with backlog_reserve */
        STORE_RELEASE(thread->backlog, (Slot *)region_take(BACKLOG_SLOTS * sizeof(Slot)));
    uint64_t wait_ns = delay_ns + 1 + hash_mix(os_monotonic_ns(), thread->os_id) % sample_period_ns;
    STORE_RELAXED(thread->due_ns, cpu_timer_clock_ns(thread->os_id) + wait_ns);
    CpuTimer timer = cpu_timer_create(thread->os_id, sampling_signal);
    STORE_RELEASE(thread->timer, timer); /* pairs with on_sampling_signal */
    cpu_timer_set(timer, wait_ns);
}

static void restart_timers(void) {
    for (SampledThread *thread = NULL; (thread = slab_next(&sampled_thread_slab, thread));) {
        if (thread->os_id != 0)
            thread_start_timer(thread, 0);
    }
}

/* Returns whether timers must be made anew, for another signal. */
static bool keep_a_signal(void) {
    bool is_lost = !signal_has_handler(sampling_signal, on_sampling_signal);
    uint64_t now = os_monotonic_ns();
    if (is_lost && is_sampling) {
        count_all_missed_samples(LONGEST_TICK_NS);
        note_samples_lost((Interval){LOAD_RELAXED(signal_last_ours_at), now});
    }
    if (is_lost)
        sampling_signal = signal_claim(on_sampling_signal, LOAD_RELAXED(sharing_handler));
    STORE_RELAXED(signal_last_ours_at, now);
    return is_lost;
}

static void sampling_switch(bool wanted) {
    lock_acquire(&sampling_lock);
    if (wanted && !handler_stacks)
        handler_stacks = os_pages_map(COUNT_OF(workspaces) * HANDLER_STACK_BYTES);
    wanted = wanted && handler_stacks;
    if ((wanted && keep_a_signal()) || wanted != is_sampling) {
        STORE_RELAXED(is_sampling, wanted);
        restart_timers();
    }
    lock_release(&sampling_lock);
}

void sampling_keep_signal(void) {
    if (!LOAD_RELAXED(is_sampling))
        return;
    lock_acquire(&sampling_lock);
    if (is_sampling && keep_a_signal())
        restart_timers();
    lock_release(&sampling_lock);
}

/* Sampling would else move to a real-time signal, which ends a host that resets its handlers. */
bool timeline_share_signal_(int signal, void (*handler)(int signal)) {
    STORE_RELAXED(sharing_handler, handler);
    if (!handler)
        return true;
    lock_acquire(&sampling_lock);
    bool is_handled =
        signal_has_handler(signal, on_sampling_signal) || signal_set_handler(signal, handler);
    lock_release(&sampling_lock);
    return is_handled;
}

TimelineStatus timeline_set_sample_rate(uint32_t per_second) {
    if (per_second > TIMELINE_MAX_SAMPLE_RATE)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "%u samples a second is past the limit of %d",
                             per_second, TIMELINE_MAX_SAMPLE_RATE);
    lock_acquire(&sampling_lock);
    STORE_RELAXED(sample_period_ns,
                  SECOND_NS / (per_second != 0 ? per_second : TIMELINE_DEFAULT_SAMPLE_RATE));
    restart_timers();
    lock_release(&sampling_lock);
    return TIMELINE_OK;
}

/* Threads that race here all get the same library. once_run could deadlock with a constructor
 * that creates an isolate, since that runs under the loader's lock. */
static void load_unwinder(void) {
    static bool was_tried; /* relaxed: at worst it is tried twice */
    if (LOAD_RELAXED(was_tried))
        return;
    int cancel = os_defer_cancel();
    STORE_RELEASE(unwind_native_stack, unwinder_load()); /* pairs with add_native_stack */
    STORE_RELAXED(was_tried, true);
    os_restore_cancel(cancel);
}

static void note_creation(const TimelineIsolate *isolate) {
    sampling_enrol_thread();
    SampledThread *thread = sampled_thread_enter();
    if (!thread)
        return;
    STORE_RELAXED(thread->created, isolate->id);
    thread->created_at = timeline_now();
    sampled_thread_leave(thread);
}

void sampling_follow(TimelineChange change, TimelineIsolate *isolate) {
    if (change == TIMELINE_ISOLATE_STARTED)
        note_creation(isolate);
    if (recorder_stream_is_on_anywhere(RECORDER_STREAM_SAMPLES))
        load_unwinder();
    else if (!LOAD_RELAXED(is_sampling))
        return;
    mutex_acquire(&registry_mutex);
    sampling_switch(recorder_stream_is_on_anywhere(RECORDER_STREAM_SAMPLES));
    mutex_release(&registry_mutex);
}

void sampling_catch_up(void) {
    SampledThread *thread = sampled_thread_enter();
    if (thread) {
        backlog_record(thread, false);
        sampled_thread_leave(thread);
    }
    if (!LOAD_RELAXED(is_sampling))
        return;
    sampling_keep_signal();
    lock_acquire(&sampling_lock);
    if (is_sampling)
        count_all_missed_samples(OVERDUE_NS);
    lock_release(&sampling_lock);
}

/* ---- Threads, forks and unloading ---- */

void sampling_enrol_thread(void) {
    if (LIKELY(sampled_thread) || sampled_thread_has_exited || thread_role.library_thread ||
        this_thread.holds != 0 || !thread_watch_exit())
        return;
    if (!SYSTEM_HAS_CPU_TIMERS) { /* No other thread needs to find it, so it needs no freeing. */
        static _Thread_local SampledThread unlisted;
        unlisted.state = &this_thread;
        sampled_thread = &unlisted;
        return;
    }
    lock_acquire(&sampling_lock);
    SampledThread *thread = sampled_thread ? NULL : slab_take(&sampled_thread_slab);
    if (thread) {
        memset(&thread->is_busy, 0,
               offsetof(SampledThread, links) - offsetof(SampledThread, is_busy));
        thread->os_id = os_thread_id();
        thread->state = &this_thread;
        thread->timer = NO_CPU_TIMER;
        FENCE_COMPILER();
        sampled_thread = thread;
        thread_start_timer(thread, 0);
    }
    lock_release(&sampling_lock);
}

void sampling_thread_exits(void) {
    SampledThread *thread = sampled_thread;
    sampled_thread_has_exited = true;
    sampled_thread = NULL;
    FENCE_COMPILER();
    if (!SYSTEM_HAS_CPU_TIMERS || !thread || this_thread.holds != 0)
        return;
    if (!thread->is_busy)
        backlog_record(thread, true);
    lock_acquire(&sampling_lock);
    if (is_sampling)
        count_missed_samples(thread, OVERDUE_NS);
    thread_stop_timer(thread);
    thread->os_id = 0;
    slab_give(&sampled_thread_slab, thread);
    lock_release(&sampling_lock);
}

void sampling_before_fork(void) {
    for (size_t i = 0; i < COUNT_OF(workspaces); i++)
        mutex_acquire(&workspaces[i]);
    lock_acquire(&sampling_lock);
}

/* A child's first event starts its files. The delay spares most that only go on to exec. */
static void resample_in_child(void) {
    sampling_lock.mutex.sleepers = 0;
    for (SampledThread *thread = NULL; (thread = slab_next(&sampled_thread_slab, thread));) {
        if (thread->os_id == 0)
            continue;
        thread->timer = NO_CPU_TIMER;
        thread->backlog_from = thread->backlog_to = 0;
        thread->asked_at = 0;
        thread->os_id = thread == sampled_thread ? os_thread_id() : 0;
        if (thread == sampled_thread)
            thread_start_timer(thread, SECOND_NS / TIMELINE_DEFAULT_SAMPLE_RATE);
        else
            slab_give(&sampled_thread_slab, thread);
    }
}

void sampling_after_fork(bool child) {
    if (child)
        resample_in_child();
    lock_release(&sampling_lock);
    for (size_t i = 0; i < COUNT_OF(workspaces); i++)
        mutex_release(&workspaces[i]);
}

/* A plugin that holds the static library takes the handler's code with it. */
__attribute__((destructor(101))) static void give_up_sampling_signal(void) {
    if (signal_has_handler(sampling_signal, on_sampling_signal))
        signal_disown(sampling_signal);
}
