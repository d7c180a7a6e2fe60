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
    METHOD_TAKES_TURNS = 32, /* it may take long, and uses views */
    METHOD_DUMPS = 64,       /* it may take long, and uses none */
    METHOD_TELLS_TIME = 128, /* a file's times are known only from its view */
    METHOD_READS = METHOD_TAKES_ISOLATE | METHOD_READS_ENDED,
    METHOD_QUERIES = METHOD_READS | METHOD_TAKES_TURNS
} MethodRule;

#define BUILTIN_METHODS(X)                                                                         \
    X("getVersion", method_get_version, 0)                                                         \
    X("getSupportedProtocols", method_get_supported_protocols, 0)                                  \
    X("getVM", method_get_vm, METHOD_READS | METHOD_TELLS_TIME)                                    \
    X("getIsolate", method_get_isolate, METHOD_TAKES_ISOLATE | METHOD_TELLS_TIME)                  \
    X("getIsolateGroup", method_get_isolate_group, METHOD_READS)                                   \
    X("getFlagList", method_get_flag_list, 0)                                                      \
    X("getScripts", method_get_scripts, METHOD_TAKES_ISOLATE)                                      \
    X("_yieldControlToDDS", method_yield_to_dds, 0)                                                \
    X("streamListen", method_stream_listen, METHOD_NEEDS_CONNECTION)                               \
    X("streamCancel", method_stream_cancel, METHOD_NEEDS_CONNECTION)                               \
    X("getVMTimelineFlags", method_get_timeline_flags, METHOD_TAKES_ISOLATE)                       \
    X("setVMTimelineFlags", method_set_timeline_flags, METHOD_TAKES_ISOLATE)                       \
    X("switchStream", method_switch_stream, METHOD_TAKES_ISOLATE | METHOD_NEEDS_PROCESS)           \
    X("getVMTimelineMicros", method_get_timeline_micros, METHOD_TELLS_TIME)                        \
    X("getVMTimeline", method_get_timeline, METHOD_READS | METHOD_DUMPS)                           \
    X("getPerfettoVMTimeline", method_get_perfetto_timeline, METHOD_READS | METHOD_DUMPS)          \
    X("clearVMTimeline", method_clear_timeline, METHOD_READS | METHOD_NEEDS_PROCESS)               \
    X("getTimelineStatus", method_get_status, METHOD_READS)                                        \
    X("getProfile", method_get_profile, METHOD_QUERIES)                                            \
    X("getSpans", method_get_spans, METHOD_QUERIES)                                                \
    X("getCostliestSpans", method_get_costliest_spans, METHOD_QUERIES)                             \
    X("findSpans", method_find_spans, METHOD_QUERIES)                                              \
    X("getFlameGraph", method_get_flame_graph, METHOD_QUERIES)                                     \
    X("getSlowest", method_get_slowest, METHOD_QUERIES)                                            \
    X("getSpanDetails", method_get_span_details, METHOD_QUERIES)                                   \
    X("getQueryProgress", method_get_query_progress, 0)                                            \
    X("cancelQuery", method_cancel_query, 0)                                                       \
    X("metrics", method_metrics, METHOD_TAKES_ISOLATE | METHOD_NEEDS_PROCESS | METHOD_NEEDS_HTTP)  \
    X("download", method_download, METHOD_READS | METHOD_DUMPS | METHOD_NEEDS_HTTP)                \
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
