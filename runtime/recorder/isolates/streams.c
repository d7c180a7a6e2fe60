#include "runtime/recorder/isolates/streams.h"

#include "runtime/base/error.h"
#include "runtime/base/hints.h"
#include "runtime/recorder/operations/watch.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/storage/labels.h"
#include "runtime/recorder/writer/writer.h"

#include <string.h>

static const char *const builtin_stream_names[] = {"API", "Compiler", "Embedder", "GC", "Isolate"};

static const struct {
    const char *name;
    size_t capacity;
} recorder_streams[RECORDER_STREAMS] = {{"Threads", 0}, {"Samples", 65536}, {"HeapSamples", 65536}};

/* Relaxed: each is stored before its stream can be on, and orders nothing. */
static size_t recorder_stream_indexes[RECORDER_STREAMS] = {NO_STREAM, NO_STREAM, NO_STREAM};

/* Relaxed: for each stream, the isolates that have it on. It orders nothing. */
static uint32_t switched_on_counts[TIMELINE_MAX_STREAMS];

static size_t declared_capacities[TIMELINE_MAX_STREAMS];
static size_t declared_rings;
static uint64_t streams_in_all;
static StreamSet streams_for_future;

size_t streams_count(void) {
    const StoredProcess *process = LOAD_ACQUIRE(stored_process); /* pairs with process_start */
    return process ? LOAD_ACQUIRE(process->stream_count) : 0;    /* pairs with stream_add */
}

const char *timeline_stream_name_at(size_t index) {
    if (index < COUNT_OF(builtin_stream_names))
        return builtin_stream_names[index];
    return index < streams_count() ? label_find(stored_process->streams[index])->text : NULL;
}

/* Not tolower, which follows the locale. */
static int ascii_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool is_blank(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Compares without regard to letter case or spaces. */
static bool names_match(const char *known, const char *name, size_t length) {
    for (const char *end = name + length;; known++, name++) {
        while (is_blank(*known))
            known++;
        while (name != end && is_blank(*name))
            name++;
        if (name == end || ascii_lower(*known) != ascii_lower(*name))
            return name == end && *known == '\0';
    }
}

size_t streams_find(const char *name, size_t length) {
    const char *known;
    for (size_t i = 0; (known = timeline_stream_name_at(i)); i++) {
        if (names_match(known, name, length))
            return i;
    }
    return NO_STREAM;
}

size_t recorder_stream_index(RecorderStream which) {
    return IS_MINIMAL ? NO_STREAM : LOAD_RELAXED(recorder_stream_indexes[which]);
}

bool recorder_stream_is_on(RecorderStream which, uint32_t isolate) {
    size_t index = recorder_stream_index(which);
    const TimelineIsolate *found = index != NO_STREAM ? isolate_find(isolate) : NULL;
    return found && stream_is_on(&found->streams[index]);
}

bool recorder_stream_is_on_anywhere(RecorderStream which) {
    size_t index = recorder_stream_index(which);
    return index != NO_STREAM && LOAD_RELAXED(switched_on_counts[index]) != 0;
}

static TimelineStatus declare_if_recorder_stream(const char *name, size_t length) {
    for (size_t which = 0; which < RECORDER_STREAMS; which++) {
        const char *known = recorder_streams[which].name;
        if (!names_match(known, name, length) || streams_find(name, length) != NO_STREAM)
            continue;
        if (which == RECORDER_STREAM_THREADS && !SYSTEM_HAS_THREAD_COUNTERS)
            return system_refuse("stream Threads");
        if (which == RECORDER_STREAM_SAMPLES && !SYSTEM_HAS_CPU_TIMERS)
            return system_refuse("stream Samples");
        if (which == RECORDER_STREAM_HEAP_SAMPLES && IS_MINIMAL)
            return system_refuse("stream HeapSamples");
        TimelineStreamOptions options = {.costly = true,
                                         .capacity = recorder_streams[which].capacity};
        TimelineStatus status = streams_declare(known, strlen(known), &options);
        STORE_RELAXED(recorder_stream_indexes[which], streams_find(name, length));
        return status;
    }
    return TIMELINE_OK;
}

TimelineStatus streams_refuse_unknown(const char *name, size_t length) {
    TimelineStatus status =
        timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is no stream \"%.*s\"; use all, none",
                      (int)LESSER(length, STREAM_NAME_ROOM), name);
    const char *known;
    for (size_t i = 0; (known = timeline_stream_name_at(i)); i++)
        timeline_fail(status, "%s, %s", timeline_last_error(), known);
    for (size_t which = 0; !IS_MINIMAL && which < RECORDER_STREAMS; which++) {
        known = recorder_streams[which].name;
        if (streams_find(known, strlen(known)) == NO_STREAM)
            timeline_fail(status, "%s, %s", timeline_last_error(), known);
    }
    return status;
}

