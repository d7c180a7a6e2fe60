/* Showing the metrics to the agent. It reads the recorder's records from a file, as it would after
 * a crash. So it needs no thread in the process and no leave to trace it, and it finds the last
 * events in their blocks however the process stops or ends.
 *
 * A process that has a crash file shows that, by a link. Any other moves its records, but not its
 * rings, to a file in the agent's folder. */
#include "runtime/recorder/metrics/metrics.h"

#include "runtime/base/error.h"
#include "runtime/base/hash.h"
#include "runtime/base/text.h"
#include "runtime/platform/claim.h"
#include "runtime/platform/metrics_folder.h"
#include "runtime/platform/path.h"
#include "runtime/platform/root.h"
#include "runtime/recorder/crash_file.h"
#include "runtime/recorder/snapshots/checkpoint.h"
#include "runtime/recorder/storage/arena.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <timeline/companions.h>

enum {
    ENDED_ENTRIES_KEPT = 128 /* while no agent runs */
};

/* These change only as a crash file does. The first is set once. */
static char metrics_folder[PATH_ROOM - FILE_NAME_ROOM - 1];
static bool has_metrics_folder;
static MappedFile metrics_file;
static char linked_entry[PATH_ROOM];

/* Processes that share a folder share its link. A failure to show metrics has told of any here. */
static void link_to_folder(char entry[PATH_ROOM], const char *folder) {
    (void)snprintf(entry, PATH_ROOM, "%s/%016" PRIx64 FOLDER_LINK_EXTENSION, metrics_folder,
                   hash_text(text_of(folder)));
    if (!fs_name_is_taken(path_from_root(entry)))
        (void)metrics_folder_link(path_from_root(entry), folder);
}

void metrics_show_folder(const char *folder) {
    char entry[PATH_ROOM];
    if (LOAD_ACQUIRE(has_metrics_folder)) /* pairs with metrics_show_in */
        link_to_folder(entry, folder);
}

static void show_folder_of_crash_file(const char *path) {
    static char entry[PATH_ROOM], folder[PATH_ROOM]; /* too large for a signal handler's stack */
    (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    link_to_folder(entry, folder);
}

static void sweep_unless_agent_runs(void) {
    static char lock[PATH_ROOM]; /* too large for a signal handler's stack */
    (void)snprintf(lock, sizeof lock, "%s/" METRICS_AGENT_LOCK, metrics_folder);
    if (!file_is_claimed(path_from_root(lock)))
        metrics_folder_sweep(path_from_root(metrics_folder), ENDED_ENTRIES_KEPT);
}

static void metrics_file_discard(void) {
    (void)mapped_file_delete(&metrics_file);
    mapped_file_close(&metrics_file);
}

static int show_own_file(void) {
    int code = arena_file_create(&metrics_file, metrics_folder, "process", METRICS_EXTENSION);
    if (code == 0 && (code = arenas_move_to_file(&metrics_file, false)) != 0)
        metrics_file_discard();
    return code;
}

static int show_crash_file(const char *path) {
    if (metrics_file.first_page) {
        /* Release: pairs with metrics_reader.c. The crash file has all that this one had. */
        STORE_RELEASE(stored_file_of(&metrics_file)->was_replaced, true);
        metrics_file_discard();
    }
    if (!linked_entry[0]) {
        char name[FILE_NAME_ROOM];
        path_unique_name(name, "process", METRICS_EXTENSION);
        (void)snprintf(linked_entry, sizeof linked_entry, "%s/%s", metrics_folder, name);
    }
    show_folder_of_crash_file(path);
    return metrics_folder_link(path_from_root(linked_entry), path);
}

static void showing_start(const char *crash_path) {
    sweep_unless_agent_runs();
    int code = crash_path                   ? show_crash_file(crash_path)
               : arenas_file(ARENA_RECORDS) ? 0
                                            : show_own_file();
    if (code != 0)
        timeline_print_line_("timeline: the agent cannot be shown metrics in %.320s: %s",
                             metrics_folder, strerror(code));
}

/* The agent may not have opened the crash file yet, so a copy of its records replaces the link. */
static void showing_outlast_crash_file(void) {
    if (!linked_entry[0] ||
        arena_file_create(&metrics_file, metrics_folder, "process", ".partial") != 0)
        return;
    if (arenas_copy_to_file(&metrics_file) != 0 ||
        fs_rename(path_from_root(metrics_file.path), path_from_root(linked_entry)) != 0)
        (void)mapped_file_delete(&metrics_file);
    mapped_file_close(&metrics_file);
}

static void showing_after_fork(void) {
    if (metrics_file.first_page)
        mapped_file_close(&metrics_file);
    linked_entry[0] = '\0';
}

static TimelineStatus metrics_show_in(const char *folder) {
    static const RecordsShower shower = {showing_start, showing_outlast_crash_file,
                                         showing_after_fork};
    if (strlen(folder) >= sizeof metrics_folder)
        return error_from_os(ENAMETOOLONG, "show metrics in", folder);
    if (metrics_folder[0])
        return strcmp(folder, metrics_folder) == 0
                   ? TIMELINE_OK
                   : timeline_fail(TIMELINE_ERROR_ARGUMENT, "metrics are already shown in %.320s",
                                   metrics_folder);
    if (!arenas_file(ARENA_RECORDS) && other_threads_record())
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "it must be set before any other thread records");
    memcpy(metrics_folder, folder, strlen(folder) + 1);
    STORE_RELEASE(has_metrics_folder, true); /* pairs with metrics_show_folder */
    crash_file_show_records(&shower);
    return TIMELINE_OK;
}

TimelineStatus metrics_configure(const char *setting) {
    if (metrics_setting_is_off(setting))
        return TIMELINE_OK;
    if (!SYSTEM_HAS_CRASH_FILES)
        return system_refuse("metrics");
    char *folder = metrics_folder_make(setting);
    TimelineStatus status = folder ? metrics_start() : error_last_status();
    if (folder && status == TIMELINE_OK) {
        mutex_acquire(&checkpoint_mutex);
        status = metrics_show_in(folder);
        mutex_release(&checkpoint_mutex);
    }
    heap_free(folder);
    return status;
}
