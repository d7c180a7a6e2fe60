#include "tools/timeline/remote/http.h"

#include "tools/timeline/remote/target.h"
#include "tools/timeline/tool.h"

#include <ctype.h>
#include <signal.h>

enum {
    READ_BYTES = 256 << 10,
    REQUEST_BYTES = 16 << 10,
    MAX_DESCRIPTORS = 16
};

static void end_fetch(Fetch *fetch) {
    if (fetch->wsi)
        lws_set_opaque_user_data(fetch->wsi, NULL);
    if (fetch->text_stream)
        need(fclose(fetch->text_stream) == 0);
    fetch->text_stream = NULL;
    fetch->wsi = NULL;
    fetch->done = true;
}

static void expect_more(const Fetch *fetch) {
    if (fetch->may_be_silent)
        lws_set_timeout(fetch->wsi, NO_PENDING_TIMEOUT, 0);
    else
        lws_set_timeout(fetch->wsi, PENDING_TIMEOUT_HTTP_CONTENT, SILENCE_SECONDS);
}

static int read_some(struct lws *wsi, Fetch *fetch) {
    static char buffer[LWS_PRE + READ_BYTES];
    char *start = buffer + LWS_PRE;
    int length = READ_BYTES;
    if (fetch->is_file)
        lws_http_headers_detach(wsi); /* or it is closed after six minutes */
    /* It reports a connection that broke as completed too, and then fails. */
    if (lws_http_client_read(wsi, &start, &length) < 0) {
        fetch->whole = false;
        return -1;
    }
    if (!fetch->whole) {
        expect_more(fetch);
        return 0;
    }
    end_fetch(fetch);
    return -1;
}

static int take_body(Fetch *fetch, const char *bytes, size_t length) {
    fetch->received += length;
    if (fetch->is_file)
        fetch->refused_by_us = !fetch->take_file(fetch, bytes, length);
    else
        need(write_to_file(bytes, length, fetch->text_stream));
    return fetch->refused_by_us ? -1 : 0;
}

static int on_client_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                           size_t length) {
    Fetch *fetch = wsi && user ? lws_get_opaque_user_data(wsi) : NULL;
    if (!fetch)
        return 0;
    switch (reason) {
    case LWS_CALLBACK_ESTABLISHED_CLIENT_HTTP:
        fetch->status = lws_http_client_http_response(wsi);
        fetch->is_file =
            fetch->take_file && lws_hdr_total_length(wsi, WSI_TOKEN_HTTP_CONTENT_DISPOSITION) > 0;
        if (fetch->status != HTTP_STATUS_OK)
            return -1;
        expect_more(fetch);
        return 0;
    case LWS_CALLBACK_RECEIVE_CLIENT_HTTP:
        return read_some(wsi, fetch);
    case LWS_CALLBACK_RECEIVE_CLIENT_HTTP_READ:
        return take_body(fetch, in, length);
    case LWS_CALLBACK_COMPLETED_CLIENT_HTTP:
        fetch->whole = true;
        return 0;
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
    case LWS_CALLBACK_CLOSED_CLIENT_HTTP:
    case LWS_CALLBACK_WSI_DESTROY:
        end_fetch(fetch);
        server_interrupt(user); /* a timeout is dealt with just before a wait, which would go on */
        return 0;
    default:
        return 0;
    }
}