TimelineStatus streams_parse(const char *list, StreamSet *set) {
    *set = (StreamSet){0, false};
    for (const char *name = list; name && *name;) {
        size_t length = strcspn(name, ",");
        TimelineStatus status = declare_if_recorder_stream(name, length);
        if (status != TIMELINE_OK)
            return status;
        size_t index = streams_find(name, length);
        if (index != NO_STREAM)
            set->mask |= (uint64_t)1 << index;
        else if (names_match("all", name, length))
            *set = (StreamSet){set->mask | streams_in_all, true};
        else if (!names_match("none", name, length) && !names_match("", name, length))
            return streams_refuse_unknown(name, length);
        name += length + (name[length] == ',');
    }
    return TIMELINE_OK;
}

static void stream_set_switch(TimelineStream *stream, bool enabled) {
    TimelineIsolate *isolate = stream_owner(stream);
    enabled = enabled && isolate->running;
    isolate->ever_enabled |= enabled;
    if (enabled != stream_is_on(stream))
        ADD_RELAXED(switched_on_counts[stream->index_], enabled ? 1 : UINT32_MAX);
    /* So the spans that this thread begins next have a reading before them (metering.h). */
    if (enabled && stream->index_ == recorder_stream_index(RECORDER_STREAM_THREADS) &&
        this_thread.writer)
        clock_expire(&this_thread.writer->clock);
    STORE_RELAXED(stream->enabled, enabled); /* read by TIMELINE_IF_ON_; it orders nothing */
}

void stream_switch(TimelineStream *stream, bool enabled) {
    stream_set_switch(stream, enabled);
    history_note_switches(stream_owner(stream));
}

static void switch_one_isolate(TimelineIsolate *isolate, StreamSet set) {
    isolate->wants_new_streams = set.all;
    for (size_t i = 0, count = streams_count(); i < count; i++)
        stream_set_switch(&isolate->streams[i], (set.mask >> i & 1) != 0);
    history_note_switches(isolate);
}

void streams_switch(TimelineIsolate *isolate, StreamSet set) {
    if (isolate != TIMELINE_ALL_ISOLATES) {
        switch_one_isolate(isolate, set);
        return;
    }
    streams_for_future = set;
    for (isolate = isolates_oldest(); isolate; isolate = isolate->newer)
        switch_one_isolate(isolate, set);
}

uint64_t streams_enabled_in(const TimelineIsolate *isolate) {
    uint64_t mask = 0;
    for (size_t i = 0, count = streams_count(); i < count; i++)
        mask |= (uint64_t)stream_is_on(&isolate->streams[i]) << i;
    return mask;
}

uint64_t streams_enabled_for_future(void) {
    return streams_for_future.mask;
}

uint64_t streams_enabled_anywhere(void) {
    uint64_t mask = streams_for_future.mask;
    for (const TimelineIsolate *isolate = isolates_oldest(); isolate; isolate = isolate->newer)
        mask |= streams_enabled_in(isolate);
    return mask;
}

static void switch_only_in_one(TimelineIsolate *isolate, uint64_t mask, bool enabled) {
    uint64_t others = streams_enabled_in(isolate) & ~mask;
    switch_one_isolate(isolate,
                       (StreamSet){enabled ? others | mask : others, isolate->wants_new_streams});
}

void streams_switch_only(TimelineIsolate *isolate, uint64_t mask, bool enabled) {
    if (isolate != TIMELINE_ALL_ISOLATES) {
        switch_only_in_one(isolate, mask, enabled);
        return;
    }
    streams_for_future.mask = (streams_for_future.mask & ~mask) | (enabled ? mask : 0);
    for (isolate = isolates_oldest(); isolate; isolate = isolate->newer)
        switch_only_in_one(isolate, mask, enabled);
}

void stream_set_feature(TimelineStream *stream, unsigned feature, bool present) {
    unsigned features = present ? stream->features_ | feature : stream->features_ & ~feature;
    STORE_RELEASE(stream->features_, (uint8_t)features); /* pairs with span_apply_features */
}

TimelineStatus capacity_check(size_t capacity) {
    if (capacity <= TIMELINE_MAX_CAPACITY)
        return TIMELINE_OK;
    return timeline_fail(TIMELINE_ERROR_LIMIT, "a capacity of %zu slots is past the limit of %u",
                         capacity, TIMELINE_MAX_CAPACITY);
}

