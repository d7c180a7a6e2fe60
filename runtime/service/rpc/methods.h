/* The built-in methods. docs/service.md gives their parameters and results. */
#ifndef TIMELINE_SERVICE_METHODS_H
#define TIMELINE_SERVICE_METHODS_H

#include "runtime/service/rpc/request.h"

/* A method whose isolate is not there is not run: its result is the protocol's sentinel. */
typedef enum MethodRule {
    METHOD_TAKES_ISOLATE = 1,
    METHOD_READS_ENDED = 2,   /* an ended isolate will do, if its trace was kept */
    METHOD_NEEDS_PROCESS = 4, /* it means nothing while a file is served */
    METHOD_NEEDS_HTTP = 8,
    METHOD_NEEDS_CONNECTION = 16,
    METHOD_READS = METHOD_TAKES_ISOLATE | METHOD_READS_ENDED
} MethodRule;

#define BUILTIN_METHODS(X)                                                                         \
    X("getVersion", method_get_version, 0)                                                         \
    X("getSupportedProtocols", method_get_supported_protocols, 0)                                  \
    X("getVM", method_get_vm, METHOD_READS)                                                        \
    X("getIsolate", method_get_isolate, METHOD_TAKES_ISOLATE)                                      \
    X("getIsolateGroup", method_get_isolate_group, METHOD_READS)                                   \
    X("getFlagList", method_get_flag_list, 0)                                                      \
    X("getScripts", method_get_scripts, METHOD_TAKES_ISOLATE)                                      \
    X("_yieldControlToDDS", method_yield_to_dds, 0)                                                \
    X("streamListen", method_stream_listen, METHOD_NEEDS_CONNECTION)                               \
    X("streamCancel", method_stream_cancel, METHOD_NEEDS_CONNECTION)                               \
    X("getVMTimelineFlags", method_get_timeline_flags, METHOD_TAKES_ISOLATE)                       \
    X("setVMTimelineFlags", method_set_timeline_flags, METHOD_TAKES_ISOLATE)                       \
    X("switchStream", method_switch_stream, METHOD_TAKES_ISOLATE | METHOD_NEEDS_PROCESS)           \
    X("getVMTimelineMicros", method_get_timeline_micros, 0)                                        \
    X("getVMTimeline", method_get_timeline, METHOD_READS)                                          \
    X("getPerfettoVMTimeline", method_get_perfetto_timeline, METHOD_READS)                         \
    X("clearVMTimeline", method_clear_timeline, METHOD_READS | METHOD_NEEDS_PROCESS)               \
    X("getTimelineStatus", method_get_status, METHOD_READS)                                        \
    X("getProfile", method_get_profile, METHOD_READS)                                              \
    X("getSpans", method_get_spans, METHOD_READS)                                                  \
    X("getCostliestSpans", method_get_costliest_spans, METHOD_READS)                               \
    X("findSpans", method_find_spans, METHOD_READS)                                                \
    X("getFlameGraph", method_get_flame_graph, METHOD_READS)                                       \
    X("getSlowest", method_get_slowest, METHOD_READS)                                              \
    X("download", method_download, METHOD_READS | METHOD_NEEDS_HTTP)                               \
    X("record", method_record, METHOD_TAKES_ISOLATE | METHOD_NEEDS_PROCESS | METHOD_NEEDS_HTTP)    \
    X("stopRecording", method_stop_recording, METHOD_NEEDS_PROCESS)

#define X(name, function, rules) json_t *function(Request *request);
BUILTIN_METHODS(X)
#undef X

typedef struct Method {
    const char *name;
    json_t *(*run)(Request *request);
    unsigned rules;
} Method;

/* NULL if there is none. */
const Method *builtin_method(const char *name);

#endif
