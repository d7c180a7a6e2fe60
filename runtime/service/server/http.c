/* HTTP: the page's files, and methods called by GET. A connection carries one exchange. */
#include "runtime/service/rpc/jobs.h"
#include "runtime/service/server/connection.h"
#include "runtime/service/server/page_files.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_QUERY_PARAMS = 32,
    LINGER_SECONDS = 5,
    JOB_TICK_MILLISECONDS = 250,
    HALF_CLOSED_NANOS = 1000000000 /* how long a job goes on for a client that may have left */
};

/* HTTP/1.0, which proxies often speak, has no chunks: a response ends with its connection. */
static bool knows_chunks(const Connection *connection) {
    char version[sizeof "HTTP/1.0"] = "";
    (void)lws_hdr_copy(connection->wsi, version, sizeof version, WSI_TOKEN_HTTP);
    return strcmp(version, "HTTP/1.0") != 0;
}

static Verdict send_head(Connection *connection, const char *type, const char *file_name) {
    char *head = (char *)connection->service->send_buffer + LWS_PRE;
    int length = snprintf(
        head, SEND_BYTES,
        "HTTP/1.1 200 OK\r\ncontent-type: %s\r\n%s%s%s"
        "%sconnection: close\r\ncache-control: no-store\r\n"
        "access-control-allow-origin: *\r\nx-content-type-options: nosniff\r\n"
        "referrer-policy: no-referrer\r\n"
        "content-security-policy: default-src 'none'; script-src 'self'; style-src 'self'; "
        "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\r\n",
        type, file_name ? "content-disposition: attachment; filename=" : "",
        file_name ? file_name : "", file_name ? "\r\n" : "",
        connection->is_chunked ? "transfer-encoding: chunked\r\n" : "");
    return connection_send(connection, (unsigned char *)head, (size_t)length, LWS_WRITE_RAW);
}

static Verdict send_head_of_reply(Connection *connection) {
    if (!reply_is_ready(connection->reply)) {
        connection_wait_for_tick(connection, JOB_TICK_MILLISECONDS);
        return VERDICT_GO_ON;
    }
    connection->head_due_since = 0;
    return send_head(connection, timeline_reply_media_type(connection->reply),
                     timeline_reply_file_name(connection->reply));
}

/* With no file, the response is the connection's reply. */
static Verdict begin_response(Connection *connection, const PageFile *file) {
    connection->is_chunked = knows_chunks(connection);
    if (!loop_take_over(connection))
        return connection_refuse(connection, "503 Service Unavailable", "too many open files");
    connection->head_due_since = file ? 0 : timeline_now();
    /* A verdict here would be the parser's, which no longer has the connection. */
    if ((file ? send_head(connection, file->type, NULL) : send_head_of_reply(connection)) ==
        VERDICT_CLOSE)
        connection_drop(connection);
    return VERDICT_GO_ON;
}

static Verdict send_page_file(Connection *connection, const PageFile *file) {
    connection_begin_message(connection, NULL);
    connection->unsent = file->start;
    connection->unsent_length = (size_t)(file->end - file->start);
    connection->has_last_piece = true;
    return begin_response(connection, file);
}

static Verdict call_method(Connection *connection, const char *method) {
    char query[HEADER_BYTES];
    const char *params[MAX_QUERY_PARAMS];
    size_t count = 0;
    for (size_t used = 0;; count++) {
        int length =
            lws_hdr_copy_fragment(connection->wsi, query + used, (int)(sizeof query - used),
                                  WSI_TOKEN_HTTP_URI_ARGS, (int)count);
        if (length < 0)
            break;
        if (count == MAX_QUERY_PARAMS)
            return connection_refuse(connection, "400 Bad Request", "too many parameters");
        params[count] = query + used;
        used += (size_t)length + 1;
    }
    TimelineReply *reply = NULL;
    if (timeline_client_get(connection->client, method, params, count, &reply) != TIMELINE_OK)
        return connection_refuse(connection, "503 Service Unavailable", timeline_last_error());
    connection_begin_message(connection, reply);
    return begin_response(connection, NULL);
}

/* The page's links are relative, so its address must end in a slash. The path is a checked token.
 */
static Verdict add_slash(Connection *connection, const char *path) {
    char status[TOKEN_MAX + 64];
    (void)snprintf(status, sizeof status, "302 Found\r\nlocation: %.*s/", TOKEN_MAX + 1, path);
    return connection_refuse(connection, status, "the address ends in a slash");
}

static bool has_body(const Connection *connection) {
    char length[sizeof "0"] = "";
    return lws_hdr_total_length(connection->wsi, WSI_TOKEN_HTTP_CONTENT_LENGTH) != 0 &&
           (lws_hdr_copy(connection->wsi, length, sizeof length, WSI_TOKEN_HTTP_CONTENT_LENGTH) <
                0 ||
            length[0] != '0');
}

Verdict http_on_request(Connection *connection) {
    char path[HEADER_BYTES];
    const char *rest = NULL;
    if (!connection_admit(connection, path, sizeof path, &rest))
        return VERDICT_CLOSE;
    if (has_body(connection))
        return connection_refuse(connection, "400 Bad Request", "a GET has no body");
    if (*rest == '\0')
        return add_slash(connection, path);
    const char *name = rest + 1;
    if (strcmp(name, "ws") == 0)
        return connection_refuse(connection, "400 Bad Request", "this address is for a WebSocket");
    const PageFile *file = page_file(*name ? name : "index.html");
    return file ? send_page_file(connection, file) : call_method(connection, name);
}

/* The client closes first: bytes that came to a closed socket would reset the connection, and
 * lose what it has yet to read of the response. */
static Verdict end_response(Connection *connection) {
    connection_end_message(connection);
    socket_finish_sending(lws_get_socket_fd(connection->wsi));
    lws_set_timeout(connection->wsi, PENDING_TIMEOUT_SHUTDOWN_FLUSH, LINGER_SECONDS);
    lws_rx_flow_control(connection->wsi, 1);
    return VERDICT_GO_ON;
}

Verdict http_on_writable(Connection *connection) {
    if (connection->head_due_since != 0)
        return send_head_of_reply(connection);
    /* We are told that more can go only once the last chunk has gone. */
    if (!connection->sending)
        return end_response(connection);
    Outgoing out;
    if (!connection_next_bytes(connection, &out))
        return VERDICT_CLOSE;
    unsigned char *start = out.bytes;
    unsigned char *end = out.bytes + out.length;
    if (connection->is_chunked && out.length != 0) {
        char size[SEND_MARGIN];
        size_t size_length = (size_t)snprintf(size, sizeof size, "%zx\r\n", out.length);
        start = memcpy(start - size_length, size, size_length);
        end = mempcpy(end, "\r\n", 2);
    }
    if (connection->is_chunked && out.is_last)
        end = mempcpy(end, "0\r\n\r\n", 5);
    connection->sending = !out.is_last;
    if (start == end && out.is_last)
        return end_response(connection);
    return start == end ? VERDICT_GO_ON
                        : connection_send(connection, start, (size_t)(end - start), LWS_WRITE_RAW);
}

bool http_client_has_left(const Connection *connection) {
    if (socket_discard_input(lws_get_socket_fd(connection->wsi)))
        return false;
    /* One that has only shut its sending side, as netcat does, is served while it keeps up. */
    if (connection->head_due_since != 0)
        return timeline_now() - connection->head_due_since > HALF_CLOSED_NANOS;
    return connection->wants_tick || lws_send_pipe_choked(connection->wsi);
}