static TimelineStatus refuse_another_ring(void) {
    return timeline_fail(TIMELINE_ERROR_LIMIT, "at most %d streams can have their own capacity",
                         ISOLATE_RINGS - 1);
}

TimelineStatus stream_give_ring(TimelineStream *stream, size_t capacity) {
    TimelineIsolate *isolate = stream_owner(stream);
    TimelineStatus status = TIMELINE_OK;
    lock_acquire(&isolate->lock);
    Ring *ring = &isolate->rings[stream->ring_];
    if (stream->ring_ != 0 && ring->stored && ring->capacity != capacity) {
        status = timeline_fail(TIMELINE_ERROR_ARGUMENT, "the stream %s already has a ring in use",
                               timeline_stream_name_at(stream->index_));
    } else if (stream->ring_ != 0) {
        ring->capacity = (uint32_t)capacity;
    } else if (isolate->ring_count == ISOLATE_RINGS) {
        status = refuse_another_ring();
    } else {
        stream->ring_ = (uint8_t)isolate->ring_count;
        ring_reset(&isolate->rings[isolate->ring_count++], capacity);
        const StoredRing *shared = isolate->rings[0].stored;
        lock_acquire(&storage_lock);
        isolate->record->stored.shared_until = shared ? shared->appended_until : 0;
        isolate->record->stored.own_rings |= (uint64_t)1 << stream->index_;
        lock_release(&storage_lock);
    }
    lock_release(&isolate->lock);
    return status;
}

void streams_start(TimelineIsolate *isolate, StreamSet wanted) {
    for (size_t i = 0, count = streams_count(); i < count; i++) {
        if (declared_capacities[i] != 0)
            stream_give_ring(&isolate->streams[i], declared_capacities[i]);
    }
    watches_apply(isolate);
    switch_one_isolate(isolate, (StreamSet){wanted.mask | streams_for_future.mask,
                                            wanted.all || streams_for_future.all});
}

static TimelineStatus stream_add(const char *name, const TimelineStreamOptions *options) {
    uint32_t index = stored_process->stream_count;
    TimelineLabel label = label_intern_name(name, LABEL_FROM_PROGRAM);
    if (label == 0)
        return error_out_of_memory();
    lock_acquire(&storage_lock);
    stored_process->streams[index] = label;
    STORE_RELEASE(stored_process->stream_count, index + 1); /* pairs with streams_count */
    lock_release(&storage_lock);
    if (names_match(recorder_streams[RECORDER_STREAM_HEAP_SAMPLES].name, name, strlen(name)))
        STORE_RELAXED(recorder_stream_indexes[RECORDER_STREAM_HEAP_SAMPLES], index);
    declared_capacities[index] = options->capacity;
    declared_rings += options->capacity != 0;
    uint64_t bit = (uint64_t)!options->costly << index;
    streams_in_all |= bit;
    streams_for_future.mask |= streams_for_future.all ? bit : 0;
    for (TimelineIsolate *isolate = isolates_oldest(); isolate; isolate = isolate->newer) {
        if (options->capacity != 0)
            stream_give_ring(&isolate->streams[index], options->capacity);
        stream_switch(&isolate->streams[index], isolate->wants_new_streams && bit != 0);
    }
    return TIMELINE_OK;
}

bool streams_declare_builtin(void) {
    for (size_t i = stored_process->stream_count; i < COUNT_OF(builtin_stream_names); i++) {
        if (stream_add(builtin_stream_names[i], &(TimelineStreamOptions){0}) != TIMELINE_OK)
            return false;
    }
    return true;
}

TimelineStatus streams_declare(const char *name, size_t length,
                               const TimelineStreamOptions *options) {
    if (streams_find(name, length) != NO_STREAM)
        return TIMELINE_OK;
    if (length >= STREAM_NAME_ROOM || strchr(name, ',') || names_match("", name, length) ||
        names_match("all", name, length) || names_match("none", name, length))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "\"%.80s\" cannot name a stream: a name has 1 to %d bytes and no "
                             "comma, and is neither all nor none",
                             name, STREAM_NAME_ROOM - 1);
    if (streams_count() == TIMELINE_MAX_STREAMS)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "cannot add %s: there are already %d streams",
                             name, TIMELINE_MAX_STREAMS);
    if (options->capacity != 0 && declared_rings == ISOLATE_RINGS - 1)
        return refuse_another_ring();
    TimelineStatus status = capacity_check(options->capacity);
    return status == TIMELINE_OK ? stream_add(name, options) : status;
}
