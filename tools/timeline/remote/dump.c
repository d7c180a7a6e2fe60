#include "tools/timeline/remote/remote.h"
#include "tools/timeline/remote/spool.h"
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

static ExitStatus dump(RemoteVm *vm, const Arguments *arguments) {
    Spool spool;
    ExitStatus status = EXIT_TROUBLE;
    if (spool_open(&spool, arguments, vm->is_ours ? TIMELINE_FORMAT_NATIVE : TIMELINE_FORMAT_JSON))
        status = vm->is_ours ? dump_ours(vm, &spool) : dump_dart(vm, &spool);
    spool_close(&spool);
    return status;
}

static ExitStatus run_dump(const Arguments *arguments) {
    return with_vm(arguments, dump);
}

const Command dump_command = {
    .name = "dump",
    .summary = "save what a running VM has recorded",
    .operands = "URI",
    .description =
        "Saves what the rings hold in the VM whose service is at URI, which may be a Dart\n"
        "VM, with the isolates that have lately ended. The VM keeps its events.\n",
    .examples = "timeline dump http://127.0.0.1:8181/TOKEN/ -o now.json\n"
                "timeline dump $URI --isolate main -o - | timeline report -\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OUTPUT_OPTION, ISOLATE_OPTION},
    .run = run_dump,
};
