/* What Dart's tools ask of any VM before they look at its timeline. */
#include "runtime/platform/host.h"
#include "runtime/service/rpc/methods.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/rpc/values.h"

#include <limits.h>
#include <string.h>

enum {
    PROTOCOL_MAJOR = 4,
    PROTOCOL_MINOR = 21
};

json_t *method_get_version(Request *request) {
    (void)request;
    return json_pack("{ss si si}", "type", "Version", "major", PROTOCOL_MAJOR, "minor",
                     PROTOCOL_MINOR);
}

json_t *method_get_supported_protocols(Request *request) {
    (void)request;
    return json_pack("{ss s[{ss si si}]}", "type", "ProtocolList", "protocols", "protocolName",
                     "VM Service", "major", PROTOCOL_MAJOR, "minor", PROTOCOL_MINOR);
}

static json_t *running_isolates(const Request *request) {
    Capture *capture = capture_take(request, &(TimelineSnapshotOptions){.counts_only = true});
    json_t *isolates = capture ? json_array() : NULL;
    for (size_t i = 0; isolates && capture->running; i++) {
        const TimelineIsolateInfo *info = timeline_trace_isolate(capture->running, i);
        if (!info)
            break;
        isolates = value_append(isolates, value_isolate_reference(info->id, info->name));
    }
    capture_free(capture);
    return isolates;
}

json_t *method_get_vm(Request *request) {
    const TimelineRpc *rpc = request->rpc;
    char processor[64];
    host_processor_name(processor, sizeof processor);
    return json_pack("{ss so si so ss so ss si sI so s[] s[o] s[]}", "type", "VM", "name",
                     value_string(rpc->name), "architectureBits", (int)(sizeof(void *) * CHAR_BIT),
                     "hostCPU", value_string(processor), "operatingSystem", "linux", "targetCPU",
                     value_string(processor), "version", TIMELINE_VERSION " (libtimeline)", "pid",
                     (int)rpc->pid, "startTime", (json_int_t)rpc_epoch_millis(rpc->origin),
                     "isolates", running_isolates(request), "systemIsolates", "isolateGroups",
                     value_isolate_group(rpc->name), "systemIsolateGroups");
}

json_t *method_get_isolate(Request *request) {
    if (!param_required(request, "isolateId"))
        return NULL;
    const TimelineRpc *rpc = request->rpc;
    uint32_t id = request->isolate_id;
    const char *name = rpc->file ? trace_find_isolate(rpc->file, id)->name
                                 : timeline_isolate_name(request->isolate);
    uint64_t created = rpc->file ? rpc->origin : timeline_isolate_created(request->isolate);
    json_t *resumed = value_merge(value_event("Resume", created),
                                  json_pack("{so so}", "isolate", value_isolate_reference(id, name),
                                            "isolateGroup", value_isolate_group(rpc->name)));
    return value_merge(value_isolate_reference(id, name),
                       json_pack("{ss sI sb si sb ss so s[] s[] s[] s[] so}", "type", "Isolate",
                                 "startTime", (json_int_t)rpc_epoch_millis(created), "runnable",
                                 true, "livePorts", 0, "pauseOnExit", false, "exceptionPauseMode",
                                 "None", "pauseEvent", resumed, "breakpoints", "isolateFlags",
                                 "libraries", "extensionRPCs", "isolate_group",
                                 value_isolate_group(rpc->name)));
}

json_t *method_get_isolate_group(Request *request) {
    const char *id = "";
    if (!param_required(request, "isolateGroupId") || !param_string(request, "isolateGroupId", &id))
        return NULL;
    if (strcmp(id, GROUP_ID) == 0)
        return value_merge(
            value_isolate_group(request->rpc->name),
            json_pack("{ss so}", "type", "IsolateGroup", "isolates", running_isolates(request)));
    if (strncmp(id, GROUP_PREFIX, strlen(GROUP_PREFIX)) != 0)
        return request_fail_on_param(request, "isolateGroupId");
    return json_pack("{ss ss ss}", "type", "Sentinel", "kind", "Expired", "valueAsString",
                     "<expired>");
}

json_t *method_get_flag_list(Request *request) {
    (void)request;
    return json_pack("{ss s[]}", "type", "FlagList", "flags");
}

json_t *method_get_scripts(Request *request) {
    (void)request;
    return json_pack("{ss s[]}", "type", "ScriptList", "scripts");
}

/* DDS becomes one more client; the others are still served. */
json_t *method_yield_to_dds(Request *request) {
    (void)request;
    return value_success();
}
