#include "runtime/recorder/process.h"

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/recorder/fork.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/clock.h"
#include "runtime/recorder/writer/record_spans.h"

StoredProcess *stored_process;

static bool process_start(void) {
    if (!stored_process) {
        lock_acquire(&storage_lock);
        StoredProcess *process = region_map(REGION_PROCESS, 0, sizeof *process);
        lock_release(&storage_lock);
        if (!process)
            return false;
        ProcessInfo *info = &process->info;
        info->pid = os_process_id();
        text_copy_marked(info->clock_source, sizeof info->clock_source, clock_choose_source());
        info->clock_resolution_ns = clock_measure_resolution();
        info->span_cost_ns = spans_measure_cost();
        STORE_RELEASE(stored_process, process); /* pairs with process_describe and streams_count */
    }
    return streams_declare_builtin();
}

TimelineStatus process_start_and_lock(void) {
    fork_watch();
    mutex_acquire(&registry_mutex);
    if (process_start())
        return TIMELINE_OK;
    mutex_release(&registry_mutex);
    return error_out_of_memory();
}

void process_describe(TimelineTrace *trace) {
    const StoredProcess *process = LOAD_ACQUIRE(stored_process); /* pairs with process_start */
    if (process) {
        trace->process = process->info;
        trace->streams = process->streams;
        trace->stream_count = streams_count();
    } else {
        trace->process.pid = os_process_id();
    }
    labels_lend(trace);
}
