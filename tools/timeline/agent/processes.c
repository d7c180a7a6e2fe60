#include "tools/timeline/agent/processes.h"

#include "runtime/base/error.h"
#include "runtime/formats/native/metrics_reader.h"
#include "runtime/platform/file.h"
#include "runtime/platform/file_system.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/metrics_folder.h"
#include "tools/timeline/agent/ledger.h"
#include "tools/timeline/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#define LEDGER_FILE "agent.json"

enum {
    PATIENCE_SECONDS = 5, /* with a file that cannot be read, as it may still be being made */
    MAKING_ROOM_SECONDS = 3600,
    ABANDONED_SECONDS = 60,
    SPARE_DESCRIPTORS = 320 /* for the server and for sending */
};

/* The descriptor keeps a crash file within reach after its process has deleted it. */
typedef struct Entry {
    char *name;
    int fd;          /* -1 until it has been opened, and once it is counted */
    bool is_counted; /* it is in the ledger, and has only to be removed */
    bool is_listed;
    time_t failing_since; /* or 0 */
} Entry;

struct Processes {
    char *setting, *folder;
    int lock;
    TagLabels labels;
    ARRAY_OF(Entry) entries; /* in order of name, up to `sorted` */
    size_t sorted;
    size_t descriptors_left;
    Ledger ledger;
    size_t saved_series;
    bool saving_fails;
    time_t made_room_at;
    ProcessMetrics metrics;
};

typedef struct PathInFolder {
    char text[PATH_ROOM];
} PathInFolder;

static PathInFolder path_of(const Processes *processes, const char *name) {
    PathInFolder path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s", processes->folder, name);
    return path;
}

/* ---- The folder ---- */

/* Two agents would each take some of the processes that end. */
static bool claim_folder(Processes *processes) {
    char *folder = metrics_folder_make(processes->setting);
    if (!folder)
        return false;
    heap_free(processes->folder);
    processes->folder = folder;
    PathInFolder path = path_of(processes, METRICS_AGENT_LOCK);
    int fd = fs_open(path.text, OPEN_TO_CREATE);
    if (fd < 0 && (errno != EEXIST || (fd = fs_open(path.text, OPEN_TO_LOCK)) < 0)) {
        timeline_fail(TIMELINE_ERROR_IO, "cannot open %s: %s", path.text, strerror(errno));
        return false;
    }
    if (!fs_lock(fd, FILE_LOCKED_ALONE)) {
        fs_close(fd);
        timeline_fail(TIMELINE_ERROR_IO, "another agent already serves %s", folder);
        return false;
    }
    if (processes->lock >= 0)
        fs_close(processes->lock);
    processes->lock = fd;
    return true;
}

static int compare_entries(const void *one, const void *other) {
    return strcmp(((const Entry *)one)->name, ((const Entry *)other)->name);
}

static Entry *entry_called(Processes *processes, const char *name) {
    size_t low = 0, high = processes->sorted;
    while (low != high) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, processes->entries.items[middle].name);
        if (order == 0)
            return &processes->entries.items[middle];
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    Entry entry = {.name = heap_copy_string(name), .fd = -1};
    need(entry.name != NULL);
    PUSH(processes->entries, entry);
    return &processes->entries.items[processes->entries.count - 1];
}

/* A process or an agent that is killed as it writes a file leaves part of one. */
static void remove_if_abandoned(const Processes *processes, const char *name) {
    PathInFolder path = path_of(processes, name);
    bool is_ours = strstr(name, "process-") == name || strstr(name, "agent-") == name;
    if (is_ours && file_age_ns(path.text) / 1000000000 >= ABANDONED_SECONDS)
        (void)fs_remove(path.text);
}

static void note_listed(const char *name, void *processes) {
    if (string_ends_with(name, METRICS_EXTENSION))
        entry_called(processes, name)->is_listed = true;
    else if (string_ends_with(name, PARTIAL_EXTENSION))
        remove_if_abandoned(processes, name);
}

