/* A running VM, ours or Dart's, as the commands see it. What fails here prints one line why. */
#ifndef TIMELINE_TOOL_REMOTE_VM_H
#define TIMELINE_TOOL_REMOTE_VM_H

#include "tools/timeline/command.h"
#include "tools/timeline/remote/http.h"

#include <jansson.h>

#define ISOLATE_OPTION                                                                             \
    { "isolate", 'i', "ISOLATE", "only the isolate with this name or number" }

typedef struct RemoteVm {
    Server server;
    bool is_ours;
    json_t *chosen;         /* the isolate that --isolate names, or NULL */
    const char *isolate_id; /* its id, or NULL */
} RemoteVm;

/* Connects a zeroed RemoteVm. `wanted_isolate` may be NULL. Close it either way. */
bool vm_open(RemoteVm *vm, const char *uri, const char *wanted_isolate);
void vm_close(RemoteVm *vm);

/* Sets `chosen` to one of the isolates, each of which has an "id" and a "name". */
bool vm_choose_isolate(RemoteVm *vm, const json_t *isolates, const char *wanted);

/* Connects to the URI or the PID that is the first operand, and runs the command. */
ExitStatus with_vm(const Arguments *arguments, ExitStatus (*run)(RemoteVm *, const Arguments *));

/* The method's result, or NULL. `params` are as for fetch_start. */
json_t *vm_call(RemoteVm *vm, const char *method, const char *const *params);

/* The same from a finished fetch, whose text it frees. */
json_t *vm_result(const RemoteVm *vm, Fetch *fetch);

/* A member's text, or "". */
const char *text_at(const json_t *object, const char *key);

#endif
