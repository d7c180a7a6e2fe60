#include "runtime/formats/json/strings.h"
#include "tools/timeline/remote/process.h"
#include "tools/timeline/remote/remote.h"
#include "tools/timeline/remote/spool.h"
#include "tools/timeline/remote/target.h"
#include "tools/timeline/tool.h"

static bool take_dump(Fetch *fetch, const char *bytes, size_t length) {
    progress_show("Receiving", fetch->received, 0);
    return spool_write(fetch->context, bytes, length);
}

static ExitStatus dump_ours(RemoteVm *vm, Spool *spool) {
    Fetch fetch = {.take_file = take_dump, .context = spool};
    fetch_start(&vm->server, &fetch, "download",
                (const char *[]){"format", "timeline", "isolateId", vm->isolate_id, NULL});
    fetch_finish(&vm->server, &fetch);
    return spool_finish_fetch(spool, vm, &fetch, NULL);
}

/* The Dart VM names an event's isolate among its arguments. Threads' names have none. */
static json_t *select_events(const json_t *events, const char *isolate_id) {
    json_t *selected = json_array();
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        if (!isolate_id || strcmp(text_at(event, "ph"), "M") == 0 ||
            strcmp(text_at(json_object_get(event, "args"), "isolateId"), isolate_id) == 0)
            need(json_array_append(selected, event) == 0);
    }
    return selected;
}

static ExitStatus save_text(Spool *spool, const RemoteVm *vm, const char *text,
                            const char *trouble) {
    return spool_write(spool, text, strlen(text)) ? spool_finish(spool, vm, trouble)
                                                  : fail_with_last_error();
}

static ExitStatus dump_dart(RemoteVm *vm, Spool *spool) {
    Fetch fetch = {0};
    fetch_start(&vm->server, &fetch, "getVMTimeline", NULL);
    fetch_finish(&vm->server, &fetch);
    const char *cut_events = fetch.whole ? NULL : strstr(fetch.text, "\"traceEvents\":[");
    if (cut_events) {
        /* An array that was never closed can still be read, and then written whole. */
        spool->is_final = false;
        ExitStatus status = save_text(spool, vm, strchr(cut_events, '['), "the service went away");
        free(fetch.text);
        return status;
    }
    json_t *result = vm_result(vm, &fetch);
    if (!result)
        return EXIT_TROUBLE;
    json_t *trace =
        json_pack("{so}", "traceEvents",
                  select_events(json_object_get(result, "traceEvents"), vm->isolate_id));
    char *text = json_dumps(trace, JSON_COMPACT);
    need(text != NULL);
    json_decref(trace);
    json_decref(result);
    ExitStatus status = save_text(spool, vm, text, NULL);
    free(text);
    return status;
}

/* What is asked for: a file at `path`, or else a trace for `taker`. */
typedef struct Dump {
    const char *isolate, *path;
    TimelineTrace **taker;
} Dump;

static ExitStatus dump_through_service(const char *uri, Dump dump) {
    RemoteVm vm = {0};
    Spool spool = {.file.fd = -1};
    ExitStatus status = EXIT_TROUBLE;
    if (vm_open(&vm, uri, dump.isolate) &&
        spool_open(&spool, dump.path, vm.is_ours ? TIMELINE_FORMAT_NATIVE : TIMELINE_FORMAT_JSON)) {
        spool.taker = dump.taker;
        status = vm.is_ours ? dump_ours(&vm, &spool) : dump_dart(&vm, &spool);
    }
    spool_close(&spool);
    vm_close(&vm);
    return status;
}

/* It chooses as a service's isolates are chosen. On failure it prints why, and returns NULL. */
static TimelineTrace *part_of_isolate(const TimelineTrace *whole, const char *wanted) {
    json_t *isolates = json_array();
    for (size_t i = 0; i < whole->isolates.count; i++) {
        const TimelineIsolateInfo *info = &whole->isolates.items[i];
        json_t *isolate = json_pack("{soso}", "id", json_sprintf("isolates/%u", info->id), "name",
                                    json_of_text(text_of(info->name)));
        need(json_array_append_new(isolates, isolate) == 0);
    }
    RemoteVm vm = {0};
    TimelineTrace *part = NULL;
    if (vm_choose_isolate(&vm, isolates, wanted)) {
        uint32_t id = (uint32_t)strtoul(vm.isolate_id + strlen("isolates/"), NULL, 10);
        part = timeline_trace_part(whole, id, (TimelineWindow){0});
        need(part != NULL);
    }
    vm_close(&vm);
    json_decref(isolates);
    return part;
}

static ExitStatus dump_from_memory(const Process *process, Dump dump) {
    if (dump.taker)
        return (*dump.taker = process_load(process)) ? EXIT_OK : EXIT_TROUBLE;
    Spool spool;
    bool can_write = spool_open(&spool, dump.path, TIMELINE_FORMAT_NATIVE);
    spool_close(&spool);
    TimelineTrace *whole = can_write ? process_load(process) : NULL;
    TimelineTrace *part = whole && dump.isolate ? part_of_isolate(whole, dump.isolate) : NULL;
    const TimelineTrace *trace = dump.isolate ? part : whole;
    ExitStatus status = trace ? save_trace(trace, dump.path) : EXIT_TROUBLE;
    if (status == EXIT_OK)
        say_what_was_saved(dump.path, trace, NULL);
    timeline_trace_free(part);
    timeline_trace_free(whole);
    return status;
}

static ExitStatus dump_target(const char *target, Dump dump) {
    uint32_t pid = target_pid(target);
    if (pid == 0)
        return dump_through_service(target, dump);
    Process process;
    if (!process_find(&process, pid))
        return EXIT_TROUBLE;
    if (process_is_read_directly(&process))
        return dump_from_memory(&process, dump);
    return process_check_service(&process) ? dump_through_service(process.uri, dump) : EXIT_TROUBLE;
}

TimelineTrace *load_running(const char *target) {
    TimelineTrace *trace = NULL;
    dump_target(target, (Dump){.path = "-", .taker = &trace});
    return trace;
}

static ExitStatus run_dump(const Arguments *arguments) {
    return dump_target(arguments->operands[0], (Dump){.isolate = option_value(arguments, "isolate"),
                                                      .path = option_value(arguments, "output")});
}

const Command dump_command = {
    .name = "dump",
    .summary = "save what a running VM has recorded",
    .operands = "URI|PID",
    .description =
        "Saves what the rings hold in the VM whose service is at URI, which may be a Dart\n"
        "VM, with the isolates that have lately ended. The VM keeps its events.\n"
        "A PID, as from `timeline ps`, needs no service: the process's memory is read as\n"
        "it runs, even if it is deadlocked or stopped.\n",
    .examples = "timeline dump http://127.0.0.1:8181/TOKEN/ -o now.json\n"
                "timeline dump 4182 --isolate main -o now.pftrace\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OUTPUT_OPTION, ISOLATE_OPTION},
    .run = run_dump,
};
