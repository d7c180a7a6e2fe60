#include "tools/timeline/agent/server.h"

#include "runtime/formats/prometheus/exposition.h"
#include "runtime/platform/sockets.h"
#include "runtime/service/server/access.h"
#include "tools/timeline/tool.h"

#include <libwebsockets.h>
#include <signal.h>
#include <stdlib.h>

enum {
    PIECE_BYTES = 64 << 10,
    MOST_RESPONSES = 16, /* each holds a copy of the page */
    MOST_DESCRIPTORS = 256,
    RESPONSE_SECONDS = 30,
    LISTENER_PLACE = 0,
    CLIENT_PLACE = 1
};

typedef struct AgentServer {
    const AgentServerPlan *plan;
    struct lws_context *context;
    struct lws_vhost *vhost;
    lws_sorted_usec_list_t timer;
    Sockets sockets;
    Listening listening;
    struct lws *listener;
    size_t responses;
} AgentServer;

typedef struct Response {
    char *text;
    size_t length, sent;
} Response;

static const char protocol[] = "http";
static volatile sig_atomic_t is_stopping;

static void on_stop_signal(int signal) {
    (void)signal;
    is_stopping = true;
}

/* Callbacks return this to close their connection. */
static int refuse(struct lws *client, unsigned status, const char *reason) {
    (void)lws_return_http_status(client, status, reason);
    return -1;
}

/* On loopback, another name may be a web page's, which its owner has pointed here. */
static bool host_is_allowed(const AgentServer *server, struct lws *client) {
    char host[256];
    return !server->listening.on_loopback ||
           (lws_hdr_copy(client, host, sizeof host, WSI_TOKEN_HOST) >= 0 &&
            access_check_host(&(const Access){.loopback_only = true}, host));
}

static int begin_response(AgentServer *server, struct lws *client, Response *response,
                          const char *path) {
    if (!host_is_allowed(server, client))
        return refuse(client, HTTP_STATUS_FORBIDDEN, "ask for localhost or a loopback address");
    if (lws_hdr_total_length(client, WSI_TOKEN_GET_URI) == 0)
        return refuse(client, HTTP_STATUS_METHOD_NOT_ALLOWED, "only GET is served");
    if (strcmp(path, "/metrics") != 0)
        return refuse(client, HTTP_STATUS_NOT_FOUND, "the metrics are at /metrics");
    if (server->responses == MOST_RESPONSES)
        return refuse(client, HTTP_STATUS_SERVICE_UNAVAILABLE, "too many scrapes are under way");
    FILE *to = open_memstream(&response->text, &response->length);
    need(to != NULL);
    server->plan->print_metrics(server->plan->agent, to);
    need(fclose(to) == 0);
    server->responses++;

    unsigned char head[LWS_PRE + 512], *start = head + LWS_PRE, *at = start;
    if (lws_add_http_common_headers(client, HTTP_STATUS_OK, EXPOSITION_MEDIA_TYPE, response->length,
                                    &at, head + sizeof head) != 0 ||
        lws_finalize_write_http_header(client, start, &at, head + sizeof head) != 0)
        return -1;
    lws_set_timeout(client, PENDING_TIMEOUT_HTTP_CONTENT, RESPONSE_SECONDS);
    lws_callback_on_writable(client);
    return 0;
}

static void end_response(AgentServer *server, Response *response) {
    if (!response || !response->text)
        return;
    free(response->text);
    *response = (Response){0};
    server->responses--;
}

static int send_piece(AgentServer *server, struct lws *client, Response *response) {
    static unsigned char piece[LWS_PRE + PIECE_BYTES];
    size_t length = LESSER(response->length - response->sent, PIECE_BYTES);
    memcpy(piece + LWS_PRE, response->text + response->sent, length);
    response->sent += length;
    bool is_last = response->sent == response->length;
    if (lws_write(client, piece + LWS_PRE, length,
                  is_last ? LWS_WRITE_HTTP_FINAL : LWS_WRITE_HTTP) < 0)
        return -1;
    if (!is_last) {
        lws_callback_on_writable(client);
        return 0;
    }
    end_response(server, response);
    return lws_http_transaction_completed(client) != 0 ? -1 : 0;
}

