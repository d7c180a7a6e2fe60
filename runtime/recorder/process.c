#include "runtime/recorder/process.h"

#include "runtime/base/error.h"
#include "runtime/base/hash.h"
#include "runtime/base/text.h"
#include "runtime/platform/identity.h"
#include "runtime/recorder/fork.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/metrics/hooks.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/clock.h"
#include "runtime/recorder/writer/record_spans.h"

StoredProcess *stored_process;
const MetricsHooks *started_metrics_hooks;

/* No two recorders have all of these in common. */
static void origin_renew(Origin *origin) {
    origin->pid = os_process_id();
    origin->wall_offset_ns = os_wall_offset_ns();
    uint64_t hash = hash_mix(origin->recorder, hash_text(text_of(origin->boot)));
    hash = hash_mix(hash_mix(hash, origin->pid), (uint64_t)origin->wall_offset_ns);
    origin->recorder = hash_mix(hash_mix(hash, os_monotonic_ns()), os_read_counter()) | 1;
}

static void origin_find(Origin *origin) {
    os_host_name(origin->host, sizeof origin->host);
    os_boot_id(origin->boot, sizeof origin->boot);
    os_command_line(origin->command, sizeof origin->command);
    origin->process_start_ns = os_process_start_ns();
    origin->first_isolate = 1;
    origin->last_isolate = UINT32_MAX;
    origin_renew(origin);
}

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
        origin_find(&process->origin);
        STORE_RELEASE(stored_process, process); /* pairs with process_describe and streams_count */
    }
    return streams_declare_builtin();
}

TimelineStatus process_start_and_lock(void) {
    fork_watch();
    stand_in_cue(CUE_BLOCKING_CALL);
    mutex_acquire(&registry_mutex);
    if (process_start())
        return TIMELINE_OK;
    mutex_release(&registry_mutex);
    return error_out_of_memory();
}

void process_after_fork(void) {
    if (!stored_process)
        return;
    Origin *origin = &stored_process->origin;
    origin_renew(origin);
    origin->process_start_ns = origin->wall_offset_ns + (int64_t)os_monotonic_ns();
    stored_process->info.pid = origin->pid;
    stored_process->losses = (OtherLosses){0};
}

TimelineStatus process_check_tags(const char *tags) {
    size_t room = sizeof((Origin){0}).tags;
    if (strlen(tags) >= room)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "the tags are past the limit of %zu bytes",
                             room - 1);
    for (const char *tag = tags; *tag;) {
        size_t length = strcspn(tag, ","), key_length = strcspn(tag, "=");
        if (length != 0 && (key_length == 0 || key_length > length || !tag[key_length]))
            return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                                 "\"%.*s\" is not KEY=VALUE, as in release=1.4,zone=b",
                                 (int)LESSER(length, 100), tag);
        tag += length + (tag[length] == ',');
    }
    return TIMELINE_OK;
}

TimelineStatus process_set_tags(const char *tags) {
    TimelineStatus status = process_start_and_lock();
    if (status != TIMELINE_OK)
        return status;
    Origin *origin = &stored_process->origin;
    lock_acquire(&storage_lock);
    memset(origin->tags, 0, sizeof origin->tags);
    text_copy_marked(origin->tags, sizeof origin->tags, tags);
    lock_release(&storage_lock);
    mutex_release(&registry_mutex);
    return TIMELINE_OK;
}

static void origin_copy(Origin *origin, Origin *copy) {
    int64_t offset = os_wall_offset_ns();
    lock_acquire(&storage_lock);
    origin_follow_wall_clock(origin, offset);
    *copy = *origin;
    lock_release(&storage_lock);
}

bool process_describe(TimelineTrace *trace) {
    StoredProcess *process = LOAD_ACQUIRE(stored_process); /* pairs with process_start */
    if (process) {
        trace->process = process->info;
        trace->streams = process->streams;
        trace->stream_count = streams_count();
        trace->losses.names = LOAD_RELAXED(process->losses.names); /* a count */
        if (!trace_set_origins(trace, &(const Origin){0}, 1))
            return false;
        origin_copy(&process->origin, trace->origins.items);
    } else {
        trace->process.pid = os_process_id();
    }
    labels_lend(trace);
    return true;
}
