#include "isolate.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <timeline_service.h>

static const char *const costly_streams[] = {"Calls", "Allocations", "HeapSamples", NULL};

TimelineStatus vm_declare_streams(void) {
    TimelineStatus status = timeline_declare_stream("Script", NULL);
    for (const char *const *name = costly_streams; *name && status == TIMELINE_OK; name++)
        status = timeline_declare_stream(*name, &(TimelineStreamOptions){.costly = true});
    return status;
}

VmStreams vm_streams_of(TimelineIsolate *isolate) {
    return (VmStreams){.script = timeline_stream(isolate, "Script"),
                       .calls = timeline_stream(isolate, "Calls"),
                       .allocations = timeline_stream(isolate, "Allocations"),
                       .heap_samples = timeline_stream(isolate, "HeapSamples"),
                       .gc = timeline_builtin_stream(isolate, TIMELINE_STREAM_GC),
                       .api = timeline_builtin_stream(isolate, TIMELINE_STREAM_API),
                       .compiler = timeline_builtin_stream(isolate, TIMELINE_STREAM_COMPILER)};
}

TimelineIsolate *vm_create_isolate(const char *name, const TimelineOptions *options,
                                   size_t calls_capacity, uint64_t calls_threshold) {
    TimelineIsolate *isolate = timeline_isolate_create(name, options);
    if (!isolate)
        return NULL;
    size_t capacity = calls_capacity ? calls_capacity : VM_DEFAULT_CALLS_CAPACITY;
    for (const char *const *stream = costly_streams; *stream; stream++) {
        if (timeline_stream_set_capacity(timeline_stream(isolate, *stream), capacity) !=
            TIMELINE_OK) {
            timeline_isolate_release(isolate);
            return NULL;
        }
    }
    if (calls_threshold)
        timeline_stream_set_threshold(timeline_stream(isolate, "Calls"), calls_threshold);
    return isolate;
}

void vm_record_life(TimelineIsolate *isolate) {
    /* Recorded whole at the end, so that it outlasts a ring that has wrapped. As a span it would
     * be counted again beside all the work that it contains. */
    TimelineStream *stream = timeline_builtin_stream(isolate, TIMELINE_STREAM_ISOLATE);
    uint64_t id = timeline_stream_enabled(stream) ? timeline_new_id() : 0;
    timeline_emit(stream, &(TimelineEventSpec){.kind = TIMELINE_KIND_ASYNC_BEGIN,
                                               .name = "Life",
                                               .value = timeline_uint(id),
                                               .timed = true,
                                               .start = timeline_isolate_created(isolate)});
    TIMELINE_ASYNC_END(stream, id);
}

void vm_report(TimelineStatus status) {
    if (status != TIMELINE_OK)
        (void)fprintf(stderr, "timeline: %s\n", timeline_last_error());
}

void vm_end_isolate(TimelineIsolate *isolate, bool unasked) {
    vm_record_life(isolate);
    if (unasked)
        vm_report(timeline_isolate_shutdown(isolate));
    timeline_isolate_release(isolate);
}

static struct {
    pthread_mutex_t lock;
    TimelineStatus (*shut_down_all)(void); /* NULL until some settings have been applied */
    TimelineStatus status;                 /* of the environment's, if those failed */
    char error[256];
} unasked_settings = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void shut_down_at_exit(void) {
    vm_report(unasked_settings.shut_down_all());
    vm_report(timeline_configure_finish());
}

/* Call it under the lock. */
static TimelineStatus apply_unasked(const TimelineSettings *settings,
                                    TimelineStatus (*shut_down_all)(void)) {
    TimelineStatus status = vm_declare_streams();
    if (status == TIMELINE_OK)
        status = timeline_configure(settings);
    if (status == TIMELINE_OK && !unasked_settings.shut_down_all) {
        unasked_settings.shut_down_all = shut_down_all;
        (void)atexit(shut_down_at_exit); /* a script can exit without closing its VM */
    }
    return status;
}

TimelineStatus vm_configure_unasked(TimelineStatus (*shut_down_all)(void)) {
    const TimelineSettings environment = {.use_environment = true, .serve = timeline_service_serve};
    pthread_mutex_lock(&unasked_settings.lock);
    if (!unasked_settings.shut_down_all && unasked_settings.status == TIMELINE_OK) {
        unasked_settings.status = apply_unasked(&environment, shut_down_all);
        (void)snprintf(unasked_settings.error, sizeof unasked_settings.error, "%s",
                       timeline_last_error());
    }
    TimelineStatus status = unasked_settings.shut_down_all ? TIMELINE_OK : unasked_settings.status;
    pthread_mutex_unlock(&unasked_settings.lock);
    return status == TIMELINE_OK ? TIMELINE_OK
                                 : timeline_fail(status, "%s", unasked_settings.error);
}

TimelineStatus vm_configure_unasked_with(const TimelineSettings *settings,
                                         TimelineStatus (*shut_down_all)(void)) {
    pthread_mutex_lock(&unasked_settings.lock);
    TimelineStatus status = apply_unasked(settings, shut_down_all);
    pthread_mutex_unlock(&unasked_settings.lock);
    return status;
}

TimelineStream *vm_find_stream(TimelineIsolate *isolate, const char *name) {
    const char *known;
    for (size_t index = 0; (known = timeline_stream_name_at(index)); index++)
        if (strcasecmp(known, name) == 0)
            return timeline_stream(isolate, known);
    return NULL;
}

const char *vm_list_streams(TimelineIsolate *isolate, char list[VM_STREAM_LIST_SIZE]) {
    uint64_t enabled = timeline_enabled_streams(isolate);
    size_t length = 0;
    for (size_t index = 0; index < TIMELINE_MAX_STREAMS; index++)
        if (enabled >> index & 1)
            length += (size_t)snprintf(list + length, VM_STREAM_LIST_SIZE - length, "%s%s",
                                       length ? "," : "", timeline_stream_name_at(index));
    return enabled ? list : "none";
}