/* A folder that changes while it is listed may give a name twice. */
static void sort_entries(Processes *processes) {
    if (processes->sorted == processes->entries.count)
        return;
    SORT(processes->entries, compare_entries);
    Entry *entries = processes->entries.items;
    size_t kept = 0;
    for (size_t i = 0; i < processes->entries.count; i++) {
        if (kept != 0 && compare_entries(&entries[kept - 1], &entries[i]) == 0)
            heap_free(entries[i].name);
        else
            entries[kept++] = entries[i];
    }
    processes->sorted = processes->entries.count = kept;
}

/* ---- The ledger's file ---- */

/* Workers of another user may write to the folder, so a link in the file's place is not followed.
 */
static TimelineStatus replace_ledger_file(const Processes *processes, const char *text) {
    PathInFolder path = path_of(processes, LEDGER_FILE);
    PendingFile file;
    char *written = NULL;
    TimelineStatus status = pending_file_open_in(&file, processes->folder);
    if (status == TIMELINE_OK)
        status = pending_file_write(&file, text, strlen(text), path.text);
    if (status == TIMELINE_OK)
        status = pending_file_add(&file, "agent", PARTIAL_EXTENSION, &written);
    int code = status == TIMELINE_OK ? fs_rename(written, path.text) : 0;
    if (code != 0) {
        (void)fs_remove(written);
        status = error_from_os(code, "write", path.text);
    }
    pending_file_close(&file);
    heap_free(written);
    return status;
}

/* NULL if it is not JSON. A pipe in its place does not make this wait. */
static json_t *read_ledger_file(const char *path) {
    int fd = fs_open(path, OPEN_TO_READ);
    if (fd < 0)
        return NULL;
    FILE *from = fdopen(fd, "r");
    need(from != NULL);
    json_t *json = json_loadf(from, 0, NULL);
    (void)fclose(from);
    return json;
}

/* It names the entries that it has counted, in case the agent ends before it has removed them. */
static void save_ledger(Processes *processes) {
    json_t *json = ledger_to_json(&processes->ledger), *counted = json_array();
    for (size_t i = 0; i < processes->entries.count; i++) {
        if (processes->entries.items[i].is_counted) /* no process gives a name that is not UTF-8 */
            (void)json_array_append_new(counted, json_string(processes->entries.items[i].name));
    }
    need(json_object_set_new(json, "counted", counted) == 0);
    char *text = json_dumps(json, JSON_COMPACT);
    need(text != NULL);
    bool is_saved = replace_ledger_file(processes, text) == TIMELINE_OK;
    if (!is_saved && !processes->saving_fails)
        note("%s; after a restart the sums will be lower", timeline_last_error());
    processes->saving_fails = !is_saved;
    processes->saved_series = processes->ledger.last_had.count;
    free(text);
    json_decref(json);
}

static void load_ledger(Processes *processes) {
    PathInFolder path = path_of(processes, LEDGER_FILE);
    if (!fs_name_is_taken(path.text))
        return;
    json_t *json = read_ledger_file(path.text);
    if (!ledger_from_json(&processes->ledger, json)) {
        note("%s is damaged, so the sums start again", path.text);
        ledger_free(&processes->ledger);
    }
    const json_t *counted = json_object_get(json, "counted");
    for (size_t i = 0; i < json_array_size(counted); i++) {
        const char *name = json_string_value(json_array_get(counted, i));
        if (name)
            entry_called(processes, name)->is_counted = true;
    }
    sort_entries(processes);
    json_decref(json);
}

/* ---- Mappings ---- */

/* The file that is being read. Only the thread that reads it can fault there. */
static volatile struct {
    char *bytes;
    size_t size;
    sig_atomic_t has_faulted;
} mapping;

/* A read raises this past the end of a file that has been cut, and in a hole on a full disk. Zeroes
 * then take the file's place, so that the reader comes to its end. Any other fault is fatal. */
