#include "tools/timeline/agent/watcher.h"

#include "runtime/base/atomic.h"
#include "runtime/base/error.h"
#include "runtime/formats/formats.h"
#include "runtime/formats/otlp/writer.h"
#include "runtime/platform/file.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/other_process.h"
#include "runtime/trace/crash_layout.h"
#include "tools/timeline/tool.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A file that has changed since may be a crash file that is not locked yet, or half of a copy. */
#define SETTLING_NS UINT64_C(1000000000)

enum {
    LOOKS_PER_RETRY = 10,
    LOOKS_PER_CLEANING = 120,
    MOST_REMEMBERED = 1 << 16,  /* troubles, and ended spans */
    MOST_EVENTS = 1000 * 1000,  /* of one file; each takes about 200 bytes while it is converted */
    LARGE_FILE_BYTES = 1 << 20, /* on disk */
    MOST_TRIES = 3              /* at a large file */
};

typedef struct WatchedFile {
    OtlpRequests requests;
    Watcher *watcher;
    const char *path;
    uint64_t key; /* it changes when the file does */
    int64_t written_ns;
    unsigned parts;
    Numbering open_spans; /* the ids of the slow ones */
    uint64_t open_span;   /* the id of the one span in the next request; else 0 */
    bool is_crash, is_large;
} WatchedFile;

/* False for a file that neither a trigger nor a crash has left. */
static bool identify_file(WatchedFile *file) {
    TimelineText name = text_of(strrchr(file->path, '/') + 1);
    file->is_crash = text_starts_with(name, "crash-");
    struct stat status;
    if (!(file->is_crash || text_starts_with(name, "trigger-")) ||
        format_by_extension(file->path, &(size_t){0}) == TIMELINE_FORMAT_AUTO ||
        stat(file->path, &status) != 0)
        return false;
    file->written_ns = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    file->is_large = status.st_blocks >= LARGE_FILE_BYTES / 512;
    file->key =
        hash_mix(hash_mix(hash_text(name), (uint64_t)status.st_size), (uint64_t)file->written_ns);
    return true;
}

static bool crash_file_is_in_use(const char *path) {
    struct {
        RegionHeader header;
        StoredFile file;
    } start;
    FILE *from = fopen(path, "rbe");
    bool is_read = from && fread(&start, sizeof start, 1, from) == 1;
    if (from)
        (void)fclose(from);
    return is_read && start.header.type == REGION_FILE &&
           mapped_file_use(path, start.file.identity).in_use;
}

/* The name is the same each time that the file is read, so a kill halfway adds nothing twice. */
static bool add_to_spool(OtlpRequests *self, const OutputBuffer *request, uint64_t spans) {
    WatchedFile *file = (WatchedFile *)self;
    RequestName name = {(uint64_t)file->written_ns, file->open_span, PART_OF_OPEN_SPAN};
    if (file->open_span == 0)
        name = (RequestName){name.written_ns, file->key, ++file->parts};
    file->open_span = 0;
    return agent_spool_add(file->watcher->spool, name, request, spans);
}

static bool meet_slow_span(OtlpRequests *requests, uint64_t span_id, bool may_end) {
    WatchedFile *file = (WatchedFile *)requests;
    file->open_span = may_end ? span_id : 0;
    return numbering_add(may_end ? &file->open_spans : &file->watcher->ended_spans, span_id, 0) !=
               NO_NUMBER &&
           (!may_end || otlp_requests_flush(requests));
}

static void forget_if_full(Numbering *remembered) {
    if (remembered->count >= MOST_REMEMBERED) {
        heap_free(remembered->keys);
        *remembered = (Numbering){0};
    }
}

/* Files that are written within one tick of the kernel's clock have the same time, so the one that
 * has a span's end may be read before the one that has it open. */
static void withdraw_outdated(Watcher *watcher, const WatchedFile *file) {
    agent_spool_withdraw(watcher->spool, &file->open_spans, (uint64_t)file->written_ns);
    agent_spool_withdraw(watcher->spool, &watcher->ended_spans, UINT64_MAX);
    forget_if_full(&watcher->ended_spans);
}

