/* Starting and stopping, as a good guest. */
#include "runtime/service/server/service.h"

#include "runtime/service/rpc/rpc.h"
#include "runtime/service/server/connection.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_CONNECTIONS = 128,
    MAX_CONNECTIONS = 4096
};

/* ---- What libwebsockets changes in the whole process ---- */

/* Under the process lock. It has one log level, which is 0 while any service exists. */
static size_t service_count;
static int hosts_log_level;

static void silence_library(void) {
    process_lock();
    if (service_count++ == 0) {
        hosts_log_level = 0;
        for (int bit = 0; bit < LLL_COUNT; bit++)
            hosts_log_level |= lwsl_visible(1 << bit) ? 1 << bit : 0;
        lws_set_log_level(0, NULL);
    }
    process_unlock();
}

static void let_library_speak(void) {
    process_lock();
    if (--service_count == 0)
        lws_set_log_level(hosts_log_level, NULL);
    process_unlock();
}

/* It sets SIGPIPE to be ignored, though it sends with MSG_NOSIGNAL. */
static TimelineStatus open_loop_keeping_sigpipe(TimelineService *service, int listener) {
    struct sigaction hosts;
    process_lock();
    (void)sigaction(SIGPIPE, NULL, &hosts);
    TimelineStatus status = loop_open(service, listener);
    (void)sigaction(SIGPIPE, &hosts, NULL);
    process_unlock();
    return status;
}

/* ---- Lifetime ---- */

/* With every signal blocked, so that the host's handlers never run on it. */
static TimelineStatus start_thread(TimelineService *service) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&service->thread, NULL, loop_run, service);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0)
        return timeline_fail(TIMELINE_ERROR_MEMORY, "cannot start the service's thread: %s",
                             strerror(error));
    service->thread_started = true;
    return TIMELINE_OK;
}

static void write_uri(char uri[URI_ROOM], const TimelineService *service, const Token *token) {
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
    if (!service->connections || !service->rpc || !sockets_open(&service->sockets, 2 * most + 2))
        return rpc_out_of_memory();

    Listening listening;
    status = sockets_listen(&service->sockets, most + 1,
                            options->address ? options->address : "127.0.0.1", options->port,
                            &listening, service->origin, sizeof service->origin);
    if (status != TIMELINE_OK)
        return status;
    service->access.loopback_only = listening.on_loopback;
    write_uri(service->uri, service, &service->access.token);
    status = open_loop_keeping_sigpipe(service, listening.fd);
    return status == TIMELINE_OK ? start_thread(service) : status;
}

TimelineService *timeline_service_start(const TimelineServiceOptions *options) {
    TimelineService *service = calloc(1, sizeof *service);
    if (!service) {
        rpc_out_of_memory();
        return NULL;
    }
    service->pid = getpid();
    pthread_mutex_init(&service->access.lock, NULL);
    silence_library();
    if (set_up(service, options ? options : &(TimelineServiceOptions){0}) == TIMELINE_OK)
        return service;
    timeline_service_stop(service);
    return NULL;
}

static bool is_ours(const TimelineService *service) {
    return service && service->pid == getpid();
}

/* Acquire and release, each way: whoever finds a service here finds it fully started. */
static _Atomic(TimelineService *) shared_service;

void timeline_service_stop(TimelineService *service) {
    if (!is_ours(service))
        return;
    TimelineService *expected = service;
    atomic_compare_exchange_strong(&shared_service, &expected, NULL);
    if (service->thread_started) {
        recordings_finish(&service->rpc->recordings);
        atomic_store(&service->stopping, true); /* read by loop_run */
        loop_wake(service);
        pthread_join(service->thread, NULL);
    }
    /* Clients go first: until they do, another thread's change may wake the context. */
    for (size_t i = 0; service->connections && i < service->max_connections; i++)
        connection_release(&service->connections[i]);
    if (service->context)
        lws_context_destroy(service->context);
    let_library_speak();
    sockets_close(&service->sockets);
    timeline_rpc_free(service->rpc);
    while (service->access.tenants) {
        TimelineTenant *tenant = service->access.tenants;
        service->access.tenants = tenant->next;
        free(tenant);
    }
    pthread_mutex_destroy(&service->access.lock);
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

/* Whoever is recording a program that exits gets its last events, and a whole file. */
static void finish_recordings_at_exit(void) {
    TimelineService *service = timeline_service_shared();
    if (service)
        recordings_finish(&service->rpc->recordings);
}

static void watch_exit(void) {
    (void)atexit(finish_recordings_at_exit);
}

TimelineStatus timeline_service_serve(uint16_t port) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TimelineService *before = atomic_load(&shared_service);
    if (is_ours(before))
        return TIMELINE_OK;
    TimelineService *service = timeline_service_start(&(TimelineServiceOptions){.port = port});
    if (!service)
        return TIMELINE_ERROR_IO;
    if (!atomic_compare_exchange_strong(&shared_service, &before, service)) {
        timeline_service_stop(service);
        return TIMELINE_OK;
    }
    pthread_once(&once, watch_exit);
    (void)fprintf(stderr, "The timeline service is listening on %s\n", service->uri);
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
    write_uri(tenant->uri, service, &tenant->token);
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
    loop_wake(service);
}