static void on_bus_error(int number, siginfo_t *fault, void *context) {
    (void)context;
    int saved = errno;
    mapping.has_faulted = (uintptr_t)fault->si_addr - (uintptr_t)mapping.bytes < mapping.size &&
                          mmap(mapping.bytes, mapping.size, PROT_READ,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (!mapping.has_faulted && signal(number, SIG_DFL) != SIG_ERR)
        (void)raise(number);
    errno = saved;
}

static bool mapping_open(int fd) {
    FileStatus status = {0};
    char first = 0; /* a new file starts as a hole */
    bool has_bytes = fs_descriptor_status(fd, &status) == 0 && status.kind == KIND_REGULAR_FILE &&
                     fs_read_at(fd, &first, 1, 0) && first != 0;
    size_t size = (size_t)status.size;
    char *bytes = has_bytes ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        timeline_fail(TIMELINE_ERROR_IO, "%s", has_bytes ? strerror(errno) : "it is empty");
        return false;
    }
    mapping.bytes = bytes;
    mapping.size = size;
    mapping.has_faulted = false;
    return true;
}

static void mapping_close(void) {
    size_t size = mapping.size;
    mapping.size = 0;
    (void)munmap(mapping.bytes, size);
}

/* ---- Processes ---- */

/* Adds what an entry shows now to the figures. */
static bool read_entry(Processes *processes, const Entry *entry, bool is_running,
                       ExposedFigures *figures) {
    if (!mapping_open(entry->fd))
        return false;
    ProcessMetrics *metrics = &processes->metrics;
    bool is_read =
        process_metrics_read(metrics, mapping.bytes, mapping.size, is_running) == TIMELINE_OK;
    if (mapping.has_faulted) {
        timeline_fail(TIMELINE_ERROR_IO, "part of it is missing");
        is_read = false;
    }
    /* A process may have just created the file, and not locked it, when it seemed to have ended. */
    is_read &= is_running || !mapped_file_is_in_use(entry->fd);
    if (is_read) {
        char group[GROUP_LABELS_ROOM];
        group_labels_of(&metrics->origin, &processes->labels, group);
        need(exposition_add(&processes->ledger.series, figures, &metrics->reading, group));
    }
    metrics_reading_free(&metrics->reading);
    mapping_close();
    return is_read;
}

static void entry_close(Processes *processes, Entry *entry) {
    if (entry->fd < 0)
        return;
    fs_close(entry->fd);
    entry->fd = -1;
    processes->descriptors_left++;
}

/* Returns whether it has given up on the entry. */
static bool entry_fails(Processes *processes, Entry *entry, const char *reason) {
    time_t now = time(NULL);
    entry->failing_since = entry->failing_since != 0 ? entry->failing_since : now;
    if (now - entry->failing_since < PATIENCE_SECONDS)
        return false;
    note("cannot count %s: %s", path_of(processes, entry->name).text, reason);
    processes->ledger.unreadable_processes++;
    return true;
}

/* Returns whether it is done with the entry. One that cannot be opened may be a running process's,
 * and so stays, unless it leads nowhere. */
static bool count_if_ended(Processes *processes, Entry *entry) {
    if (entry->fd < 0) {
        if (processes->descriptors_left == 0)
            return false;
        entry->fd = fs_open(path_of(processes, entry->name).text, OPEN_TO_READ);
        if (entry->fd < 0)
            return errno == ENOENT && entry_fails(processes, entry, "its crash file is gone");
        processes->descriptors_left--;
    }
    if (mapped_file_is_in_use(entry->fd)) {
        entry->failing_since = 0;
        return false;
    }
    ExposedFigures last = {0};
    if (!read_entry(processes, entry, false, &last))
        return entry_fails(processes, entry, timeline_last_error());
    ledger_add_ended(&processes->ledger, &last);
    heap_free(last.series.items);
    if (processes->metrics.is_incomplete)
        processes->ledger.unreadable_processes++;
    else if (processes->metrics.origin.pid != 0) /* or it has gone on in another file */
        processes->ledger.ended_processes++;
    return true;
}

static void remove_counted_entries(Processes *processes) {
    Entry *entries = processes->entries.items;
    size_t kept = 0;
    for (size_t i = 0; i < processes->entries.count; i++) {
        if (entries[i].fd < 0 &&
            (!entries[i].is_listed ||
             (entries[i].is_counted && fs_remove(path_of(processes, entries[i].name).text) == 0))) {
            heap_free(entries[i].name);
            continue;
        }
        entries[i].is_listed = false;
        entries[kept++] = entries[i];
    }
    processes->sorted = processes->entries.count = kept;
}