static bool spool_operations(Watcher *watcher, WatchedFile *file, const TimelineTrace *trace) {
    if (trace->was_cut && !file->is_crash) {
        timeline_fail(TIMELINE_ERROR_FORMAT, "%s is cut short", file->path);
        return false;
    }
    /* A process that could not remove its crash file has said so in it. */
    if (file->is_crash && trace->origins.count != 0 &&
        string_ends_with(trace->origins.items[0].tags, "exit=normal"))
        return true;
    OtlpOptions options = {file->is_crash ? TREES_INTERRUPTED : TREES_SLOW,
                           &watcher->resource.attributes, file->written_ns, MOST_EVENTS,
                           meet_slow_span};
    bool ok = otlp_write(trace, &options, &file->requests, &(OtlpCounts){0}) &&
              otlp_requests_flush(&file->requests);
    if (ok)
        withdraw_outdated(watcher, file);
    otlp_requests_free(&file->requests);
    heap_free(file->open_spans.keys);
    return ok;
}

/* Tells of the last error, unless it has for this key. */
static void note_trouble(Watcher *watcher, uint64_t key) {
    forget_if_full(&watcher->troubles);
    uint32_t known = watcher->troubles.count;
    if (need_number(numbering_add(&watcher->troubles, key, 0)) == known)
        note("%s", timeline_last_error());
}

/* Version 1 locks no crash file, and states no origin. */
static bool is_older_and_running(const TimelineTrace *trace) {
    return trace->origins.count == 0 &&
           other_process_find(&(OtherProcess){0}, trace->process.pid) == TIMELINE_OK;
}

static uint64_t key_of_try(const WatchedFile *file, uint64_t number) {
    return hash_mix(file->key, number);
}

/* The lack of memory may kill the agent, and would again at each start. So a try at a large file is
 * marked in the spool as it begins, under `*key`. False, with the last error set, if the file is
 * not to be read. */
static bool begin_try(const Watcher *watcher, const WatchedFile *file, uint64_t *key) {
    for (uint64_t number = 1; number <= MOST_TRIES; number++) {
        *key = key_of_try(file, number);
        if (!agent_spool_has_seen(watcher->spool, *key))
            return agent_spool_mark_seen(watcher->spool, *key);
    }
    timeline_fail(TIMELINE_ERROR_FORMAT,
                  "%s is left for `timeline send`, since the agent has ended or run out of memory "
                  "%d times as it read it",
                  file->path, MOST_TRIES);
    return false;
}

/* A file that is no trace is given up. After any other failure it is tried again. */
static void take_file(Watcher *watcher, WatchedFile *file) {
    Warnings warnings = {0};
    uint64_t try_key = 0;
    TimelineTrace *trace = !file->is_large || begin_try(watcher, file, &try_key)
                               ? traces_open(&file->path, 1, &(ReadOptions){0}, &warnings)
                               : NULL;
    heap_free(warnings.items);
    bool must_wait = trace && file->is_crash && is_older_and_running(trace);
    bool ok = trace && !must_wait && spool_operations(watcher, file, trace);
    timeline_trace_free(trace);
    bool is_bad = !ok && error_last_status() == TIMELINE_ERROR_FORMAT;
    if (file->is_large && (ok || must_wait || error_last_status() != TIMELINE_ERROR_MEMORY))
        agent_spool_unmark(watcher->spool, try_key);
    if (must_wait || (!ok && file_age_ns(file->path) < SETTLING_NS))
        return;
    if (!ok)
        note_trouble(watcher, file->key + is_bad); /* to give it up is news, even after a failure */
    if (!ok && !is_bad)
        return;
    if (agent_spool_mark_seen(watcher->spool, file->key))
        ADD_RELAXED(*(ok ? &watcher->files : &watcher->unreadable_files), 1);
    else
        note_trouble(watcher, file->key);
}

static bool is_due(const Watcher *watcher, const WatchedFile *file) {
    if (agent_spool_has_seen(watcher->spool, file->key) ||
        (watcher->looks % LOOKS_PER_RETRY != 0 &&
         numbering_find(&watcher->troubles, file->key, 0) != NO_NUMBER))
        return false;
    return !file->is_crash ||
           (!crash_file_is_in_use(file->path) && file_age_ns(file->path) >= SETTLING_NS);
}

