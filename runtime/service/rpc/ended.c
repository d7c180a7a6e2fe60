#include "runtime/service/rpc/ended.h"

#include "runtime/service/rpc/capture.h"

#include <stdlib.h>

void ended_init(EndedIsolates *ended, size_t max_bytes) {
    os_mutex_init(&ended->lock);
    ended->oldest = NULL;
    ended->end = &ended->oldest;
    ended->usage = (EndedUsage){.max_bytes = max_bytes};
}

void ended_destroy(EndedIsolates *ended) {
    ended_clear(ended, 0);
    os_mutex_destroy(&ended->lock);
}

void ended_release(EndedTrace *trace) {
    /* Acquire and release: pairs with itself, so that the last holder frees after all reads. */
    if (atomic_fetch_sub_explicit(&trace->references, 1, memory_order_acq_rel) != 1)
        return;
    timeline_trace_free(trace->trace);
    free(trace);
}

static size_t bytes_of(const EndedTrace *trace) {
    return sizeof *trace + timeline_trace_bytes(trace->trace);
}

static bool is_wanted(const EndedTrace *trace, uint32_t isolate) {
    return isolate == 0 || trace->isolate == isolate;
}

static void unlink_trace(EndedIsolates *ended, EndedTrace **link) {
    EndedTrace *trace = *link;
    *link = trace->newer;
    if (!*link)
        ended->end = link;
    ended->usage.count--;
    ended->usage.bytes -= bytes_of(trace);
    ended_release(trace);
}

/* Knowing this spares us a copy that cannot fit. */
static size_t bytes_in_rings(TimelineIsolate *isolate) {
    TimelineTrace *counts =
        timeline_snapshot(isolate, &(TimelineSnapshotOptions){.counts_only = true});
    const TimelineIsolateInfo *info = counts ? timeline_trace_isolate(counts, 0) : NULL;
    size_t bytes = info && info->used ? timeline_capacity_bytes((size_t)info->used) : 0;
    timeline_trace_free(counts);
    return bytes;
}

void ended_keep(EndedIsolates *ended, TimelineIsolate *isolate) {
    bool may_fit = bytes_in_rings(isolate) <= ended->usage.max_bytes;
    TimelineTrace *snapshot = may_fit ? timeline_snapshot(isolate, NULL) : NULL;
    if (snapshot && !holds_events(snapshot)) {
        timeline_trace_free(snapshot);
        return;
    }
    EndedTrace *trace = snapshot ? malloc(sizeof *trace) : NULL;
    if (trace)
        *trace = (EndedTrace){NULL, 1, timeline_isolate_id(isolate), snapshot};
    bool fits = trace && bytes_of(trace) <= ended->usage.max_bytes;

    os_mutex_lock(&ended->lock);
    if (fits) {
        while (ended->oldest && ended->usage.bytes + bytes_of(trace) > ended->usage.max_bytes) {
            unlink_trace(ended, &ended->oldest);
            ended->usage.forgotten++;
        }
        *ended->end = trace;
        ended->end = &trace->newer;
        ended->usage.count++;
        ended->usage.bytes += bytes_of(trace);
    } else {
        ended->usage.forgotten++;
    }
    os_mutex_unlock(&ended->lock);
    if (!fits) {
        timeline_trace_free(snapshot);
        free(trace);
    }
}

void ended_clear(EndedIsolates *ended, uint32_t isolate) {
    os_mutex_lock(&ended->lock);
    for (EndedTrace **link = &ended->oldest; *link;) {
        if (is_wanted(*link, isolate))
            unlink_trace(ended, link);
        else
            link = &(*link)->newer;
    }
    if (isolate == 0)
        ended->usage.forgotten = 0;
    os_mutex_unlock(&ended->lock);
}

bool ended_has(EndedIsolates *ended, uint32_t isolate) {
    os_mutex_lock(&ended->lock);
    const EndedTrace *trace = ended->oldest;
    while (trace && !is_wanted(trace, isolate))
        trace = trace->newer;
    os_mutex_unlock(&ended->lock);
    return trace != NULL;
}

EndedTrace **ended_retain(EndedIsolates *ended, uint32_t isolate, size_t *count) {
    *count = 0;
    os_mutex_lock(&ended->lock);
    EndedTrace **traces = calloc(isolate ? 1 : ended->usage.count + 1, sizeof(EndedTrace *));
    for (EndedTrace *trace = ended->oldest; traces && trace; trace = trace->newer) {
        if (!is_wanted(trace, isolate))
            continue;
        /* Relaxed: the lock keeps the list's own reference alive. */
        atomic_fetch_add_explicit(&trace->references, 1, memory_order_relaxed);
        traces[(*count)++] = trace;
    }
    os_mutex_unlock(&ended->lock);
    return traces;
}

EndedUsage ended_usage(EndedIsolates *ended) {
    os_mutex_lock(&ended->lock);
    EndedUsage usage = ended->usage;
    os_mutex_unlock(&ended->lock);
    return usage;
}
