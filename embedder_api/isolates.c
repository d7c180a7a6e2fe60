/* An isolate's life, from its options to the file that its shutdown writes. */
#include "embedder_api/defaults.h"
#include "embedder_api/observers.h"
#include "embedder_api/write.h"
#include "runtime/base/error.h"
#include "runtime/platform/file.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/isolates/stop.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/process.h"

#include <limits.h>
#include <string.h>

/* Under registry_mutex. */
static size_t default_capacity = TIMELINE_DEFAULT_CAPACITY;
static char default_directory[PATH_MAX];

TimelineStatus defaults_set_capacity(size_t capacity) {
    TimelineStatus status = capacity_check(capacity);
    mutex_acquire(&registry_mutex);
    if (status == TIMELINE_OK)
        default_capacity = capacity != 0 ? capacity : TIMELINE_DEFAULT_CAPACITY;
    mutex_release(&registry_mutex);
    return status;
}

TimelineStatus defaults_set_directory(const char *directory) {
    char *absolute = file_absolute_path(directory);
    if (!absolute)
        return TIMELINE_ERROR_MEMORY;
    size_t size = strlen(absolute) + 1;
    mutex_acquire(&registry_mutex);
    if (size <= sizeof default_directory)
        memcpy(default_directory, absolute, size);
    mutex_release(&registry_mutex);
    heap_free(absolute);
    return size <= sizeof default_directory
               ? TIMELINE_OK
               : timeline_fail(TIMELINE_ERROR_LIMIT, "the directory's path is too long");
}

/* Sets `*directory` to an absolute path, or to NULL for nowhere. False on failure. */
static bool choose_directory(const char *given, char **directory) {
    char fallback[sizeof default_directory];
    if (!given) {
        mutex_acquire(&registry_mutex);
        given = memcpy(fallback, default_directory, strlen(default_directory) + 1);
        mutex_release(&registry_mutex);
    }
    *directory = *given ? file_absolute_path(given) : NULL;
    return *directory || !*given;
}

TimelineIsolate *timeline_isolate_create(const char *name, const TimelineOptions *options) {
    static const TimelineOptions defaults;
    options = options ? options : &defaults;
    char *directory = NULL;
    TimelineIsolate *isolate = NULL;
    if (capacity_check(options->capacity) == TIMELINE_OK &&
        choose_directory(options->directory, &directory) &&
        process_start_and_lock() == TIMELINE_OK) {
        StreamSet streams;
        if (streams_parse(options->streams, &streams) == TIMELINE_OK)
            isolate = isolate_add(name ? name : "isolate",
                                  options->capacity != 0 ? options->capacity : default_capacity);
        if (isolate) {
            isolate->directory = directory;
            streams_start(isolate, streams);
        }
        mutex_release(&registry_mutex);
    }
    if (isolate)
        observers_tell(TIMELINE_ISOLATE_STARTED, isolate);
    else
        heap_free(directory);
    return isolate;
}

static TimelineStatus write_shutdown_file(TimelineIsolate *isolate) {
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    if (!trace)
        return TIMELINE_ERROR_MEMORY;
    char *file = NULL;
    TimelineStatus status = write_into_directory(
        trace, isolate->directory, timeline_isolate_name(isolate), TIMELINE_FORMAT_JSON, &file);
    timeline_trace_free(trace);
    if (status == TIMELINE_OK)
        STORE_RELEASE(isolate->file, file); /* pairs with timeline_isolate_file */
    return status;
}

TimelineStatus timeline_isolate_shutdown(TimelineIsolate *isolate) {
    if (!isolate_is_one(isolate))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "shutdown takes one isolate");
    TimelineStatus status = TIMELINE_OK;
    if (LOAD_RELAXED(isolate->shutting_down) == &this_thread)
        return status; /* from an observer */
    int cancel = os_defer_cancel();
    mutex_acquire(&isolate->shutdown_mutex);
    STORE_RELAXED(isolate->shutting_down, &this_thread);
    if (!isolate->shut_down) {
        isolate->shut_down = true;
        recorder_stop(isolate);
        observers_tell(TIMELINE_ISOLATE_ENDED, isolate);
        if (isolate->directory)
            status = write_shutdown_file(isolate);
        objects_stop(isolate);
    }
    mutex_acquire(&registry_mutex);
    if (isolate->listed)
        isolate_unlist(isolate);
    mutex_release(&registry_mutex);
    STORE_RELAXED(isolate->shutting_down, NULL);
    mutex_release(&isolate->shutdown_mutex);
    os_restore_cancel(cancel);
    return status;
}

const char *timeline_isolate_file(const TimelineIsolate *isolate) {
    /* Acquire: pairs with write_shutdown_file. */
    return isolate_is_one(isolate) ? LOAD_ACQUIRE(isolate->file) : NULL;
}

/* Relaxed: only the release below orders anything. A borrower may bring the count back from 0. */
TimelineIsolate *timeline_isolate_retain(TimelineIsolate *isolate) {
    if (isolate_is_one(isolate) && ADD_RELAXED(isolate->references, 1) == 0)
        ADD_RELAXED(isolate->borrows, 1);
    return isolate;
}

void timeline_isolate_release(TimelineIsolate *isolate) {
    if (!isolate_is_one(isolate) || SUBTRACT_ACQ_REL(isolate->references, 1) != 1)
        return;
    timeline_isolate_shutdown(isolate);
    timeline_isolate_give_back(isolate);
}

size_t timeline_capacity_bytes(size_t capacity) {
    if (capacity > TIMELINE_MAX_CAPACITY)
        return 0;
    return ring_bytes(capacity != 0 ? capacity : TIMELINE_DEFAULT_CAPACITY);
}
