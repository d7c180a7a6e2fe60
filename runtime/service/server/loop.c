/* The event loop. We accept sockets ourselves (see sockets.h), and keep a timer of our own, because
 * libwebsockets spins through the last millisecond of each of its timers. With no client it sleeps.
 */
#include "runtime/platform/file_system.h"
#include "runtime/service/rpc/jobs.h"
#include "runtime/service/rpc/rpc.h"
#include "runtime/service/server/connection.h"
#include "runtime/service/server/thread.h"

#include <errno.h>
#include <string.h>

enum {
    HEADER_SECONDS = 10,
    RECEIVE_BYTES = 16 << 10,
    SPARE_DESCRIPTORS = 8,
    ACCEPT_RETRY_MILLISECONDS = 100
};

static const char protocol_name[] = "timeline";

void loop_tick_within(TimelineService *service, uint64_t milliseconds) {
    uint64_t delay = milliseconds * NANOS_PER_MILLI;
    uint64_t due = timeline_now() + delay;
    if (service->timer_due != 0 && service->timer_due <= due)
        return;
    service->timer_due = due;
    pollable_timer_set(service->timer, delay);
}

static void on_tick(TimelineService *service) {
    if (!pollable_timer_has_fired(service->timer))
        return;
    service->timer_due = 0;
    if (service->listener_paused)
        lws_rx_flow_control(service->listener, 1);
    service->listener_paused = false;
    for (size_t i = 0; i < service->max_connections; i++) {
        Connection *connection = &service->connections[i];
        if (connection->wants_tick)
            lws_callback_on_writable(connection->wsi);
        connection->wants_tick = false;
    }
}

static void on_wake(TimelineService *service) {
    jobs_free_abandoned(service->rpc);
    /* Pairs with timeline_tenant_remove. */
    bool tenant_removed = atomic_exchange(&service->tenant_removed, false);
    for (size_t i = 0; i < service->max_connections; i++) {
        Connection *connection = &service->connections[i];
        if (tenant_removed && !access_still_granted(&service->access, connection->grant))
            connection_drop(connection);
        else if (connection->is_websocket || connection->head_due_since != 0)
            lws_callback_on_writable(connection->wsi);
    }
}

static void turn_away(int fd) {
    static const char response[] = "HTTP/1.1 503 Service Unavailable\r\ncontent-length: 21\r\n"
                                   "connection: close\r\n\r\ntoo many connections\n";
    /* Closing with a request unread would reset the connection, and lose the response. */
    socket_discard_input(fd);
    socket_send_once(fd, response);
    fs_close(fd);
}

static void on_knock(TimelineService *service) {
    size_t place = 0;
    while (place < service->max_connections && service->connections[place].wsi)
        place++;
    int fd = sockets_accept(&service->sockets, place, lws_get_socket_fd(service->listener));
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors: the listener stays readable, so do not spin on it. */
        service->listener_paused = true;
        lws_rx_flow_control(service->listener, 0);
        loop_tick_within(service, ACCEPT_RETRY_MILLISECONDS);
    }
    if (fd < 0)
        return;
    if (place == service->max_connections) {
        turn_away(fd);
        return;
    }
    service_silence_log(service, true);
    struct lws *wsi = lws_adopt_socket_vhost(service->vhost, fd);
    if (!wsi)
        return;
    service->connections[place] = (Connection){.service = service, .wsi = wsi};
    lws_set_opaque_user_data(wsi, &service->connections[place]);
}

/* The parser reads nothing during a response, and spins while it holds bytes that followed the
 * request. It cannot be told to forget them, so it is ended as by a timeout, which closes its
 * descriptor but does not shut the socket down. */