static void accept_client(AgentServer *server) {
    int fd = sockets_accept(&server->sockets, CLIENT_PLACE, server->listening.fd);
    if (fd >= 0)
        (void)lws_adopt_socket_vhost(server->vhost, fd);
    else /* With no descriptor to be had, the listener would stay ready and the loop would spin. */
        lws_rx_flow_control(server->listener, 0);
}

static int on_event(struct lws *client, enum lws_callback_reasons reason, void *user, void *in,
                    size_t length) {
    AgentServer *server = client ? lws_context_user(lws_get_context(client)) : NULL;
    Response *response = user;
    if (!server)
        return 0;
    switch (reason) {
    case LWS_CALLBACK_RAW_RX_FILE:
        accept_client(server);
        return 0;
    case LWS_CALLBACK_HTTP:
        return begin_response(server, client, response, in);
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return response && response->text ? send_piece(server, client, response) : 0;
    case LWS_CALLBACK_HTTP_DROP_PROTOCOL:
    case LWS_CALLBACK_CLOSED_HTTP:
        end_response(server, response);
        return 0;
    case LWS_CALLBACK_FILTER_PROTOCOL_CONNECTION: /* a WebSocket */
        return -1;
    default:
        return lws_callback_http_dummy(client, reason, user, in, length);
    }
}

static void on_timer(lws_sorted_usec_list_t *timer) {
    AgentServer *server = lws_container_of(timer, AgentServer, timer);
    server->plan->each_second(server->plan->agent);
    lws_rx_flow_control(server->listener, 1);
    lws_sul_schedule(server->context, 0, timer, on_timer, LWS_US_PER_SEC);
}

/* From here on, libwebsockets has SIGPIPE ignored. */
static bool open_loop(AgentServer *server) {
    static const struct lws_protocols protocols[] = {{.name = protocol,
                                                      .callback = on_event,
                                                      .per_session_data_size = sizeof(Response),
                                                      .tx_packet_size = PIECE_BYTES},
                                                     {0}};
    struct lws_context_creation_info info = {.port = CONTEXT_PORT_NO_LISTEN_SERVER,
                                             .protocols = protocols,
                                             .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                                             .http_proxy_address = "",
                                             .fd_limit_per_thread = MOST_DESCRIPTORS,
                                             .uid = -1,
                                             .gid = -1,
                                             .user = server};
    lws_set_log_level(0, NULL);
    server->context = lws_create_context(&info);
    server->vhost = server->context ? lws_create_vhost(server->context, &info) : NULL;
    if (server->vhost)
        server->listener = lws_adopt_descriptor_vhost(
            server->vhost, LWS_ADOPT_RAW_FILE_DESC,
            (lws_sock_file_fd_type){.filefd = server->listening.fd}, protocol, NULL);
    return server->listener != NULL;
}

static ExitStatus listen_and_serve(AgentServer *server) {
    char origin[ORIGIN_ROOM];
    if (sockets_listen(&server->sockets, LISTENER_PLACE, server->plan->address, server->plan->port,
                       &server->listening, origin, sizeof origin) != TIMELINE_OK)
        return fail_with_last_error();
    if (!open_loop(server))
        return fail("cannot start the server");
    struct sigaction stop = {.sa_handler = on_stop_signal};
    (void)sigaction(SIGINT, &stop, NULL);
    (void)sigaction(SIGTERM, &stop, NULL);
    on_timer(&server->timer);
    printf("%s/metrics\n", origin);
    (void)fflush(stdout);
    while (!is_stopping)
        lws_service(server->context, 0);
    lws_sul_cancel(&server->timer);
    return EXIT_OK;
}

ExitStatus agent_serve(const AgentServerPlan *plan) {
    AgentServer server = {.plan = plan};
    need(sockets_open(&server.sockets, CLIENT_PLACE + 1));
    ExitStatus status = listen_and_serve(&server);
    if (server.context)
        lws_context_destroy(server.context);
    sockets_close(&server.sockets);
    return status;
}
