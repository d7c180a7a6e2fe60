#include "tools/timeline/remote/spool.h"

#include "tools/timeline/tool.h"

#include <inttypes.h>
#include <libgen.h>

bool spool_open(Spool *spool, const char *path, TimelineFormat arriving) {
    *spool = (Spool){.path = path, .arriving = arriving, .file.fd = -1};
    if (!path) {
        fail("the command needs -o FILE");
        return false;
    }
    const char *scratch = getenv("TMPDIR");
    TimelineStatus status = TIMELINE_OK;
    if (strcmp(path, "-") == 0 || file_is_stream(path)) {
        status = pending_file_open_in(&spool->file, scratch && *scratch ? scratch : P_tmpdir);
    } else {
        TimelineFormat format = timeline_format_of(path);
        spool->is_final = format == arriving;
        status = format == TIMELINE_FORMAT_AUTO ? TIMELINE_ERROR_ARGUMENT
                                                : pending_file_open(&spool->file, path);
        if (status == TIMELINE_OK && !spool->is_final) {
            char *copy = strdup(path);
            need(copy != NULL);
            pending_file_close(&spool->file);
            status = pending_file_open_in(&spool->file, dirname(copy));
            free(copy);
        }
    }
    if (status != TIMELINE_OK)
        fail_with_last_error();
    return status == TIMELINE_OK;
}

bool spool_write(Spool *spool, const void *bytes, size_t length) {
    return file_write_all(spool->file.fd, bytes, length, spool->path) == TIMELINE_OK;
}

void spool_close(Spool *spool) {
    pending_file_close(&spool->file);
}

static ExitStatus write_output(Spool *spool, const TimelineTrace *trace) {
    if (spool->is_final)
        return pending_file_replace(&spool->file) == TIMELINE_OK ? EXIT_OK : fail_with_last_error();
    if (save_trace(trace, spool->path) == EXIT_OK)
        return EXIT_OK;
    char *kept = NULL;
    const char *extension = spool->arriving == TIMELINE_FORMAT_NATIVE ? ".timeline" : ".json";
    if (pending_file_add(&spool->file, "received", extension, &kept) == TIMELINE_OK)
        note("what arrived is in %s", kept);
    heap_free(kept);
    return EXIT_TROUBLE;
}

static bool count_event(const TimelineTrace *trace, const TimelineRecord *record, void *count) {
    (void)trace, (void)record;
    ++*(uint64_t *)count;
    return true;
}

ExitStatus say_what_was_saved(const char *path, const TimelineTrace *trace, const char *trouble) {
    path = strcmp(path, "-") == 0 ? "standard output" : path;
    TimelineIsolateInfo total = {0};
    const TimelineIsolateInfo *info = NULL;
    for (size_t i = 0; (info = timeline_trace_isolate(trace, i)) != NULL; i++) {
        total.kept += info->kept;
        total.overwritten += info->overwritten;
        total.dropped += info->dropped;
    }
    /* The counts leave out what is still open, which may be all that a process that hangs has. */
    if (total.kept == 0)
        timeline_trace_each(trace, count_event, &total.kept);
    if (trouble)
        return fail("%s; the %" PRIu64 " event%s that had arrived went to %s", trouble, total.kept,
                    plural(total.kept), path);
    if (total.overwritten != 0 || total.dropped != 0)
        note("wrote %" PRIu64 " event%s to %s; %" PRIu64 " were overwritten and %" PRIu64
             " dropped",
             total.kept, plural(total.kept), path, total.overwritten, total.dropped);
    else
        note("wrote %" PRIu64 " event%s to %s%s", total.kept, plural(total.kept), path,
             total.kept ? "" : "; are any streams on? See `timeline streams`");
    return EXIT_OK;
}

/* Messages name the service, since the file is ours and has no name. They leave out its token. */
static TimelineTrace *read_arrived(const Spool *spool, const RemoteVm *vm, const char *trouble) {
    char path[64];
    char uri[sizeof vm->server.authority + sizeof "http:///"];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", spool->file.fd);
    (void)snprintf(uri, sizeof uri, "http://%s/", vm->server.authority);
    if (spool->arriving != TIMELINE_FORMAT_NATIVE)
        return load_with(&(const char *){path}, 1, (ReadOptions){.name = uri});
    TimelineTrace *trace = timeline_trace_read(path);
    if (trace)
        return trace;
    const char *cause = trouble ? trouble : timeline_last_error();
    const char *named = strstr(cause, path);
    if (named)
        fail("%.*s%s%s", (int)(named - cause), cause, uri, named + strlen(path));
    else
        fail("%s, and no events had arrived", cause);
    return NULL;
}

ExitStatus spool_finish(Spool *spool, const RemoteVm *vm, const char *trouble) {
    TimelineTrace *trace = read_arrived(spool, vm, trouble);
    if (trace && spool->taker) {
        if (trouble)
            note("%s; what had arrived was read", trouble);
        *spool->taker = trace;
        return EXIT_OK;
    }
    ExitStatus status = trace ? write_output(spool, trace) : EXIT_TROUBLE;
    if (status == EXIT_OK)
        status = say_what_was_saved(spool->path, trace, trouble);
    timeline_trace_free(trace);
    return status;
}

ExitStatus spool_finish_fetch(Spool *spool, const RemoteVm *vm, Fetch *fetch, const char *trouble) {
    if (!fetch->is_file) {
        json_t *unexpected = vm_result(vm, fetch);
        json_decref(unexpected);
        return unexpected ? fail("the service sent no trace") : EXIT_TROUBLE;
    }
    free(fetch->text);
    char cause[512];
    (void)snprintf(cause, sizeof cause, "%s", timeline_last_error());
    if (fetch->refused_by_us)
        trouble = cause;
    else if (!fetch->whole && !trouble)
        trouble = "the service went away";
    return spool_finish(spool, vm, trouble);
}
