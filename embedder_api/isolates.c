/* An isolate's life, from its options to the file that its shutdown writes. */
#include "embedder_api/defaults.h"
#include "embedder_api/observers.h"
#include "embedder_api/settings_text.h"
#include "embedder_api/shutdown.h"
#include "embedder_api/succession.h"
#include "embedder_api/write.h"
#include "runtime/base/error.h"
#include "runtime/platform/file.h"
#include "runtime/platform/os.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/objects.h"
#include "runtime/recorder/isolates/stop.h"
#include "runtime/recorder/isolates/streams.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/stand_in.h"
#include "runtime/trace/trace.h"

#include <stdio.h>
#include <string.h>

/* Under registry_mutex. */
static size_t default_capacity = TIMELINE_DEFAULT_CAPACITY;
static char default_directory[PATH_ROOM]; /* a pattern */

static const char *directory_setting; /* relaxed: it names a constant */

TimelineStatus defaults_set_capacity(size_t capacity) {
    TimelineStatus status = capacity_check(capacity);
    mutex_acquire(&registry_mutex);
    if (status == TIMELINE_OK)
        default_capacity = capacity != 0 ? capacity : TIMELINE_DEFAULT_CAPACITY;
    mutex_release(&registry_mutex);
    return status;
}

TimelineStatus defaults_set_directory(const char *setting, const char *pattern) {
    STORE_RELAXED(directory_setting, setting);
    char *absolute = file_absolute_pattern(pattern);
    if (!absolute)
        return TIMELINE_ERROR_MEMORY;
    char child[sizeof default_directory];
    bool fits = (size_t)snprintf(child, sizeof child, "%s/child", absolute) < sizeof child;
    if (fits) {
        crash_file_keep_tails(TAIL_OF_SHUTDOWN_FILES, child);
        mutex_acquire(&registry_mutex);
        memcpy(default_directory, absolute, strlen(absolute) + 1);
        mutex_release(&registry_mutex);
    }
    heap_free(absolute);
    return fits ? TIMELINE_OK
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
            isolate->directory_is_default = directory && !options->directory;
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

static TimelineStatus shutdown_trace_write(const TimelineTrace *trace, const char *name,
                                           const char *directory, bool is_pattern, char **file) {
    char *expanded = is_pattern ? file_expand_pattern(directory) : NULL;
    if (is_pattern && !expanded)
        return TIMELINE_ERROR_MEMORY;
    TimelineStatus status = write_into_directory(trace, expanded ? expanded : directory, name,
                                                 TIMELINE_FORMAT_JSON, file);
    heap_free(expanded);
    return status;
}

/* Under its shutdown_mutex. An exit may have written the file already. */
static TimelineStatus write_shutdown_file(TimelineIsolate *isolate) {
    if (!isolate->directory || isolate->file)
        return TIMELINE_OK;
    succession_renounce(false);
    TimelineTrace *trace = timeline_snapshot(isolate, NULL);
    if (!trace)
        return TIMELINE_ERROR_MEMORY;
    char *file = NULL;
    TimelineStatus status =
        shutdown_trace_write(trace, timeline_isolate_name(isolate), isolate->directory,
                             isolate->directory_is_default, &file);
    timeline_trace_free(trace);
    if (status == TIMELINE_OK)
        STORE_RELEASE(isolate->file, file); /* pairs with timeline_isolate_file */
    return status;
}

static void shutdown_print_failure(TimelineStatus status, bool in_default_directory) {
    if (status != TIMELINE_OK && in_default_directory)
        setting_print_failure(LOAD_RELAXED(directory_setting));
}

bool shutdown_file_is_default(const TimelineIsolate *isolate) {
    return isolate->directory_is_default;
}

void shutdown_file_write_for_parent(const TimelineTrace *trace) {
    char *directory = NULL, *file = NULL;
    shutdown_print_failure(
        choose_directory(NULL, &directory) && directory
            ? shutdown_trace_write(trace, trace->isolates.items->name, directory, true, &file)
            : TIMELINE_ERROR_MEMORY,
        true);
    heap_free(directory);
    heap_free(file);
}

/* So that an exit with nothing to write does not call the host's allocator. */
static bool any_isolate_has_directory(void) {
    mutex_acquire(&registry_mutex);
    const TimelineIsolate *isolate = isolates_oldest();
    while (isolate && !isolate->directory)
        isolate = isolate->newer;
    mutex_release(&registry_mutex);
    return isolate != NULL;
}

void shutdown_files_write_at_exit(void) {
    BorrowedIsolates running = {0};
    if (any_isolate_has_directory())
        shutdown_print_failure(isolates_borrow(TIMELINE_ALL_ISOLATES, &running),
                               LOAD_RELAXED(directory_setting) != NULL);
    for (size_t i = 0; i < running.count; i++) {
        TimelineIsolate *isolate = running.items[i];
        mutex_acquire(&isolate->shutdown_mutex);
        if (!isolate->shut_down)
            shutdown_print_failure(write_shutdown_file(isolate), isolate->directory_is_default);
        mutex_release(&isolate->shutdown_mutex);
    }
    isolates_give_back(&running);
}

TimelineStatus timeline_isolate_shutdown(TimelineIsolate *isolate) {
    if (!isolate_is_one(isolate))
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "shutdown takes one isolate");
    TimelineStatus status = TIMELINE_OK;
    if (LOAD_RELAXED(isolate->shutting_down) == &this_thread)
        return status; /* from an observer */
    if (!LOAD_RELAXED(child_is_silent))
        stand_in_cue(CUE_BLOCKING_CALL);
    int cancel = os_defer_cancel();
    mutex_acquire(&isolate->shutdown_mutex);
    STORE_RELAXED(isolate->shutting_down, &this_thread);
    if (!isolate->shut_down) {
        isolate->shut_down = true;
        recorder_stop(isolate);
        observers_tell(TIMELINE_ISOLATE_ENDED, isolate);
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
    shutdown_print_failure(timeline_isolate_shutdown(isolate), isolate->directory_is_default);
    timeline_isolate_give_back(isolate);
}

size_t timeline_capacity_bytes(size_t capacity) {
    if (capacity > TIMELINE_MAX_CAPACITY)
        return 0;
    return ring_bytes(capacity != 0 ? capacity : TIMELINE_DEFAULT_CAPACITY);
}