bool loop_take_over(Connection *connection) {
    TimelineService *service = connection->service;
    size_t place = service->max_connections + 2 + (size_t)(connection - service->connections);
    lws_sock_file_fd_type descriptor = {
        .sockfd = sockets_duplicate(&service->sockets, place, lws_get_socket_fd(connection->wsi))};
    struct lws *plain = descriptor.sockfd < 0
                            ? NULL
                            : lws_adopt_descriptor_vhost(service->vhost, LWS_ADOPT_SOCKET,
                                                         descriptor, protocol_name, NULL);
    if (!plain)
        return false;
    lws_set_opaque_user_data(connection->wsi, NULL);
    lws_set_timeout(connection->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    lws_set_opaque_user_data(plain, connection);
    lws_rx_flow_control(plain, 0);
    connection->wsi = plain;
    return true;
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t length) {
    (void)user;
    switch (reason) {
    case LWS_CALLBACK_EVENT_WAIT_CANCELLED:
        on_wake(lws_context_user(lws_get_context(wsi)));
        return VERDICT_GO_ON;
    case LWS_CALLBACK_RAW_RX_FILE: {
        TimelineService *service = lws_context_user(lws_get_context(wsi));
        (wsi == service->listener ? on_knock : on_tick)(service);
        return VERDICT_GO_ON;
    }
    case LWS_CALLBACK_WSI_DESTROY:
    case LWS_CALLBACK_CLOSED:
    case LWS_CALLBACK_CLOSED_HTTP:
    case LWS_CALLBACK_RAW_CLOSE:
        if (lws_get_opaque_user_data(wsi))
            connection_release(lws_get_opaque_user_data(wsi));
        return VERDICT_GO_ON;
    case LWS_CALLBACK_HTTP:
    case LWS_CALLBACK_RAW_WRITEABLE:
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
    case LWS_CALLBACK_RECEIVE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
        break;
    default:
        return VERDICT_GO_ON;
    }
    Connection *connection = lws_get_opaque_user_data(wsi);
    if (!connection)
        return VERDICT_CLOSE;
    switch (reason) {
    case LWS_CALLBACK_HTTP:
        return http_on_request(connection);
    case LWS_CALLBACK_RAW_WRITEABLE:
        return http_on_writable(connection);
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return websocket_on_upgrade(connection, in);
    case LWS_CALLBACK_RECEIVE:
        return websocket_on_receive(connection, in, length);
    default:
        return websocket_on_writable(connection);
    }
}

/* It closes the descriptor on failure. */
static struct lws *watch_descriptor(TimelineService *service, int fd) {
    lws_sock_file_fd_type descriptor = {.filefd = fd};
    return fd < 0 ? NULL
                  : lws_adopt_descriptor_vhost(service->vhost, LWS_ADOPT_RAW_FILE_DESC, descriptor,
                                               protocol_name, NULL);
}

TimelineStatus loop_open(TimelineService *service, int listener) {
    static const struct lws_protocols protocols[] = {{.name = protocol_name,
                                                      .callback = on_event,
                                                      .rx_buffer_size = RECEIVE_BYTES,
                                                      .tx_packet_size = 2 * SEND_BYTES},
                                                     {0}};
    unsigned descriptors = (unsigned)service->max_connections + SPARE_DESCRIPTORS;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
        .http_proxy_address = "", /* or it would read the environment */
        .uid = -1,
        .gid = -1,
        .user = service,
        .fd_limit_per_thread = 3 * descriptors, /* those that are closing still count */
        .max_http_header_data = HEADER_BYTES,
        .max_http_header_pool2 = descriptors,
        .timeout_secs_ah_idle = HEADER_SECONDS,
    };
    service->context = lws_create_context(&info);
    service->vhost = service->context ? lws_create_vhost(service->context, &info) : NULL;
    if (service->vhost) {
        service->listener = watch_descriptor(service, listener);
        service->timer = pollable_timer_open();
        if (watch_descriptor(service, service->timer) && service->listener)
            return TIMELINE_OK;
    } else {
        fs_close(listener);
    }
    return timeline_fail(TIMELINE_ERROR_IO, "cannot start the server: %s", strerror(errno));
}

bool loop_turn(TimelineService *service) {
    lws_service(service->context, 0);
    bool has_client = false;
    for (size_t i = 0; i < service->max_connections; i++) {
        Connection *connection = &service->connections[i];
        has_client |= connection->wsi != NULL;
        if (connection->client && !connection->is_websocket && http_client_has_left(connection))
            connection_drop(connection);
    }
    return has_client;
}
