/* The service: a running process's timeline, for Dart's tools, the `timeline` program and browsers.
 *
 *     TimelineService *service = timeline_service_start(NULL);
 *     puts(timeline_service_uri(service));
 *     timeline_service_stop(service);
 *
 * Link with `pkg-config --libs timeline-service`. The tags and the rules for options are those of
 * <timeline.h>; docs/service.md lists the methods. A NULL service, as a failed start gives, is
 * accepted everywhere. A forked child has no service until it, or its settings, start one: there,
 * calls on the parent's objects fail or do nothing. */
#ifndef TIMELINE_SERVICE_H
#define TIMELINE_SERVICE_H

#include "timeline.h"

typedef struct TimelineService TimelineService;

/* The protocol, with no transport. Each service has one; a VM with its own server makes one. */
typedef struct TimelineRpc TimelineRpc;

typedef struct TimelineRpcOptions {
    const char *name;           /* of the VM; NULL means the program's */
    size_t ended_bytes;         /* for the traces of isolates that have ended; 0 means 16 MiB */
    const TimelineTrace *trace; /* served in place of this process; keep it until the end */
    uint64_t reserved[4];
} TimelineRpcOptions;

typedef struct TimelineServiceOptions {
    uint16_t port;          /* 0 picks a free one */
    const char *address;    /* numeric; NULL means 127.0.0.1. Nothing is encrypted. */
    const char *token;      /* 8 to 64 letters, digits, '-', '_' or '='; NULL means a random one */
    size_t max_connections; /* 0 means 128; at most 4,096 */
    TimelineRpcOptions rpc;
    uint64_t reserved[4];
} TimelineServiceOptions;

/* Listens, and starts its threads. Returns NULL on failure. [blocks] */
TIMELINE_API TimelineService *timeline_service_start(const TimelineServiceOptions *options);

/* http://127.0.0.1:PORT/TOKEN/, valid until the stop; "" for a NULL service. [pure] */
TIMELINE_API const char *timeline_service_uri(const TimelineService *service);

/* Gives recordings and open pages up to a second to take the last events. Then it closes every
 * connection, and frees the service with its tenants. [blocks] */
TIMELINE_API void timeline_service_stop(TimelineService *service);

/* A TimelineServeFn: starts the process's one shared service, and prints on stderr
 * "The timeline service is listening on URI". While that runs, this does nothing. In a forked
 * child, or for the port that TIMELINE_SERVICE names, it takes a free port if that one is taken.
 * [blocks] */
TIMELINE_API TimelineStatus timeline_service_serve(uint16_t port);

/* That service, or NULL. It runs until it is stopped or the process ends. [pure] */
TIMELINE_API TimelineService *timeline_service_shared(void);

/* For timeline_rpc_add_method. It is freed with the service. [pure] */
TIMELINE_API TimelineRpc *timeline_service_rpc(TimelineService *service);

/* ---- Tenants ---- */

typedef struct TimelineTenant TimelineTenant;

/* Issues a token that sees and switches one isolate alone. Returns NULL on failure. [blocks] */
TIMELINE_API TimelineTenant *timeline_tenant_add(TimelineService *service,
                                                 const TimelineIsolate *isolate);

/* The service's URI with the tenant's token; "" for a NULL tenant. [pure] */
TIMELINE_API const char *timeline_tenant_uri(const TimelineTenant *tenant);

/* Withdraws the token, has its connections closed, and frees the tenant. [blocks] */
TIMELINE_API void timeline_tenant_remove(TimelineTenant *tenant);

/* ---- Methods of your own ---- */

/* `params` is a JSON object. `isolate` is the tenant's, or the one that "isolateId" names, or NULL.
 * Returns the result as a JSON object in text from malloc, or NULL after timeline_fail. It runs on
 * a thread of the service's, so other clients wait for it, and it must not stop the service. */
typedef char *(*TimelineMethodFn)(const char *params, TimelineIsolate *isolate, void *context);

typedef struct TimelineMethodOptions {
    bool for_tenants; /* tenants may call it too */
    uint64_t reserved[4];
} TimelineMethodOptions;

/* Adds a method for the life of `rpc`. A name that is taken is an error. [blocks] */
TIMELINE_API TimelineStatus timeline_rpc_add_method(TimelineRpc *rpc, const char *name,
                                                    TimelineMethodFn method, void *context,
                                                    const TimelineMethodOptions *options);

/* ---- For a VM with a server of its own, which then answers for who may connect ---- */

#define TIMELINE_MAX_REQUEST_BYTES (1u << 20)

/* Returns NULL on failure. Close its clients before you free it. [blocks] */
TIMELINE_API TimelineRpc *timeline_rpc_create(const TimelineRpcOptions *options);
TIMELINE_API void timeline_rpc_free(TimelineRpc *rpc);

/* One connection. One thread at a time may use it and its replies. */
typedef struct TimelineClient TimelineClient;

/* One message, made piece by piece so that a large one is never held whole. */
typedef struct TimelineReply TimelineReply;

typedef struct TimelineClientOptions {
    uint32_t tenant; /* the id of the only isolate that it may see; 0 means all */
    /* Called on any thread, under a lock, when a notification is waiting: only wake your loop. */
    void (*wake)(void *context);
    void *context;
    uint64_t reserved[4];
} TimelineClientOptions;

/* Returns NULL on failure. Free its replies before you close it. [blocks] */
TIMELINE_API TimelineClient *timeline_client_open(TimelineRpc *rpc,
                                                  const TimelineClientOptions *options);
TIMELINE_API void timeline_client_close(TimelineClient *client);

/* Answers a JSON-RPC request. A bad one gets the protocol's error as its reply, and one with no id
 * gets NULL. Fails only when memory runs out. [blocks] */
TIMELINE_API TimelineStatus timeline_client_call(TimelineClient *client, const char *request,
                                                 size_t length, TimelineReply **reply);

/* The same for an HTTP GET, whose parameters are decoded "name=value" texts. Only this way reaches
 * the methods `download` and `record`, whose replies are files. [blocks] */
TIMELINE_API TimelineStatus timeline_client_get(TimelineClient *client, const char *method,
                                                const char *const *params, size_t param_count,
                                                TimelineReply **reply);

/* The next notification, or NULL. Ask until there is none: after a wake, and about every 100 ms
 * while timeline_client_needs_polling. [blocks] */
TIMELINE_API TimelineReply *timeline_client_notification(TimelineClient *client);
TIMELINE_API bool timeline_client_needs_polling(const TimelineClient *client); /* [pure] */

typedef enum TimelinePiece {
    TIMELINE_PIECE_MORE,
    TIMELINE_PIECE_LAST,
    TIMELINE_PIECE_LATER, /* `record` has nothing new; ask again in about 10 ms */
    TIMELINE_PIECE_FAILED /* the message cannot be finished; close the connection */
} TimelinePiece;

/* Yields the next bytes, perhaps none, valid until the next call. [blocks] */
TIMELINE_API TimelinePiece timeline_reply_next(TimelineReply *reply, const char **bytes,
                                               size_t *length);

/* Its Content-Type over HTTP. [pure] */
TIMELINE_API const char *timeline_reply_media_type(const TimelineReply *reply);

/* A name for a reply that is a file; NULL for any other. [pure] */
TIMELINE_API const char *timeline_reply_file_name(const TimelineReply *reply);

TIMELINE_API void timeline_reply_free(TimelineReply *reply); /* [blocks] */

#endif