void processes_follow(Processes *processes) {
    /* The lock's time tells the processes to leave ended files. A cleaner of temporary files may
     * have removed the folder. */
    bool must_save = utimensat(AT_FDCWD, path_of(processes, METRICS_AGENT_LOCK).text, NULL,
                               AT_SYMLINK_NOFOLLOW) != 0 &&
                     errno == ENOENT && claim_folder(processes);
    int code = fs_list(processes->folder, note_listed, processes);
    sort_entries(processes);
    for (size_t i = 0; i < processes->entries.count; i++) {
        Entry *entry = &processes->entries.items[i];
        entry->is_listed |= code != 0;
        if (entry->is_counted || !count_if_ended(processes, entry))
            continue;
        entry_close(processes, entry);
        must_save = entry->is_counted = true;
    }
    if (time(NULL) - processes->made_room_at >= MAKING_ROOM_SECONDS) {
        processes->made_room_at = time(NULL);
        ledger_make_room(&processes->ledger);
    }
    if (must_save || processes->saving_fails ||
        processes->saved_series != processes->ledger.last_had.count)
        save_ledger(processes);
    remove_counted_entries(processes);
}

static void print_figure(FILE *to, const char *name, const char *help, uint64_t value) {
    exposition_print_family(to, name, string_ends_with(name, "_total") ? "counter" : "gauge", help);
    print_to(to, "%s %" PRIu64 "\n", name, value);
}

void processes_print_metrics(Processes *processes, FILE *to) {
    processes_follow(processes);
    ExposedFigures running = {0};
    uint64_t read = 0, unread = 0;
    for (size_t i = 0; i < processes->entries.count; i++) {
        const Entry *entry = &processes->entries.items[i];
        if (entry->fd >= 0 && read_entry(processes, entry, true, &running) &&
            !processes->metrics.is_incomplete)
            read++;
        else
            unread += !entry->is_counted;
    }
    ledger_print(&processes->ledger, &running, to);
    heap_free(running.series.items);
    print_figure(to, "timeline_agent_processes", "Running processes that were read.", read);
    print_figure(to, "timeline_agent_unread_processes",
                 "Processes that are starting, or whose files cannot be read or lack room.",
                 unread);
    print_figure(to, "timeline_agent_ended_processes_total",
                 "Processes that have ended, and were counted to their end.",
                 processes->ledger.ended_processes);
    print_figure(to, "timeline_agent_lost_processes_total",
                 "Processes that have ended, and whose files were gone, damaged or short of room.",
                 processes->ledger.unreadable_processes);
}

/* Each process takes one. */
static size_t raise_limit_on_descriptors(void) {
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    return (size_t)(limit.rlim_cur - LESSER(limit.rlim_cur / 2, SPARE_DESCRIPTORS));
}

Processes *processes_open(const char *setting, const TagLabels *labels) {
    Processes *processes = heap_allocate_zeroed(1, sizeof *processes);
    need(processes && (processes->setting = heap_copy_string(setting)));
    processes->lock = -1;
    processes->labels = *labels;
    processes->made_room_at = time(NULL);
    (void)sigaction(
        SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    processes->descriptors_left = raise_limit_on_descriptors();
    if (!claim_folder(processes)) {
        fail_with_last_error();
        processes_close(processes);
        return NULL;
    }
    load_ledger(processes);
    return processes;
}

void processes_close(Processes *processes) {
    for (size_t i = 0; i < processes->entries.count; i++) {
        entry_close(processes, &processes->entries.items[i]);
        heap_free(processes->entries.items[i].name);
    }
    if (processes->lock >= 0)
        fs_close(processes->lock);
    ledger_free(&processes->ledger);
    heap_free(processes->entries.items);
    heap_free(processes->folder);
    heap_free(processes->setting);
    heap_free(processes);
}
