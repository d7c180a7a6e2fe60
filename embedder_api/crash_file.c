/* Starting and removing the crash file. */
#include "runtime/base/error.h"
#include "runtime/platform/file.h"
#include "runtime/recorder/isolates/isolate.h"
#include "runtime/recorder/process.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/recorder/storage/labels.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <timeline/keep.h>
#include <unistd.h>

static char crash_path[PATH_MAX];

/* The process whose file that is, or 0. A forked child so has none. */
static uint32_t crash_path_owner;

const char *timeline_crash_file_path(void) {
    /* Acquire: pairs with timeline_crash_file_start. */
    return LOAD_ACQUIRE(crash_path_owner) == os_process_id() ? crash_path : NULL;
}

__attribute__((destructor(101))) void timeline_crash_file_remove(void) {
    uint32_t owner = os_process_id();
    if (SWAP_IF_ACQ_REL(crash_path_owner, owner, 0)) /* pairs with timeline_crash_file_start */
        unlink(crash_path);
}

static bool other_threads_record(void) {
    bool found = false;
    for (Writer *writer = NULL; !found && (writer = writers_next(writer));) {
        lock_acquire(&writer->lock);
        found = writer->active && writer != this_thread.writer;
        lock_release(&writer->lock);
    }
    return found;
}

/* Returns an errno value, or 0. With these three locks, no other thread writes to a region. */
static int move_to_crash_file(int fd) {
    mutex_acquire(&checkpoint_mutex);
    mutex_acquire(&registry_mutex);
    lock_acquire(&labels_lock);
    int code = regions_move_to_file(fd);
    lock_release(&labels_lock);
    for (TimelineIsolate *at = isolates_oldest(); at && code == 0; at = at->newer) {
        if (at->ever_enabled)
            isolate_prepare_rings(at);
    }
    mutex_release(&registry_mutex);
    mutex_release(&checkpoint_mutex);
    return code;
}

static TimelineStatus crash_file_create(const char *directory) {
    int fd;
    char *path = NULL;
    TimelineStatus status = file_create_unique(directory, "crash", ".timeline", &fd, &path);
    if (status != TIMELINE_OK)
        return status;
    int code = move_to_crash_file(fd);
    if (code == 0) {
        (void)snprintf(crash_path, sizeof crash_path, "%s", path);
        STORE_RELEASE(crash_path_owner, os_process_id()); /* pairs with its two readers above */
    } else {
        unlink(path);
        status = code == EBUSY ? timeline_fail(TIMELINE_ERROR_ARGUMENT,
                                               "this process has already started a crash file")
                               : error_from_os(code, "make room for", path);
    }
    heap_free(path);
    return status;
}

TimelineStatus timeline_crash_file_start(const char *directory) {
    if (!directory || !*directory)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "a crash file needs a directory");
    TimelineStatus status = process_start_and_lock();
    if (status != TIMELINE_OK)
        return status;
    mutex_release(&registry_mutex);
    if (other_threads_record())
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "a crash file must be started before any other thread records");
    int cancel = os_defer_cancel();
    char *absolute = file_absolute_path(directory);
    status = absolute ? crash_file_create(absolute) : TIMELINE_ERROR_MEMORY;
    heap_free(absolute);
    os_restore_cancel(cancel);
    return status;
}
