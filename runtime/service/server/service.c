/* Starting and stopping, as a good guest. */
#include "runtime/service/server/service.h"

#include "runtime/platform/os.h"
#include "runtime/platform/sync.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/server/connection.h"
#include "runtime/service/server/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_CONNECTIONS = 128,
    MAX_CONNECTIONS = 4096
};

/* ---- Lifetime ---- */

void service_write_uri(char uri[URI_ROOM], const TimelineService *service, const Token *token) {
    (void)snprintf(uri, URI_ROOM, "%s/%s/", service->origin, token->text);
}

static TimelineStatus set_up(TimelineService *service, const TimelineServiceOptions *options) {
    size_t most = options->max_connections ? options->max_connections : DEFAULT_CONNECTIONS;
    if (most > MAX_CONNECTIONS)
        return timeline_fail(TIMELINE_ERROR_LIMIT, "a service takes at most %d connections",
                             MAX_CONNECTIONS);
    TimelineStatus status = token_make(&service->access.token, options->token);
    if (status != TIMELINE_OK)
        return status;
    service->max_connections = most;
    service->connections = calloc(most, sizeof *service->connections);
    service->rpc = timeline_rpc_create(&options->rpc);
    if (!service->connections || !service->rpc || !sockets_open(&service->sockets, 2 * most + 3))
        return rpc_out_of_memory();

    service->shows_process = !options->rpc.trace;
    return service_thread_start(service, options->address ? options->address : "127.0.0.1",
                                options->port);
}

TimelineService *timeline_service_start(const TimelineServiceOptions *options) {
    TimelineService *service = calloc(1, sizeof *service);
    if (!service) {
        rpc_out_of_memory();
        return NULL;
    }
    service->pid = os_process_id();
    os_mutex_init(&service->access.lock);
    if (set_up(service, options ? options : &(TimelineServiceOptions){0}) == TIMELINE_OK)
        return service;
    timeline_service_stop(service);
    return NULL;
}

static bool is_ours(const TimelineService *service) {
    return service && service->pid == os_process_id();
}

/* Acquire and release, each way: whoever finds a service here finds it fully started. */
static _Atomic(TimelineService *) shared_service;

void timeline_service_stop(TimelineService *service) {
    if (!is_ours(service))
        return;
    TimelineService *expected = service;
    if (atomic_compare_exchange_strong(&shared_service, &expected, NULL))
        timeline_forget_service_();
    if (service->thread) {
        rpc_finish(service->rpc);
        service_thread_stop(service);
    }
    sockets_close(&service->sockets);
    timeline_rpc_free(service->rpc);
    while (service->access.tenants) {
        TimelineTenant *tenant = service->access.tenants;
        service->access.tenants = tenant->next;
        free(tenant);
    }
    os_mutex_destroy(&service->access.lock);
    free(service->connections);
    free(service);
}

const char *timeline_service_uri(const TimelineService *service) {
    return service ? service->uri : "";
}

TimelineRpc *timeline_service_rpc(TimelineService *service) {
    return service ? service->rpc : NULL;
}

/* ---- The process's shared service ---- */

TimelineService *timeline_service_shared(void) {
    TimelineService *service = atomic_load(&shared_service);
    return is_ours(service) ? service : NULL;
}

/* Whoever is recording or watching a program that exits gets its last events. */
static void finish_at_exit(void) {
    TimelineService *service = timeline_service_shared();
    if (service)
        rpc_finish(service->rpc);
}

static void watch_exit(void) {
    (void)atexit(finish_at_exit);
}

/* Every process that the program starts inherits the variable, and only one can have the port. */
static bool port_is_from_environment(uint16_t port) {
    const char *text = os_trusted_variable("TIMELINE_SERVICE");
    return text && strtoul(text, NULL, 10) == port;
}

/* A forked child keeps its parent's token, and its port if that is free. So the URI that a daemon's
 * parent has printed stays good. */
static TimelineService *start_shared(uint16_t port, const TimelineService *parents) {
    TimelineServiceOptions options = {.port = parents && port == 0 ? parents->port : port,
                                      .token = parents ? parents->access.token.text : NULL};
    TimelineService *service = timeline_service_start(&options);
    if (service || options.port == 0 || !(parents || port_is_from_environment(port)))
        return service;
    options.port = 0;
    return timeline_service_start(&options);
}

TimelineStatus timeline_service_serve(uint16_t port) {
    static Once once = ONCE_INIT;
    TimelineService *before = atomic_load(&shared_service);
    if (is_ours(before))
        return TIMELINE_OK;
    TimelineService *service = start_shared(port, before);
    if (!service)
        return TIMELINE_ERROR_IO;
    if (!atomic_compare_exchange_strong(&shared_service, &before, service)) {
        timeline_service_stop(service);
        return TIMELINE_OK;
    }
    once_run(&once, watch_exit);
    if (!before)
        timeline_trust_stderr_();
    timeline_print_line_("The timeline service is listening on %s", service->uri);
    return TIMELINE_OK;
}

/* ---- Tenants ---- */

TimelineTenant *timeline_tenant_add(TimelineService *service, const TimelineIsolate *isolate) {
    if (!is_ours(service) || !isolate || isolate == TIMELINE_ALL_ISOLATES) {
        timeline_fail(TIMELINE_ERROR_ARGUMENT,
                      "a tenant needs this process's service, and one isolate");
        return NULL;
    }
    TimelineTenant *tenant = calloc(1, sizeof *tenant);
    if ((tenant ? token_make(&tenant->token, NULL) : rpc_out_of_memory()) != TIMELINE_OK ||
        !tenant) {
        free(tenant);
        return NULL;
    }
    tenant->service = service;
    tenant->grant.isolate = timeline_isolate_id(isolate);
    service_write_uri(tenant->uri, service, &tenant->token);
    access_add_tenant(&service->access, tenant);
    return tenant;
}

const char *timeline_tenant_uri(const TimelineTenant *tenant) {
    return tenant ? tenant->uri : "";
}

void timeline_tenant_remove(TimelineTenant *tenant) {
    if (!tenant || !is_ours(tenant->service))
        return;
    TimelineService *service = tenant->service;
    access_remove_tenant(&service->access, tenant);
    free(tenant);
    atomic_store(&service->tenant_removed, true); /* read in loop.c's on_wake */
    service_wake(service);
}
