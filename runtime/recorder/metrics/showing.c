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
#include "runtime/platform/file.h"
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
    ENDED_ENTRIES_KEPT = 128, /* while no agent runs */
    USUAL_FILE_BYTES = 300 << 10,
    MOST_BYTES_LEFT_FREE = 64 << 20,
    AGENT_SILENCE_SECONDS = 15
};

/* It is set once: a folder's absolute path, or "on". */
static char metrics_setting[PATH_ROOM - FILE_NAME_ROOM - 1];
static bool has_metrics_setting;

/* These change only as a crash file does. */
static char users_folder[USERS_FOLDER_ROOM];
static char *metrics_folder = metrics_setting;
static MappedFile metrics_file;
static char linked_entry[PATH_ROOM];

/* Processes that share a folder share its link. A failure to show metrics has told of any here. */
static void link_to_folder(char entry[PATH_ROOM], const char *shown_in, const char *folder) {
    (void)snprintf(entry, PATH_ROOM, "%s/%016" PRIx64 FOLDER_LINK_EXTENSION, shown_in,
                   hash_text(text_of(folder)));
    if (!fs_name_is_taken(path_from_root(entry)))
        (void)metrics_folder_link(path_from_root(entry), folder);
}

void metrics_show_folder(const char *folder) {
    char entry[PATH_ROOM], users[USERS_FOLDER_ROOM];
    if (!LOAD_ACQUIRE(has_metrics_setting)) /* pairs with metrics_show_in */
        return;
    if (!metrics_setting_is_on(metrics_setting))
        link_to_folder(entry, metrics_setting, folder);
    else if (!metrics_folder_make_users(users))
        link_to_folder(entry, users, folder);
}

static void show_folder_of_crash_file(const char *path) {
    static char entry[PATH_ROOM], folder[PATH_ROOM]; /* too large for a signal handler's stack */
    (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    link_to_folder(entry, metrics_folder, folder);
}

/* An agent that is stopped or hung removes no more than one that has ended. What is kept for it
 * takes at most an eighth of a small file system, such as a container's /dev/shm. */
static void sweep_unless_agent_runs(void) {
    static char lock[PATH_ROOM]; /* too large for a signal handler's stack */
    (void)snprintf(lock, sizeof lock, "%s/" METRICS_AGENT_LOCK, metrics_folder);
    if (file_age_ns(lock) / 1000000000 < AGENT_SILENCE_SECONDS)
        return;
    const char *folder = path_from_root(metrics_folder);
    uint64_t fitting = 1 + metrics_folder_space(folder).total / 8 / USUAL_FILE_BYTES;
    metrics_folder_sweep(folder, (size_t)LESSER(fitting, ENDED_ENTRIES_KEPT));
}

/* The last of the room is the host's, whose own shared memory would raise SIGBUS without it. */
static int metrics_file_create(const char *extension) {
    FolderSpace space = metrics_folder_space(path_from_root(metrics_folder));
    if (space.free < LESSER(space.total / 4, MOST_BYTES_LEFT_FREE))
        return ENOSPC;
    return arena_file_create(&metrics_file, metrics_folder, "process", extension);
}

static void metrics_file_discard(void) {
    (void)mapped_file_delete(&metrics_file);
    mapped_file_close(&metrics_file);
}

static int show_own_file(void) {
    int code = metrics_file_create(METRICS_EXTENSION);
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

/* Returns NULL, or why it has failed. The user's folder is found anew each time, as a forked worker
 * may have become another user, and a cleaner may have removed the folder. */
static const char *show_in_folder(const char *crash_path) {
    const char *fault = NULL;
    if (metrics_setting_is_on(metrics_setting))
        fault = metrics_folder_make_users(metrics_folder = users_folder);
    if (fault)
        return fault;
    sweep_unless_agent_runs();
    int code = crash_path ? show_crash_file(crash_path) : show_own_file();
    return code != 0 ? strerror(code) : NULL;
}

static void showing_start(const char *crash_path) {
    if (!crash_path && arenas_file(ARENA_RECORDS))
        return;
    const char *fault = show_in_folder(crash_path);
    metrics_note_folder(fault ? "" : metrics_folder);
    if (fault)
        timeline_print_line_("timeline: the agent cannot be shown metrics in %.320s: %s",
                             metrics_folder, fault);
}

/* The agent may not have opened the crash file yet, so a copy of its records replaces the link. */
static void showing_outlast_crash_file(void) {
    if (!linked_entry[0] || metrics_file_create(PARTIAL_EXTENSION) != 0)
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
    if (strlen(folder) >= sizeof metrics_setting)
        return error_from_os(ENAMETOOLONG, "show metrics in", folder);
    if (metrics_setting[0])
        return strcmp(folder, metrics_setting) == 0
                   ? TIMELINE_OK
                   : timeline_fail(TIMELINE_ERROR_ARGUMENT, "metrics are already set to %.320s",
                                   metrics_setting);
    if (!arenas_file(ARENA_RECORDS) && other_threads_record())
        return timeline_fail(TIMELINE_ERROR_ARGUMENT,
                             "it must be set before any other thread records");
    memcpy(metrics_setting, folder, strlen(folder) + 1);
    STORE_RELEASE(has_metrics_setting, true); /* pairs with metrics_show_folder */
    crash_file_show_records(&shower);
    return TIMELINE_OK;
}

TimelineStatus metrics_configure(const char *setting) {
    if (metrics_setting_is_off(setting))
        return TIMELINE_OK;
    if (!SYSTEM_HAS_CRASH_FILES)
        return system_refuse("metrics");
    /* Any user can make the default folder unfit, and that must not keep the host from starting. */
    char *folder =
        metrics_setting_is_on(setting) ? heap_copy_string("on") : metrics_folder_make(setting);
    TimelineStatus status = folder ? metrics_start() : error_last_status();
    if (folder && status == TIMELINE_OK) {
        mutex_acquire(&checkpoint_mutex);
        status = metrics_show_in(folder);
        mutex_release(&checkpoint_mutex);
    }
    heap_free(folder);
    return status;
}
