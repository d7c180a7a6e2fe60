#include "tools/timeline/agent/spool.h"

#include "runtime/base/error.h"
#include "runtime/formats/otlp/requests.h"
#include "runtime/platform/file.h"
#include "runtime/platform/identity.h"
#include "runtime/platform/metrics_folder.h"
#include "runtime/platform/os.h"
#include "tools/timeline/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define WAIT_FOR_END_NS UINT64_C(30000000000)

enum {
    DISK_BLOCK_BYTES = 4096,
    NAME_BYTES = 96
};

typedef enum EntryState {
    ENTRY_WAITING,
    ENTRY_BEING_SENT,
    ENTRY_HELD,   /* it was refused, and waits again once the agent restarts */
    ENTRY_REFUSED /* for good, and so it is in the folder of those */
} EntryState;

typedef struct Entry {
    uint64_t bytes, spans;
    EntryState state;
    char name[NAME_BYTES];
    RequestName source;
} Entry;

struct AgentSpool {
    char *folder;
    int claim;
    pthread_mutex_t mutex;    /* for the rest */
    ARRAY_OF(Entry) entries;  /* oldest first */
    SpoolCounts counts;       /* its spans are added up when they are asked for */
    size_t most_joined_bytes; /* it falls when the endpoint calls a request too large */
    bool is_dropping;         /* and has said so */
};

typedef struct SpoolPath {
    char text[PATH_MAX];
} SpoolPath;

static SpoolPath path_in(const AgentSpool *spool, const char *subfolder, const char *name) {
    SpoolPath path;
    (void)snprintf(path.text, sizeof path.text, "%s/%s%s", spool->folder, subfolder, name);
    return path;
}

static SpoolPath path_of(const AgentSpool *spool, const Entry *entry) {
    return path_in(spool, entry->state == ENTRY_REFUSED ? "refused/" : "", entry->name);
}

static uint64_t on_disk(uint64_t bytes) {
    return (bytes + DISK_BLOCK_BYTES - 1) / DISK_BLOCK_BYTES * DISK_BLOCK_BYTES;
}

/* ---- Room ---- */

static void add_entry(AgentSpool *spool, const Entry *entry) {
    PUSH(spool->entries, *entry);
    spool->counts.bytes += on_disk(entry->bytes);
}

/* The entry stays in the list, with no spans, until drop_deleted_entries. */
static void delete_entry(AgentSpool *spool, Entry *entry) {
    file_remove(path_of(spool, entry).text);
    spool->counts.bytes -= on_disk(entry->bytes);
    entry->spans = 0;
}

static void drop_deleted_entries(AgentSpool *spool) {
    size_t kept = 0;
    for (size_t i = 0; i < spool->entries.count; i++) {
        if (spool->entries.items[i].spans != 0)
            spool->entries.items[kept++] = spool->entries.items[i];
    }
    spool->entries.count = kept;
}

static void count_dropped(AgentSpool *spool, uint64_t spans) {
    spool->counts.dropped_spans += spans;
    if (!spool->is_dropping)
        note("the spool %s is full, so spans are being dropped", spool->folder);
    spool->is_dropping = true;
}

static bool has_room(const AgentSpool *spool, uint64_t bytes) {
    return spool->counts.bytes + bytes <= spool->counts.limit_bytes;
}

static bool make_room(AgentSpool *spool, uint64_t bytes) {
    static const EntryState in_turn[] = {ENTRY_REFUSED, ENTRY_HELD, ENTRY_WAITING};
    if (has_room(spool, bytes) || bytes > spool->counts.limit_bytes)
        return has_room(spool, bytes);
    for (size_t turn = 0; turn < COUNT_OF(in_turn); turn++) {
        for (size_t i = 0; i < spool->entries.count && !has_room(spool, bytes); i++) {
            Entry *entry = &spool->entries.items[i];
            if (entry->state != in_turn[turn])
                continue;
            count_dropped(spool, entry->spans);
            delete_entry(spool, entry);
        }
    }
    drop_deleted_entries(spool);
    return has_room(spool, bytes);
}

/* ---- Opening ---- */

