#include "runtime/recorder/sampling/script_stack.h"

#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/sampling/heap_samples.h"
#include "runtime/recorder/sampling/sampled_thread.h"
#include "runtime/recorder/sampling/sampler.h"

bool script_stack_ask(void) {
    const SampledThread *thread = sampled_thread;
    return thread && thread->running.ask_for_stack &&
           thread->running.ask_for_stack(thread->running.context);
}

TimelineRunning timeline_set_running(TimelineRunning running) {
    sampling_enrol_thread();
    SampledThread *thread = sampled_thread_enter();
    if (!thread)
        return (TimelineRunning){NULL, NULL, NULL};
    TimelineRunning before = thread->running;
    if (running.isolate != before.isolate || running.context != before.context)
        thread->asked_at = 0;
    thread->running = running;
    STORE_RELAXED(thread->running_id, timeline_isolate_id(running.isolate));
    backlog_record(thread, true);
    sampled_thread_leave(thread);
    return before;
}

void timeline_give_stack(const TimelineScriptFrame *frames, size_t count) {
    heap_samples_give_stack(sampled_thread ? sampled_thread->running_id : 0, frames, count);
    SampledThread *thread = sampled_thread_enter();
    if (!thread)
        return;
    backlog_record(thread, true);
    if (thread->asked_at != 0 && count != 0) {
        Cells cells = backlog_reserve(thread);
        cells_add_script_stack(&cells, frames, count);
        backlog_add(thread, SLOT_KIND_SCRIPT_STACK, thread->asked_isolate, thread->asked_at, 0,
                    cells);
        backlog_record(thread, true);
    }
    thread->asked_at = 0;
    sampled_thread_leave(thread);
}
