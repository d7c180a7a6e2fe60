#include "runtime/service/rpc/rpc.h"

#include "runtime/platform/host.h"
#include "runtime/platform/os.h"
#include "runtime/service/rpc/held.h"
#include "runtime/service/rpc/jobs.h"
#include "runtime/service/rpc/methods.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_ENDED_BYTES = 16 << 20,
    FINISH_SECONDS = 1
};

TimelineStatus rpc_out_of_memory(void) {
    return timeline_fail(TIMELINE_ERROR_MEMORY, "the service is out of memory");
}

int64_t rpc_epoch_millis(uint64_t time) {
    int64_t age = (int64_t)(timeline_now() - time);
    return (os_wall_ns() - age) / NANOS_PER_MILLI;
}

static void on_change(TimelineObserver *observer, TimelineChange change, TimelineIsolate *isolate) {
    TimelineRpc *rpc = (TimelineRpc *)observer;
    if (change == TIMELINE_ISOLATE_ENDED) {
        ended_keep(&rpc->ended, isolate);
        recordings_stop(&rpc->recordings, timeline_isolate_id(isolate), NULL);
    }
    notifications_post(rpc, change, isolate);
}

/* A forked child must not take locks that it copied from its parent's threads. */
static bool is_usable(const TimelineRpc *rpc) {
    if (rpc && rpc->pid == os_process_id())
        return true;
    timeline_fail(TIMELINE_ERROR_ARGUMENT, "this process has no such service");
    return false;
}

TimelineRpc *timeline_rpc_create(const TimelineRpcOptions *options) {
    /* This library reads the core's traces in place, so the two must agree on their layout. */
    if (strcmp(timeline_version(), TIMELINE_VERSION) != 0) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT,
                      "the service's library is version %s, and the core's is %s", TIMELINE_VERSION,
                      timeline_version());
        return NULL;
    }
    TimelineRpcOptions given = options ? *options : (TimelineRpcOptions){0};
    TimelineRpc *rpc = calloc(1, sizeof *rpc);
    char *name = strdup(given.name ? given.name : host_program_name());
    if (!rpc || !name) {
        free(rpc);
        free(name);
        rpc_out_of_memory();
        return NULL;
    }
    rpc->pid = os_process_id();
    rpc->name = name;
    rpc->file = given.trace;
    rpc->max_held_bytes = MAX_HELD_BYTES;
    os_mutex_init(&rpc->lock);
    ended_init(&rpc->ended, given.ended_bytes ? given.ended_bytes : DEFAULT_ENDED_BYTES);
    recordings_init(&rpc->recordings);
    turns_init(&rpc->turns);
    os_condition_init(&rpc->listener_left);
    if (!rpc->file) {
        rpc->origin = timeline_now();
        rpc->observer.changed = on_change;
        timeline_observer_add(&rpc->observer);
    }
    return rpc;
}

void timeline_rpc_free(TimelineRpc *rpc) {
    if (!rpc || rpc->pid != os_process_id())
        return;
    jobs_close(rpc);
    if (!rpc->file)
        timeline_observer_remove(&rpc->observer);
    while (rpc->methods) {
        CustomMethod *method = rpc->methods;
        rpc->methods = method->next;
        free(method);
    }
    while (rpc->file_views) {
        View *view = rpc->file_views;
        rpc->file_views = view->next;
        view_close(view);
    }
    turns_destroy(&rpc->turns);
    os_condition_destroy(&rpc->listener_left);
    recordings_destroy(&rpc->recordings);
    ended_destroy(&rpc->ended);
    os_mutex_destroy(&rpc->lock);
    free(rpc->name);
    free(rpc);
}

void rpc_finish(TimelineRpc *rpc) {
    uint64_t deadline = os_monotonic_ns() + FINISH_SECONDS * UINT64_C(1000000000);
    recordings_stop(&rpc->recordings, 0, NULL);
    notifications_finish(rpc, deadline);
    recordings_await(&rpc->recordings, deadline);
}

/* ---- The VM's own methods ---- */

static const CustomMethod *find_while_locked(const TimelineRpc *rpc, const char *name) {
    const CustomMethod *method = rpc->methods;
    while (method && strcmp(method->name, name) != 0)
        method = method->next;
    return method;
}

const CustomMethod *rpc_find_custom_method(TimelineRpc *rpc, const char *name) {
    os_mutex_lock(&rpc->lock);
    const CustomMethod *method = find_while_locked(rpc, name);
    os_mutex_unlock(&rpc->lock);
    return method;
}

TimelineStatus timeline_rpc_add_method(TimelineRpc *rpc, const char *name, TimelineMethodFn method,
                                       void *context, const TimelineMethodOptions *options) {
    if (!is_usable(rpc))
        return TIMELINE_ERROR_ARGUMENT;
    if (!name || !*name || !method)
        return timeline_fail(TIMELINE_ERROR_ARGUMENT, "a method needs a name and a function");
    size_t name_size = strlen(name) + 1;
    CustomMethod *added = malloc(sizeof *added + name_size);
    if (!added)
        return rpc_out_of_memory();
    *added = (CustomMethod){NULL, method, context, options && options->for_tenants};
    memcpy(added->name, name, name_size);

    os_mutex_lock(&rpc->lock);
    bool taken = builtin_method(name) || find_while_locked(rpc, name);
    if (!taken) {
        added->next = rpc->methods;
        rpc->methods = added;
    }
    os_mutex_unlock(&rpc->lock);
    if (!taken)
        return TIMELINE_OK;
    free(added);
    return timeline_fail(TIMELINE_ERROR_ARGUMENT, "there is already a method called '%s'", name);
}

/* ---- Clients ---- */

TimelineClient *timeline_client_open(TimelineRpc *rpc, const TimelineClientOptions *options) {
    if (!is_usable(rpc))
        return NULL;
    TimelineClient *client = calloc(1, sizeof *client);
    if (!client) {
        rpc_out_of_memory();
        return NULL;
    }
    client->rpc = rpc;
    if (options)
        client->options = *options;
    os_mutex_lock(&rpc->lock);
    client->next = rpc->clients;
    rpc->clients = client;
    os_mutex_unlock(&rpc->lock);
    return client;
}

void timeline_client_close(TimelineClient *client) {
    if (!client || client->rpc->pid != os_process_id())
        return;
    TimelineRpc *rpc = client->rpc;
    os_mutex_lock(&rpc->lock);
    TimelineClient **link = &rpc->clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    os_condition_broadcast(&rpc->listener_left);
    os_mutex_unlock(&rpc->lock);
    subscriptions_destroy(client);
    client_let_go(client);
}

void client_let_go(TimelineClient *client) {
    /* It pairs with itself, so that the last holder frees after all uses. */
    if (atomic_fetch_sub(&client->other_holders, 1) != 0)
        return;
    held_release(client);
    free(client);
}