static bool parse_uri(Server *server, const char *uri) {
    const char *scheme = NULL;
    const char *path = NULL;
    if ((size_t)snprintf(server->pieces, URI_LIMIT, "%s", uri) >= URI_LIMIT ||
        lws_parse_uri(server->pieces, &scheme, &server->host, &server->port, &path) != 0 ||
        (strcmp(scheme, "http") != 0 && strcmp(scheme, "ws") != 0) ||
        !(isalnum((unsigned char)*server->host) || *server->host == ':') || server->port <= 0 ||
        server->port > UINT16_MAX)
        return false;
    for (const char *at = uri; *at; at++) {
        if (!isgraph((unsigned char)*at))
            return false;
    }
    bool is_v6 = strchr(server->host, ':') != NULL;
    (void)snprintf(server->authority, sizeof server->authority, is_v6 ? "[%s]:%d" : "%s:%d",
                   server->host, server->port);
    /* The address of its WebSocket, or one that lost its last slash, names the same service. */
    size_t length = strcspn(path, "?#");
    if (length >= 2 && memcmp(path + length - 2, "ws", 2) == 0 &&
        (length == 2 || path[length - 3] == '/'))
        length -= 2;
    while (length != 0 && path[length - 1] == '/')
        length--;
    (void)snprintf(server->path, sizeof server->path, "/%.*s%s", (int)length, path,
                   length ? "/" : "");
    return true;
}

bool server_open(Server *server, const char *uri, unsigned patience_seconds) {
    static const struct lws_protocols protocols[] = {{.name = "http", .callback = on_client_event},
                                                     {0}};
    *server = (Server){0};
    if (!parse_uri(server, uri_reveal(uri))) {
        fail("\"%s\" is not a service URI or a PID; a URI looks like http://127.0.0.1:PORT/TOKEN/",
             uri);
        return false;
    }
    lws_set_log_level(0, NULL);
    server->context = lws_create_context(&(struct lws_context_creation_info){
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .http_proxy_address = "", /* the token must not go to $http_proxy */
        .uid = -1,
        .gid = -1,
        .timeout_secs = patience_seconds,
        .fd_limit_per_thread = MAX_DESCRIPTORS,
        .max_http_header_data = REQUEST_BYTES,
        .pt_serv_buf_size = READ_BYTES,
    });
    (void)signal(SIGPIPE, SIG_DFL); /* it has just been set to be ignored */
    if (!server->context)
        fail("cannot start an HTTP client");
    return server->context != NULL;
}

void server_close(Server *server) {
    if (server->context)
        lws_context_destroy(server->context);
}

void server_wait(Server *server) {
    lws_service(server->context, 0);
}

void server_interrupt(Server *server) {
    lws_cancel_service(server->context);
}

static char *make_target(const Server *server, const char *method, const char *const *params) {
    char *target = NULL;
    size_t length = 0;
    FILE *to = open_memstream(&target, &length);
    need(to != NULL);
    print_to(to, "%s%s", server->path, method);
    for (char separator = '?'; params && params[0]; params += 2) {
        if (!params[1])
            continue;
        print_to(to, "%c%s=", separator, params[0]);
        for (const unsigned char *at = (const unsigned char *)params[1]; *at; at++)
            print_to(to, isalnum(*at) ? "%c" : "%%%02X", *at);
        separator = '&';
    }
    need(fclose(to) == 0);
    return target;
}

void fetch_start(Server *server, Fetch *fetch, const char *method, const char *const *params) {
    char *target = make_target(server, method, params);
    fetch->text_stream = open_memstream(&fetch->text, &fetch->text_length);
    need(fetch->text_stream != NULL);
    struct lws_client_connect_info info = {
        .context = server->context,
        .address = server->host,
        .port = server->port,
        .ssl_connection = LCCSCF_HTTP_NO_FOLLOW_REDIRECT,
        .path = target,
        .host = server->authority,
        .method = "GET",
        .protocol = "http",
        .userdata = server,
        .opaque_user_data = fetch,
        .pwsi = &fetch->wsi,
    };
    if (!lws_client_connect_via_info(&info)) {
        fetch->wsi = NULL;
        end_fetch(fetch);
    }
    free(target);
}

void fetch_finish(Server *server, Fetch *fetch) {
    while (!fetch->done)
        server_wait(server);
}

void fetch_abandon(Fetch *fetch) {
    if (fetch->wsi)
        lws_set_timeout(fetch->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    end_fetch(fetch);
}
