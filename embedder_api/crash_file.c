/* Starting and removing the crash file. */
#include "embedder_api/crash_file.h"

#include "embedder_api/started.h"
#include "runtime/base/error.h"
#include "runtime/platform/file.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/snapshots/checkpoint.h"

#include <errno.h>
#include <timeline/keep.h>

const char *timeline_crash_file_path(void) {
    return crash_file_path();
}

void timeline_crash_file_remove(void) {
    started_flush(); /* the file may be all that holds the latest events */
    crash_file_remove();
}

/* Returns an errno value, or 0. The two mutexes keep out those that change rings and blocks. */
static int start_and_move_rings(const char *directory, CrashFileScope scope) {
    mutex_acquire(&checkpoint_mutex);
    mutex_acquire(&registry_mutex);
    int code = crash_file_start(directory, scope);
    for (TimelineIsolate *at = isolates_oldest(); at && code == 0; at = at->newer) {
        lock_acquire(&at->lock);
        for (size_t i = 0; i < at->ring_count; i++)
            ring_move_to_crash_file(&at->rings[i], at->id);
        lock_release(&at->lock);
    }
    mutex_release(&registry_mutex);
    mutex_release(&checkpoint_mutex);
    return code;
}

static TimelineStatus start_in(const char *directory, CrashFileScope scope) {
    if (!SYSTEM_HAS_CRASH_FILES)
        return system_refuse("crash files");
    if (!directory || !*directory)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "a crash file needs a directory");
    TimelineStatus status = process_start_and_lock();
    if (status != TIMELINE_OK)
        return status;
    mutex_release(&registry_mutex);
    if (other_threads_record())
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "a crash file must be started before any other thread records");
    char *absolute = file_absolute_path(directory);
    if (!absolute)
        return error_last_status();
    int code = start_and_move_rings(absolute, scope);
    if (code == EBUSY)
        status =
            timeline_fail(TIMELINE_ERROR_ARGUMENT, "this process has already started a crash file");
    else if (code != 0)
        status = error_from_os(code, "start a crash file in", absolute);
    heap_free(absolute);
    return status;
}

TimelineStatus timeline_crash_file_start(const char *directory) {
    return start_in(directory, CRASH_FILE_OF_THIS_PROCESS);
}

TimelineStatus crash_file_keep_for_each_process(const char *directory) {
    return crash_file_path() ? TIMELINE_OK : start_in(directory, CRASH_FILE_OF_EACH_PROCESS);
}
