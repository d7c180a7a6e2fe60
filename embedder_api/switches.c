/* Finding, declaring, switching and tuning streams. */
#include "embedder_api/switches.h"

#include "embedder_api/observers.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/process.h"

#include <string.h>
#include <timeline/companions.h>

/* For a NULL isolate, and any failure. Having no isolate, it is never switched. */
static TimelineStream stream_always_off;

TimelineStatus timeline_declare_stream(const char *name, const TimelineStreamOptions *options) {
    static const TimelineStreamOptions defaults;
    TimelineStatus status = process_start_and_lock();
    if (status != TIMELINE_OK)
        return status;
    name = name ? name : "";
    size_t known = streams_count();
    status = streams_declare(name, strlen(name), options ? options : &defaults);
    bool came_on = streams_count() != known && (streams_enabled_anywhere() >> known & 1);
    mutex_release(&registry_mutex);
    if (came_on)
        observers_tell(TIMELINE_STREAMS_SWITCHED, TIMELINE_ALL_ISOLATES);
    return status;
}

TimelineStream *timeline_stream(TimelineIsolate *isolate, const char *name) {
    if (!isolate_is_one(isolate) || !name)
        return &stream_always_off;
    size_t index = streams_find(name, strlen(name));
    if (index == NO_STREAM && timeline_declare_stream(name, NULL) == TIMELINE_OK)
        index = streams_find(name, strlen(name));
    return index != NO_STREAM ? &isolate->streams[index] : &stream_always_off;
}

TimelineStream *timeline_builtin_stream(TimelineIsolate *isolate, TimelineBuiltinStream which) {
    return isolate_is_one(isolate) && (unsigned)which <= TIMELINE_STREAM_ISOLATE
               ? &isolate->streams[which]
               : &stream_always_off;
}

const char *timeline_stream_name(const TimelineStream *stream) {
    return stream && stream->isolate_ != 0 ? timeline_stream_name_at(stream->index_) : "";
}

TimelineIsolate *timeline_stream_isolate(TimelineStream *stream) {
    return stream_isolate(stream);
}

bool timeline_stream_enabled(const TimelineStream *stream) {
    return stream_is_on(stream);
}

const volatile uint8_t *timeline_stream_flag(const TimelineStream *stream) {
    return stream ? &stream->enabled : &stream_always_off.enabled;
}

void timeline_stream_set_enabled(TimelineStream *stream, bool enabled) {
    if (!stream_isolate(stream))
        return;
    mutex_acquire(&registry_mutex);
    bool before = stream_is_on(stream);
    stream_switch(stream, enabled);
    bool changed = stream_is_on(stream) != before;
    mutex_release(&registry_mutex);
    if (changed)
        observers_tell(TIMELINE_STREAMS_SWITCHED, stream_isolate(stream));
}

typedef enum ListUse {
    LIST_CHECK,
    LIST_SET,
    LIST_ADD,
    LIST_REMOVE
} ListUse;

static TimelineStatus use_stream_list(TimelineIsolate *isolate, const char *list, ListUse use) {
    TimelineStatus status =
        isolate_selector(isolate) != 0 ? process_start_and_lock() : TIMELINE_ERROR_ARGUMENT;
    if (status != TIMELINE_OK)
        return status;
    StreamSet set;
    status = streams_parse(list, &set);
    bool changes = status == TIMELINE_OK && use != LIST_CHECK;
    if (changes && use != LIST_SET)
        streams_switch_only(isolate, set.mask, use == LIST_ADD);
    else if (changes)
        streams_switch(isolate, set);
    mutex_release(&registry_mutex);
    if (changes)
        observers_tell(TIMELINE_STREAMS_SWITCHED, isolate);
    return status;
}

TimelineStatus timeline_set_streams(TimelineIsolate *isolate, const char *list) {
    return use_stream_list(isolate, list, LIST_SET);
}

TimelineStatus timeline_switch_streams_(TimelineIsolate *isolate, const char *list, bool enabled) {
    return use_stream_list(isolate, list, enabled ? LIST_ADD : LIST_REMOVE);
}

TimelineStatus switches_check_list(const char *list) {
    return use_stream_list(TIMELINE_ALL_ISOLATES, list, LIST_CHECK);
}

TimelineStatus switches_add_for_all(const char *list) {
    return use_stream_list(TIMELINE_ALL_ISOLATES, list, LIST_ADD);
}

uint64_t timeline_enabled_streams(TimelineIsolate *isolate) {
    if (isolate != TIMELINE_ALL_ISOLATES)
        return isolate ? streams_enabled_in(isolate) : 0;
    mutex_acquire(&registry_mutex);
    uint64_t mask = streams_enabled_anywhere();
    mutex_release(&registry_mutex);
    return mask;
}

uint64_t timeline_future_streams(void) {
    mutex_acquire(&registry_mutex);
    uint64_t mask = streams_enabled_for_future();
    mutex_release(&registry_mutex);
    return mask;
}

TimelineStatus timeline_stream_set_capacity(TimelineStream *stream, size_t capacity) {
    if (!stream_isolate(stream))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "the stream has no isolate");
    TimelineStatus status = capacity_check(capacity);
    if (status != TIMELINE_OK)
        return status;
    mutex_acquire(&registry_mutex);
    status = stream_give_ring(stream, capacity != 0 ? capacity : TIMELINE_DEFAULT_CAPACITY);
    mutex_release(&registry_mutex);
    return status;
}

void timeline_stream_set_threshold(TimelineStream *stream, uint64_t nanoseconds) {
    if (!stream_isolate(stream))
        return;
    mutex_acquire(&registry_mutex);
    STORE_RELAXED(stream->threshold_, nanoseconds); /* the feature's release orders it */
    stream_set_feature(stream, FEATURE_THRESHOLD, nanoseconds != 0);
    history_note_switches(stream_owner(stream));
    mutex_release(&registry_mutex);
}

void timeline_stream_set_cpu_recorded(TimelineStream *stream, bool recorded) {
    if (!stream_isolate(stream))
        return;
    mutex_acquire(&registry_mutex);
    stream_set_feature(stream, FEATURE_CPU, recorded && os_current_cpu() != UINT32_MAX);
    mutex_release(&registry_mutex);
}
