#include "tools/timeline/remote/vm.h"

#include "tools/timeline/remote/process.h"
#include "tools/timeline/remote/target.h"
#include "tools/timeline/tool.h"

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void explain_failure(const RemoteVm *vm, const Fetch *fetch, const json_t *reply) {
    const char *place = vm->server.authority;
    const json_t *error = json_object_get(reply, "error");
    const char *details = text_at(json_object_get(error, "data"), "details");
    if (fetch->status == 0)
        fail("no service answers at %s; is its process still running?", place);
    else if (fetch->status == HTTP_STATUS_FORBIDDEN)
        fail("the service at %s refused this URI; check its token and its host", place);
    else if (fetch->status == HTTP_STATUS_SERVICE_UNAVAILABLE)
        fail("the service at %s has too many connections", place);
    else if (fetch->status == HTTP_STATUS_OK && !fetch->whole)
        fail("the service at %s went away in the middle of its reply", place);
    else if (error)
        fail("%s", *details ? details : text_at(error, "message"));
    else if (json_object_get(reply, "result"))
        fail("the isolate has ended");
    else
        fail("what answers at %s is not a VM's service (HTTP status %u)", place, fetch->status);
}

json_t *vm_result(const RemoteVm *vm, Fetch *fetch) {
    json_t *reply = json_loadb(fetch->text, fetch->text_length, JSON_ALLOW_NUL, NULL);
    json_t *result = json_object_get(reply, "result");
    if (!json_is_object(result) || strcmp(text_at(result, "type"), "Sentinel") == 0) {
        explain_failure(vm, fetch, reply);
        result = NULL;
    }
    json_incref(result);
    json_decref(reply);
    free(fetch->text);
    fetch->text = NULL;
    return result;
}

json_t *vm_call(RemoteVm *vm, const char *method, const char *const *params) {
    Fetch fetch = {0};
    fetch_start(&vm->server, &fetch, method, params);
    fetch_finish(&vm->server, &fetch);
    return vm_result(vm, &fetch);
}

bool vm_choose_isolate(RemoteVm *vm, const json_t *isolates, const char *wanted) {
    json_t *named = NULL;
    size_t namesakes = 0;
    for (size_t i = 0; i < json_array_size(isolates) && !vm->chosen; i++) {
        json_t *isolate = json_array_get(isolates, i);
        const char *id = text_at(isolate, "id");
        const char *slash = strchr(id, '/');
        if (strcmp(id, wanted) == 0 || (slash && strcmp(slash + 1, wanted) == 0))
            vm->chosen = isolate;
        if (strcmp(text_at(isolate, "name"), wanted) == 0 && namesakes++ == 0)
            named = isolate;
    }
    if (!vm->chosen && namesakes == 1)
        vm->chosen = named;
    if (vm->chosen)
        vm->isolate_id = text_at(json_incref(vm->chosen), "id");
    else if (namesakes == 0)
        fail("the VM has no isolate \"%s\"", wanted);
    else
        fail("%zu isolates are called \"%s\"; give an id, such as %s", namesakes, wanted,
             text_at(named, "id"));
    return vm->chosen != NULL;
}

static bool get_acquainted(RemoteVm *vm, const char *wanted_isolate) {
    json_t *described = vm_call(vm, "getVM", NULL);
    vm->is_ours = strstr(text_at(described, "version"), "(libtimeline)") != NULL;
    if (vm->is_ours && wanted_isolate) {
        json_decref(described);
        described = vm_call(vm, "getTimelineStatus", NULL); /* it has ended isolates too */
    }
    bool ready = described &&
                 (!wanted_isolate ||
                  vm_choose_isolate(vm, json_object_get(described, "isolates"), wanted_isolate));
    json_decref(described);
    return ready;
}

bool vm_open(RemoteVm *vm, const char *uri, const char *wanted_isolate) {
    return server_open(&vm->server, uri, SILENCE_SECONDS) && get_acquainted(vm, wanted_isolate);
}

void vm_close(RemoteVm *vm) {
    json_decref(vm->chosen);
    server_close(&vm->server);
}

ExitStatus with_vm(const Arguments *arguments, ExitStatus (*run)(RemoteVm *, const Arguments *)) {
    const char *target = arguments->operands[0];
    uint32_t pid = target_pid(target);
    Process process;
    if (pid != 0 && !(process_find(&process, pid) && process_check_service(&process)))
        return EXIT_TROUBLE;
    RemoteVm vm = {0};
    bool ready = vm_open(&vm, pid != 0 ? process.uri : target, option_value(arguments, "isolate"));
    ExitStatus status = ready ? run(&vm, arguments) : EXIT_TROUBLE;
    vm_close(&vm);
    return status;
}
