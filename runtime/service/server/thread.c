#include "runtime/service/server/thread.h"

#include "runtime/platform/os.h"
#include "runtime/platform/sync.h"
#include "runtime/service/server/connection.h"

#include <stdio.h>

/* ---- What libwebsockets changes in the whole process ---- */

/* Under the process lock. */
static size_t silent_services;
static int hosts_log_level;

static int log_level(void) {
    int level = 0;
    for (int bit = 0; bit < LLL_COUNT; bit++)
        level |= lwsl_visible(1 << bit) ? 1 << bit : 0;
    return level;
}

/* The host may have set another level meanwhile. */
static void restore_log_level(void) {
    if (log_level() == 0)
        lws_set_log_level(hosts_log_level, NULL);
}

static void restore_log_level_in_child(void) {
    if (silent_services != 0)
        restore_log_level();
    silent_services = 0;
}

static void restore_log_level_on_fork(void) {
    fork_add_handlers(NULL, NULL, restore_log_level_in_child);
}

void service_silence_log(TimelineService *service, bool silent) {
    static Once once = ONCE_INIT;
    if (service->silences_log == silent)
        return;
    service->silences_log = silent;
    once_run(&once, restore_log_level_on_fork);
    process_lock();
    if (silent && silent_services++ == 0) {
        hosts_log_level = log_level();
        lws_set_log_level(0, NULL);
    } else if (!silent && --silent_services == 0) {
        restore_log_level();
    }
    process_unlock();
}

typedef struct NewLoop {
    TimelineService *service;
    int listener;
} NewLoop;

/* libwebsockets sets SIGPIPE to be ignored here, though it sends with MSG_NOSIGNAL. */
static TimelineStatus open_new_loop(void *context) {
    const NewLoop *loop = context;
    return loop_open(loop->service, loop->listener);
}

/* ---- Waking ---- */

/* The host's threads cannot reach the descriptor that wakes the loop, so a relay does it for them.
 * The two exchanges pair, and so show the loop what a caller has changed. */
void service_wake(void *service) {
    TimelineService *self = service;
    if (!atomic_exchange(&self->is_woken, true))
        os_semaphore_post(&self->wakes);
}

static void relay_wakes(void *service) {
    TimelineService *self = service;
    for (bool last = false; !last;) {
        os_semaphore_wait(&self->wakes);
        atomic_exchange(&self->is_woken, false);
        last = atomic_load(&self->stopping); /* pairs with service_thread_stop */
        lws_cancel_service(self->context);
    }
}

/* ---- The thread ---- */

/* It lives on the starter's stack, until `done` is posted. */
typedef struct Opening {
    TimelineService *service;
    const char *address;
    uint16_t port;
    TimelineStatus status;
    char error[512];
    OsSemaphore done;
} Opening;

static TimelineStatus service_listen(TimelineService *service, const char *address, uint16_t port) {
    Listening listening;
    TimelineStatus status =
        sockets_listen(&service->sockets, service->max_connections + 1, address, port, &listening,
                       service->origin, sizeof service->origin);
    if (status != TIMELINE_OK)
        return status;
    service->access.loopback_only = listening.on_loopback;
    service->port = listening.port;
    service_write_uri(service->uri, service, &service->access.token);
    status = sockets_keep_sigpipe(open_new_loop, &(NewLoop){service, listening.fd});
    if (status == TIMELINE_OK && service->shows_process)
        sockets_open_beacon(&service->sockets, service->uri);
    return status;
}

/* Returns the relay, or NULL on failure. */
static TimelineThread_ *service_open(Opening *opening) {
    TimelineService *service = opening->service;
    service_silence_log(service, true);
    opening->status = service_listen(service, opening->address, opening->port);
    TimelineThreadPlan_ plan = {.run = relay_wakes, .context = service};
    TimelineThread_ *relay = opening->status == TIMELINE_OK ? timeline_thread_start_(&plan) : NULL;
    if (opening->status == TIMELINE_OK && !relay)
        opening->status = TIMELINE_ERROR_MEMORY;
    (void)snprintf(opening->error, sizeof opening->error, "%s", timeline_last_error());
    service_silence_log(service, false);
    os_semaphore_post(&opening->done);
    return relay;
}

static void service_run(void *opening) {
    TimelineService *service = ((Opening *)opening)->service;
    TimelineThread_ *relay = service_open(opening);
    while (relay && !atomic_load(&service->stopping)) /* pairs with service_thread_stop */
        service_silence_log(service, loop_turn(service));
    sockets_close_beacon(&service->sockets); /* before another program can get the port */
    if (relay)
        timeline_thread_join_(relay);
    service_silence_log(service, true);
    for (size_t i = 0; i < service->max_connections; i++)
        connection_release(&service->connections[i]);
    if (service->context)
        lws_context_destroy(service->context);
    service_silence_log(service, false);
}

TimelineStatus service_thread_start(TimelineService *service, const char *address, uint16_t port) {
    Opening opening = {.service = service, .address = address, .port = port};
    os_semaphore_init(&opening.done);
    os_semaphore_init(&service->wakes);
    int cancel = os_defer_cancel();
    service->thread = timeline_thread_start_(
        &(TimelineThreadPlan_){.run = service_run, .context = &opening, .owns_descriptors = true});
    if (service->thread)
        os_semaphore_wait(&opening.done);
    os_restore_cancel(cancel);
    if (!service->thread)
        return TIMELINE_ERROR_MEMORY;
    if (opening.status == TIMELINE_OK)
        return TIMELINE_OK;
    timeline_thread_join_(service->thread);
    service->thread = NULL;
    return timeline_fail(opening.status, "%s", opening.error);
}

void service_thread_stop(TimelineService *service) {
    atomic_store(&service->stopping, true); /* read by service_run and relay_wakes */
    os_semaphore_post(&service->wakes);
    timeline_thread_join_(service->thread);
}