/* A file that the agent did not name is none of its business. */
static bool list_entries(AgentSpool *spool, EntryState state) {
    Paths files = {0};
    bool ok = folder_list(path_of(spool, &(Entry){.state = state}).text, &files);
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *name = strrchr(files.items[i], '/') + 1;
        char time[21], key[17], part[20], spans[20];
        int length = 0;
        struct stat file;
        if (sscanf(name, "%20[0-9]-%16[0-9a-f]-%19[0-9]-%19[0-9].otlp%n", time, key, part, spans,
                   &length) != 4 ||
            name[length] != '\0' || length >= NAME_BYTES || stat(files.items[i], &file) != 0)
            continue;
        Entry entry = {
            (uint64_t)file.st_size,
            strtoull(spans, NULL, 10),
            state,
            "",
            {strtoull(time, NULL, 10), strtoull(key, NULL, 16), strtoull(part, NULL, 10)}};
        memcpy(entry.name, name, (size_t)length);
        if (entry.spans != 0)
            add_entry(spool, &entry);
    }
    paths_free(&files);
    return ok;
}

static bool claim_folder(AgentSpool *spool) {
    if (strlen(spool->folder) + sizeof "/refused/" + NAME_BYTES > PATH_MAX)
        return error_from_os(ENAMETOOLONG, "use the spool", spool->folder) == TIMELINE_OK;
    if (file_make_directory(path_in(spool, "refused", "").text) != TIMELINE_OK ||
        file_make_directory(path_in(spool, "seen", "").text) != TIMELINE_OK ||
        file_make_directory(path_in(spool, "folders", "").text) != TIMELINE_OK)
        return false;
    spool->claim = open(path_in(spool, "", ".lock").text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (spool->claim < 0)
        error_from_os(errno, "use the spool", spool->folder);
    else if (flock(spool->claim, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        timeline_fail(TIMELINE_ERROR_IO, "another agent has the spool %s", spool->folder);
    else
        return true;
    return false;
}

AgentSpool *agent_spool_open(const char *folder, uint64_t limit_bytes) {
    AgentSpool *spool = heap_allocate(sizeof *spool);
    need(spool != NULL);
    *spool =
        (AgentSpool){heap_copy_string(folder), -1, PTHREAD_MUTEX_INITIALIZER,
                     .counts.limit_bytes = limit_bytes, .most_joined_bytes = OTLP_REQUEST_BYTES};
    need(spool->folder != NULL);
    if (claim_folder(spool) && list_entries(spool, ENTRY_REFUSED) &&
        list_entries(spool, ENTRY_WAITING)) {
        make_room(spool, 0);
        return spool;
    }
    fail_with_last_error();
    agent_spool_close(spool);
    return NULL;
}

void agent_spool_close(AgentSpool *spool) {
    if (!spool)
        return;
    if (spool->claim >= 0)
        (void)close(spool->claim);
    heap_free(spool->entries.items);
    heap_free(spool->folder);
    heap_free(spool);
}

SpoolCounts agent_spool_counts(AgentSpool *spool) {
    pthread_mutex_lock(&spool->mutex);
    SpoolCounts counts = spool->counts;
    for (size_t i = 0; i < spool->entries.count; i++) {
        const Entry *entry = &spool->entries.items[i];
        *(entry->state >= ENTRY_HELD ? &counts.refused_spans : &counts.waiting_spans) +=
            entry->spans;
    }
    pthread_mutex_unlock(&spool->mutex);
    return counts;
}

/* ---- Requests ---- */

static bool write_whole(const char *path, const OutputBuffer *bytes) {
    PendingFile file;
    bool ok = pending_file_open(&file, path) == TIMELINE_OK &&
              pending_file_write(&file, bytes->items, bytes->count, path) == TIMELINE_OK &&
              pending_file_replace(&file) == TIMELINE_OK;
    pending_file_close(&file);
    return ok;
}

static bool add_request(AgentSpool *spool, const Entry *entry, const OutputBuffer *request) {
    SpoolPath path = path_of(spool, entry);
    if (access(path.text, F_OK) == 0 ||
        access(path_in(spool, "refused/", entry->name).text, F_OK) == 0)
        return true;
    if (!make_room(spool, on_disk(entry->bytes)))
        count_dropped(spool, entry->spans);
    else if (write_whole(path.text, request))
        add_entry(spool, entry);
    else
        return false;
    return true;
}

bool agent_spool_add(AgentSpool *spool, RequestName name, const OutputBuffer *request,
                     uint64_t spans) {
    Entry entry = {request->count, spans, ENTRY_WAITING, "", name};
    (void)snprintf(entry.name, sizeof entry.name,
                   "%" PRIu64 "-%016" PRIx64 "-%" PRIu64 "-%" PRIu64 ".otlp", name.written_ns,
                   name.key, name.part, spans);
    pthread_mutex_lock(&spool->mutex);
    bool ok = add_request(spool, &entry, request);
    pthread_mutex_unlock(&spool->mutex);
    return ok;
}

void agent_spool_withdraw(AgentSpool *spool, const Numbering *span_ids, uint64_t written_ns) {
    pthread_mutex_lock(&spool->mutex);
    for (size_t i = 0; i < spool->entries.count; i++) {
        Entry *entry = &spool->entries.items[i];
        if (entry->source.part == PART_OF_OPEN_SPAN && entry->state != ENTRY_BEING_SENT &&
            entry->source.written_ns < written_ns &&
            numbering_find(span_ids, entry->source.key, 0) != NO_NUMBER)
            delete_entry(spool, entry);
    }
    drop_deleted_entries(spool);
    pthread_mutex_unlock(&spool->mutex);
}

static void set_aside(const AgentSpool *spool, Entry *entry) {
    bool moved =
        rename(path_of(spool, entry).text, path_in(spool, "refused/", entry->name).text) == 0;
    entry->state = moved ? ENTRY_REFUSED : ENTRY_HELD;
}

/* A power cut can leave a file damaged, which would spoil those that it is joined to. */
static void append_entry(AgentSpool *spool, Entry *entry, OutputBuffer *request) {
    SpoolPath path = path_of(spool, entry);
    FILE *from = fopen(path.text, "rbe");
    if (!from) {
        if (errno == ENOENT) {
            spool->counts.dropped_spans += entry->spans;
            delete_entry(spool, entry);
        }
        return;
    }
    size_t length = (size_t)LESSER(entry->bytes, OTLP_REQUEST_BYTES);
    need(ARRAY_RESERVE(*request, length + 1));
    char *bytes = request->items + request->count;
    if (length != 0 && fread(bytes, 1, length, from) == entry->bytes &&
        otlp_request_is_whole(bytes, length)) {
        request->count += length;
        entry->state = ENTRY_BEING_SENT;
    } else {
        note("%s is damaged, and is set aside", path.text);
        set_aside(spool, entry);
    }
    (void)fclose(from);
}

static uint64_t wall_time(void) {
    return (uint64_t)os_wall_offset_ns() + os_monotonic_ns();
}

static bool entry_is_due(const Entry *entry, uint64_t now) {
    return entry->state == ENTRY_WAITING && (entry->source.part != PART_OF_OPEN_SPAN ||
                                             now - entry->source.written_ns >= WAIT_FOR_END_NS);
}

bool agent_spool_has_due(AgentSpool *spool) {
    uint64_t now = wall_time();
    bool has_due = false;
    pthread_mutex_lock(&spool->mutex);
    for (size_t i = 0; !has_due && i < spool->entries.count; i++)
        has_due = entry_is_due(&spool->entries.items[i], now);
    pthread_mutex_unlock(&spool->mutex);
    return has_due;
}

uint64_t agent_spool_take(AgentSpool *spool, OutputBuffer *request) {
    uint64_t spans = 0, now = wall_time();
    request->count = 0;
    pthread_mutex_lock(&spool->mutex);
    for (size_t i = 0; i < spool->entries.count; i++) {
        Entry *entry = &spool->entries.items[i];
        if (!entry_is_due(entry, now))
            continue;
        if (spans != 0 && request->count + entry->bytes > spool->most_joined_bytes)
            break;
        append_entry(spool, entry, request);
        spans += entry->state == ENTRY_BEING_SENT ? entry->spans : 0;
    }
    drop_deleted_entries(spool);
    pthread_mutex_unlock(&spool->mutex);
    return spans;
}

/* False if the request that is being sent was joined from no others. */
static bool join_fewer(AgentSpool *spool) {
    size_t joined = 0, bytes = 0;
    for (size_t i = 0; i < spool->entries.count; i++) {
        if (spool->entries.items[i].state == ENTRY_BEING_SENT) {
            joined++;
            bytes += (size_t)spool->entries.items[i].bytes;
        }
    }
    if (joined > 1)
        spool->most_joined_bytes = bytes / 2;
    return joined > 1;
}

bool agent_spool_settle(AgentSpool *spool, Verdict verdict) {
    pthread_mutex_lock(&spool->mutex);
    bool waits = verdict == VERDICT_TRY_AGAIN || verdict == VERDICT_NO_TRUST ||
                 (verdict == VERDICT_TOO_LARGE && join_fewer(spool));
    for (size_t i = 0; i < spool->entries.count; i++) {
        Entry *entry = &spool->entries.items[i];
        if (entry->state != ENTRY_BEING_SENT)
            continue;
        if (verdict == VERDICT_TAKEN)
            delete_entry(spool, entry);
        else if (verdict == VERDICT_BAD_DATA)
            set_aside(spool, entry);
        else
            entry->state = waits ? ENTRY_WAITING : ENTRY_HELD;
    }
    drop_deleted_entries(spool);
    spool->is_dropping &= verdict != VERDICT_TAKEN;
    pthread_mutex_unlock(&spool->mutex);
    return waits;
}

/* ---- Watched files ---- */

static SpoolPath path_of_mark(const AgentSpool *spool, uint64_t key) {
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, "%016" PRIx64, key);
    return path_in(spool, "seen/", name);
}

bool agent_spool_has_seen(const AgentSpool *spool, uint64_t key) {
    return access(path_of_mark(spool, key).text, F_OK) == 0;
}

bool agent_spool_mark_seen(const AgentSpool *spool, uint64_t key) {
    return write_whole(path_of_mark(spool, key).text, &(OutputBuffer){0});
}

void agent_spool_unmark(const AgentSpool *spool, uint64_t key) {
    file_remove(path_of_mark(spool, key).text);
}

void agent_spool_forget_all_but(const AgentSpool *spool, const Numbering *keys) {
    Paths marks = {0};
    (void)folder_list(path_in(spool, "seen", "").text, &marks); /* or it is done next time */
    for (size_t i = 0; i < marks.count; i++) {
        uint64_t key = strtoull(strrchr(marks.items[i], '/') + 1, NULL, 16);
        if (numbering_find(keys, key, 0) == NO_NUMBER)
            file_remove(path_of_mark(spool, key).text);
    }
    paths_free(&marks);
}

/* ---- Watched folders ---- */

typedef struct FolderLinks {
    const AgentSpool *spool;
    const char *metrics_folder;
    Paths *found;
} FolderLinks;

static void take_over_link(const char *name, void *context) {
    const FolderLinks *links = context;
    if (!string_ends_with(name, FOLDER_LINK_EXTENSION))
        return;
    char shown[PATH_MAX], target[PATH_MAX] = "";
    (void)snprintf(shown, sizeof shown, "%s/%s", links->metrics_folder, name);
    if (readlink(shown, target, sizeof target - 1) <= 0)
        return;
    if (!folder_exists(target))
        note("a process writes to %s, which is no folder here", target);
    if (symlink(target, path_in(links->spool, "folders/", name).text) == 0 || errno == EEXIST)
        file_remove(shown);
}

static void list_link(const char *name, void *context) {
    const FolderLinks *links = context;
    SpoolPath link = path_in(links->spool, "folders/", name);
    char target[PATH_MAX] = "";
    if (readlink(link.text, target, sizeof target - 1) <= 0)
        return;
    if (access(target, F_OK) != 0 && errno == ENOENT) {
        file_remove(link.text);
        return;
    }
    char *copy = heap_copy_string(target);
    need(copy != NULL);
    PUSH(*links->found, copy);
}

bool agent_spool_list_folders(const AgentSpool *spool, const char *metrics_folder, Paths *folders) {
    FolderLinks links = {spool, metrics_folder, folders};
    (void)fs_list(metrics_folder, take_over_link, &links); /* or it is done next time */
    return fs_list(path_in(spool, "folders", "").text, list_link, &links) == 0;
}
