/* The state behind the protocol. Nothing under rpc/ knows a transport. */
#ifndef TIMELINE_SERVICE_RPC_H
#define TIMELINE_SERVICE_RPC_H

#include "runtime/service/rpc/capture.h"
#include "runtime/service/rpc/ended.h"
#include "runtime/service/rpc/notifications.h"
#include "runtime/service/rpc/record.h"

enum {
    NANOS_PER_MICRO = 1000,
    NANOS_PER_MILLI = 1000000
};

typedef struct CustomMethod {
    struct CustomMethod *next;
    TimelineMethodFn run;
    void *context;
    bool for_tenants;
    char name[];
} CustomMethod;

struct TimelineRpc {
    TimelineObserver observer; /* first, so that its address is ours */
    uint32_t pid;
    char *name;
    const TimelineTrace *file; /* served in place of the process, or NULL */

    /* While a file is served, only a query that has the turn may use the next three. */
    Turns turns;
    uint64_t origin;         /* what the page's times count from */
    struct View *file_views; /* the whole file's, then those of the isolates that were asked for */
    bool is_opening_view;

    EndedIsolates ended;
    Recordings recordings;

    OsMutex lock; /* guards the rest, and each client's notices, feed count and `held` */
    TimelineClient *clients;
    CustomMethod *methods;
    size_t held_bytes, max_held_bytes; /* as held.h says */
    uint64_t last_copy;
    struct Job *abandoned_jobs;
    struct Runner *spare_runner;
    bool has_lasting_runner, is_closing;
    OsCondition listener_left; /* the stream Exit has one listener fewer */
};

struct TimelineClient {
    TimelineRpc *rpc;
    TimelineClient *next;
    TimelineClientOptions options;
    Subscriptions subscriptions;
    size_t feed_count;
    struct View *held; /* what getSpans last read, so that a paused page can zoom into it */
    size_t held_bytes;
    bool takes_jobs;           /* its transport can wait for a reply, as jobs.h says */
    atomic_uint other_holders; /* its jobs, which may outlast its closing */
};

/* The last holder frees the client. */
void client_let_go(TimelineClient *client);

/* A method stays valid for the life of `rpc`. NULL if there is none. */
const CustomMethod *rpc_find_custom_method(TimelineRpc *rpc, const char *name);

/* A time on timeline_now's clock, as milliseconds since 1970. */
int64_t rpc_epoch_millis(uint64_t time);

/* Before a stop or an exit, this gives recordings and pages a moment to take the last events. Do
 * not call it on the thread that serves them. */
void rpc_finish(TimelineRpc *rpc);

/* Sets the last error, and returns TIMELINE_ERROR_MEMORY. */
TimelineStatus rpc_out_of_memory(void);

#endif