/* A folder may be made only when its first file is. False if it is there, and cannot be listed. */
static bool list_folder(Watcher *watcher, const char *folder, Paths *paths) {
    if (folder_list(folder, paths))
        return true;
    error_prefix(TIMELINE_ERROR_IO, "waiting for a folder");
    note_trouble(watcher, hash_text(text_of(folder)));
    return !folder_exists(folder);
}

/* The settings' %p gives each process a folder of its own, so here it stands for any number. */
static bool list_folders(Watcher *watcher, const char *setting, Paths *paths) {
    if (!strstr(setting, "%p"))
        return list_folder(watcher, setting, paths);
    char *pattern = heap_allocate(3 * strlen(setting) + 1), *at = pattern;
    need(pattern != NULL);
    for (const char *from = setting; *from; from++) {
        bool is_escape = strncmp(from, "%%p", 3) == 0, is_pid = strncmp(from, "%p", 2) == 0;
        if (strchr("*?[\\", *from))
            *at++ = '\\';
        at = is_escape ? PRINT_LITERAL(at, "%p")
             : is_pid  ? PRINT_LITERAL(at, "[0-9]*")
                       : print_bytes(at, from, 1);
        from += is_escape ? 2 : is_pid;
    }
    *at = '\0';
    glob_t found = {0};
    int result = glob(pattern, 0, NULL, &found);
    bool has_all = result == 0 || result == GLOB_NOMATCH;
    for (size_t i = 0; i < found.gl_pathc; i++)
        has_all &= list_folder(watcher, found.gl_pathv[i], paths);
    globfree(&found);
    heap_free(pattern);
    return has_all;
}

/* A span is open in an earlier file than has its end. */
static int compare_by_time(const void *left, const void *right) {
    const WatchedFile *a = left, *b = right;
    ORDER_BY(a->written_ns, b->written_ns);
    return strcmp(a->path, b->path);
}

void watcher_look(Watcher *watcher) {
    Paths paths = {0};
    bool has_all = true;
    for (size_t i = 0; i < watcher->folders.count; i++)
        has_all &= list_folders(watcher, watcher->folders.items[i], &paths);
    Paths shown = {0};
    if (watcher->metrics_folder)
        has_all &= agent_spool_list_folders(watcher->spool, watcher->metrics_folder, &shown);
    for (size_t i = 0; i < shown.count; i++)
        has_all &= list_folder(watcher, shown.items[i], &paths);
    paths_free(&shown);
    Numbering keys = {0};
    ARRAY_OF(WatchedFile) due = {0};
    for (size_t i = 0; i < paths.count; i++) {
        WatchedFile file = {{.take = add_to_spool}, watcher, .path = paths.items[i]};
        if (!identify_file(&file))
            continue;
        need_number(numbering_add(&keys, file.key, 0));
        for (uint64_t number = 1; file.is_large && number <= MOST_TRIES; number++)
            need_number(numbering_add(&keys, key_of_try(&file, number), 0));
        if (is_due(watcher, &file))
            PUSH(due, file);
    }
    SORT(due, compare_by_time);
    for (size_t i = 0; i < due.count && !LOAD_RELAXED(watcher->is_stopping); i++) {
        if (!agent_spool_has_seen(watcher->spool,
                                  due.items[i].key)) /* a folder may have two names */
            take_file(watcher, &due.items[i]);
    }
    heap_free(due.items);
    if (watcher->looks++ % LOOKS_PER_CLEANING == 0 && has_all)
        agent_spool_forget_all_but(watcher->spool, &keys);
    heap_free(keys.keys);
    paths_free(&paths);
}

void watcher_free(Watcher *watcher) {
    heap_free(watcher->folders.items);
    heap_free(watcher->metrics_folder);
    decoded_pairs_free(&watcher->resource);
    heap_free(watcher->ended_spans.keys);
    heap_free(watcher->troubles.keys);
}
